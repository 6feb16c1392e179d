import { Badges, TagsField, tagsIn } from '../admin/tags.tsx';
import { IF_NEW } from '../admin/versioned.tsx';
import { change, path } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { Permission, User } from '../api/types.ts';
import { hrefTo, navigate } from '../app/route.ts';
import { ActionButton } from '../components/dialog.tsx';
import { TextField } from '../components/fields.tsx';
import { type FormValues, useFormValues } from '../components/form.tsx';
import { nameText } from '../components/format.ts';
import { Listing } from '../components/listing.tsx';
import { Name } from '../components/name.tsx';
import { Heading } from '../components/page.tsx';
import { Empty } from '../components/states.tsx';
import type { Column } from '../components/table.tsx';

export function UsersPage() {
  const permissions = useApi<Permission[]>('permissions').data;
  const vhostsOf = ({ name }: User) => permissions?.filter(({ user }) => user === name).map(({ vhost }) => vhost);
  const columns: Column<User>[] = [
    {
      title: 'Name',
      sort: 'name',
      cell: ({ name }) => (
        <a href={hrefTo('users', name)}>
          <Name of={name} />
        </a>
      ),
    },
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

function AddUser() {
  const add = async (formValues: FormValues): Promise<string> => {
    const name = formValues.text('name');
    await change(
      'PUT',
      path`users/${name}`,
      { password: formValues.text('password'), tags: tagsIn(formValues) },
      IF_NEW,
    );
    navigate(hrefTo('users', name));
    return `Added the user ${nameText(name)}.`;
  };
  return (
    <ActionButton label="Add user" variant="primary" run={add}>
      <TextField label="Name" name="name" required />
      <NameWarning />
      <TextField label="Password" name="password" isSecret autocomplete="new-password" required />
      <TagsField />
    </ActionButton>
  );
}

function NameWarning() {
  const name = useFormValues().text('name');
  if (name.includes(':')) {
    return (
      <p class="banner warn" role="status">
        <strong>This user could not log in to the console or the HTTP API.</strong> HTTP ends a name at its first colon.
        Leave the colon out, unless the user is only for AMQP.
      </p>
    );
  }
  if (name === name.trim()) return null;
  return (
    <p class="banner warn" role="status">
      <strong>The name starts or ends with a space.</strong> Remove it, or every log-in must have it too.
    </p>
  );
}
