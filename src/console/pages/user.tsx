import { change, changeOwnAccount, path } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { Permission, User } from '../api/types.ts';
import { hrefTo, navigate } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { ChoiceField, TextField } from '../components/fields.tsx';
import type { FormValues } from '../components/form.tsx';
import { Card, Heading } from '../components/page.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { type Column, DataTable } from '../components/table.tsx';
import { Badges, TagsField } from './users.tsx';

const RIGHTS = [
  { right: 'configure', title: 'Configure', hint: 'The names that it may declare and delete.' },
  { right: 'write', title: 'Write', hint: 'The names that it may publish to.' },
  { right: 'read', title: 'Read', hint: 'The names that it may consume from and purge.' },
] as const;

const COLUMNS: Column<Permission>[] = [
  { title: 'Vhost', cell: ({ vhost }) => <strong>{vhost}</strong> },
  ...RIGHTS.map(({ right, title }) => ({
    title,
    cell: (permission: Permission) => (permission[right] ? <code>{permission[right]}</code> : 'nothing'),
  })),
  {
    title: 'Actions',
    variant: 'controls',
    cell: (permission) => (
      <>
        <SetPermission user={permission.user} permission={permission} />
        <ClearPermission permission={permission} />
      </>
    ),
  },
];

export function UserPage({ name }: { name: string }) {
  const user = useApi<User>(path`users/${name}`).data;
  const permissions = useApi<Permission[]>(path`users/${name}/permissions`);
  return (
    <>
      <Heading title={name} within="users" about={user?.tags.length ? <Badges labels={user.tags} /> : undefined}>
        {user && <UserActions user={user} />}
      </Heading>
      <Loaded polled={permissions}>
        {(items) => (
          <Card title="Permissions" actions={<SetPermission user={name} />}>
            {items.length > 0 ? (
              <DataTable columns={COLUMNS} items={items} keyOf={({ vhost }) => vhost} />
            ) : (
              <Empty title="No permissions">Choose “Set permissions” to let this user connect to a vhost.</Empty>
            )}
          </Card>
        )}
      </Loaded>
    </>
  );
}

function UserActions({ user: { name, tags, password_hash, hashing_algorithm } }: { user: User }) {
  const isSelf = useScope().user.name === name;
  const target = path`users/${name}`;
  const edit = async (formValues: FormValues): Promise<string> => {
    const account = { password: formValues.text('password'), tags: formValues.text('tags') };
    // A PUT without a password or a hash would remove the user's password.
    if (account.password === '') await change('PUT', target, { tags: account.tags, password_hash, hashing_algorithm });
    else await (isSelf ? changeOwnAccount(name, account) : change('PUT', target, account));
    return `Saved the user ${name}.`;
  };
  const remove = async (): Promise<string> => {
    await change('DELETE', target);
    navigate(hrefTo('users'));
    return `Deleted the user ${name}.`;
  };
  return (
    <>
      <ActionButton label="Edit user" confirm="Save" run={edit}>
        <TagsField tags={tags} />
        <TextField
          label="New password"
          name="password"
          isSecret
          autocomplete="new-password"
          hint="Leave it empty to keep the present one."
        />
      </ActionButton>
      <ActionButton label="Delete" title={`Delete ${name}?`} variant="danger" run={remove}>
        <p>
          The user goes for good, with its permissions.{' '}
          {isSelf && <strong>This is you: you will be logged out.</strong>}
        </p>
      </ActionButton>
    </>
  );
}

function SetPermission({ user, permission }: { user: string; permission?: Permission }) {
  const { vhost: current, vhosts } = useScope();
  const permit = async (formValues: FormValues): Promise<string> => {
    const vhost = permission?.vhost ?? formValues.text('vhost');
    const patterns = Object.fromEntries(RIGHTS.map(({ right }) => [right, formValues.text(right)]));
    await change('PUT', path`permissions/${vhost}/${user}`, patterns);
    return `Set the permissions of ${user} in ${vhost}.`;
  };
  return (
    <ActionButton
      label={permission ? 'Edit' : 'Set permissions'}
      title={`Permissions of ${user}`}
      confirm="Save"
      variant={permission && 'quiet'}
      run={permit}
    >
      <p class="muted">Each is a regular expression. Leave one empty to allow nothing.</p>
      {!permission && <ChoiceField label="Vhost" name="vhost" choices={vhosts} initial={current} />}
      {RIGHTS.map(({ right, title, hint }) => (
        <TextField key={right} label={title} name={right} hint={hint} initial={permission?.[right] ?? '.*'} />
      ))}
    </ActionButton>
  );
}

function ClearPermission({ permission: { user, vhost } }: { permission: Permission }) {
  const revoke = async (): Promise<string> => {
    await change('DELETE', path`permissions/${vhost}/${user}`);
    return `Revoked the permissions of ${user} in ${vhost}.`;
  };
  return (
    <ActionButton label="Revoke" title="Revoke these permissions?" variant="quiet danger" run={revoke}>
      <p>
        {user} will no longer be able to use {vhost}.
      </p>
    </ActionButton>
  );
}
