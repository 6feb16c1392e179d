import { change, path, throwIfExists } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { Permission, User } from '../api/types.ts';
import { hrefTo, navigate } from '../app/route.ts';
import { ActionButton } from '../components/dialog.tsx';
import { TextField } from '../components/fields.tsx';
import type { FormValues } from '../components/form.tsx';
import { Listing } from '../components/listing.tsx';
import { Badge, Heading } from '../components/page.tsx';
import { Empty } from '../components/states.tsx';
import type { Column } from '../components/table.tsx';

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
  const add = async (formValues: FormValues): Promise<string> => {
    const name = formValues.text('name');
    await throwIfExists(path`users/${name}`);
    await change('PUT', path`users/${name}`, { password: formValues.text('password'), tags: formValues.text('tags') });
    navigate(hrefTo('users', name));
    return `Added the user ${name}.`;
  };
  return (
    <ActionButton label="Add user" variant="primary" run={add}>
      <TextField label="Name" name="name" required />
      <TextField label="Password" name="password" isSecret autocomplete="new-password" required />
      <TagsField />
    </ActionButton>
  );
}
