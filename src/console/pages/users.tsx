import { change, path, refuseIfTaken } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { Permission, User } from '../api/types.ts';
import { go, hrefTo } from '../app/route.ts';
import { Action } from '../parts/dialog.tsx';
import { TextField } from '../parts/fields.tsx';
import type { Entries } from '../parts/form.tsx';
import { Listing } from '../parts/listing.tsx';
import { Badge, Heading } from '../parts/page.tsx';
import { Empty } from '../parts/states.tsx';
import type { Column } from '../parts/table.tsx';

export function UsersPage() {
  const permissions = useApi<Permission[]>('permissions').data;
  const vhostsOf = ({ name }: User) => permissions?.filter(({ user }) => user === name).map(({ vhost }) => vhost);
  const columns: Column<User>[] = [
    { title: 'Name', sort: 'name', cell: ({ name }) => <a href={hrefTo('users', name)}>{name}</a> },
    { title: 'Tags', cell: ({ tags }) => <Badges labels={tags} /> },
    { title: 'Vhosts', cell: (user) => <Badges labels={vhostsOf(user)} /> },
    { title: 'Password', cell: ({ password_hash }) => (password_hash ? 'Set' : 'None') },
  ];
  return (
    <>
      <Heading title="Users" about="Tags say what a user may do here. Permissions say what it may do in a vhost.">
        <AddUser />
      </Heading>
      <Listing
        source="users"
        filterLabel="Filter by name"
        columns={columns}
        keyOf={({ name }) => name}
        empty={<Empty title="No users">Choose “Add user”.</Empty>}
      />
    </>
  );
}

export function Badges({ labels }: { labels: string[] | undefined }) {
  if (labels?.length === 0) return <span class="muted">none</span>;
  return (
    <>
      {labels?.map((label) => (
        <Badge key={label}>{label}</Badge>
      ))}
    </>
  );
}

export function TagsField({ tags = [] }: { tags?: string[] }) {
  const hint =
    'Any of management, policymaker, monitoring and administrator, with commas between. An application needs none.';
  return <TextField label="Tags" name="tags" initial={tags.join(', ')} hint={hint} />;
}

function AddUser() {
  const add = async (entries: Entries): Promise<string> => {
    const name = entries.text('name');
    await refuseIfTaken(path`users/${name}`);
    await change('PUT', path`users/${name}`, { password: entries.text('password'), tags: entries.text('tags') });
    go(hrefTo('users', name));
    return `Added the user ${name}.`;
  };
  return (
    <Action label="Add user" look="primary" run={add}>
      <TextField label="Name" name="name" required />
      <TextField label="Password" name="password" isSecret autocomplete="new-password" required />
      <TagsField />
    </Action>
  );
}
