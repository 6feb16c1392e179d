import type { PermissionConsequences } from '../../core/consequences/answers.ts';
import { change, path } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { Permission } from '../api/types.ts';
import { ActionButton } from '../components/dialog.tsx';
import { TextField, VhostField } from '../components/fields.tsx';
import { type FormValues, useFormValues } from '../components/form.tsx';
import { nameText } from '../components/format.ts';
import { Name } from '../components/name.tsx';
import { Card, Pairs } from '../components/page.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { type Column, DataTable } from '../components/table.tsx';
import { Preview } from '../consequences/preview.tsx';
import { PermissionReport } from '../consequences/rights.tsx';
import { conditionOf, Versioned } from './versioned.tsx';

const RIGHTS = [
  { right: 'configure', title: 'Configure', hint: 'The queues and exchanges that it may declare and delete.' },
  {
    right: 'write',
    title: 'Write',
    hint: 'The exchanges that it may publish to, and the queues that it may bind. Sending straight to a queue needs amq.default, which reaches every queue.',
  },
  {
    right: 'read',
    title: 'Read',
    hint: 'The queues that it may consume from and purge, and the exchanges that it may bind from.',
  },
] as const;

const COLUMNS: Column<Permission>[] = [
  { title: 'Vhost', cell: ({ vhost }) => <Name of={vhost} /> },
  ...RIGHTS.map(({ right, title }) => ({
    title,
    cell: (permission: Permission) => <Allowed pattern={permission[right]} />,
  })),
  {
    title: 'Actions',
    variant: 'controls',
    cell: ({ user, vhost }) => (
      <>
        <SetPermission user={user} vhost={vhost} />
        <RevokePermission user={user} vhost={vhost} />
      </>
    ),
  },
];

export function Allowed({ pattern }: { pattern: string }) {
  return pattern === '' ? <span class="muted">nothing</span> : <code>{pattern}</code>;
}

export function PermissionsCard({ user }: { user: string }) {
  const polled = useApi<Permission[]>(path`users/${user}/permissions`);
  return (
    <Card title="Permissions" actions={<SetPermission user={user} />}>
      <Loaded polled={polled}>
        {(items) =>
          items.length > 0 ? (
            <DataTable columns={COLUMNS} items={items} keyOf={({ vhost }) => vhost} />
          ) : (
            <Empty title="No permissions">Choose “Set permissions” to let this user connect to a vhost.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

/** Each vhost has fields of its own, so that choosing another shows the permissions there. */
const patternsIn = (formValues: FormValues, vhost: string) =>
  Object.fromEntries(RIGHTS.map(({ right }) => [right, formValues.text(`${right} ${vhost}`)]));

function SetPermission({ user, vhost: fixedVhost }: { user: string; vhost?: string }) {
  const permit = async (formValues: FormValues): Promise<string> => {
    const vhost = fixedVhost ?? formValues.text('vhost');
    const target = path`permissions/${vhost}/${user}`;
    await change('PUT', target, patternsIn(formValues, vhost), conditionOf(formValues, target));
    return `Set the permissions of ${nameText(user)} in ${nameText(vhost)}.`;
  };
  return (
    <ActionButton
      label={fixedVhost ? 'Edit' : 'Set permissions'}
      title={`Permissions of ${nameText(user)}`}
      confirm="Save"
      variant={fixedVhost ? 'quiet' : undefined}
      run={permit}
    >
      {fixedVhost ? (
        <p>
          In the vhost <Name of={fixedVhost} />.
        </p>
      ) : (
        <VhostField />
      )}
      <PermissionFields user={user} vhost={fixedVhost} />
    </ActionButton>
  );
}

function PermissionFields({ user, vhost: fixedVhost }: { user: string; vhost: string | undefined }) {
  const formValues = useFormValues();
  const vhost = fixedVhost ?? formValues.text('vhost');
  if (vhost === '') return null;
  const target = path`permissions/${vhost}/${user}`;
  const areFieldsRead = formValues.all(`read ${vhost}`).length > 0;
  return (
    <Versioned<Permission>
      target={target}
      subject="these permissions"
      show={({ configure, write, read }) => <Pairs of={{ configure, write, read }} />}
      mayAddAgain
    >
      {(permission) => (
        <>
          <p class="muted">
            {permission ? 'These are its present permissions.' : 'It has no permissions here yet.'} Each is a regular
            expression. Leave one empty to allow nothing.
          </p>
          {RIGHTS.map(({ right, title, hint }) => (
            <TextField
              key={right}
              label={title}
              name={`${right} ${vhost}`}
              hint={hint}
              initial={permission?.[right] ?? '.*'}
            />
          ))}
          {areFieldsRead && (
            <Preview<PermissionConsequences> verb="PUT" target={target} body={patternsIn(formValues, vhost)}>
              {(answer) => <PermissionReport answer={answer} />}
            </Preview>
          )}
        </>
      )}
    </Versioned>
  );
}

function RevokePermission({ user, vhost }: { user: string; vhost: string }) {
  const target = path`permissions/${vhost}/${user}`;
  const revoke = async (): Promise<string> => {
    await change('DELETE', target);
    return `Revoked the permissions of ${nameText(user)} in ${nameText(vhost)}.`;
  };
  return (
    <ActionButton label="Revoke" title="Revoke these permissions?" variant="quiet danger" run={revoke}>
      <p>
        <Name of={user} /> will no longer be able to use <Name of={vhost} />.
      </p>
      <Preview<PermissionConsequences> verb="DELETE" target={target}>
        {(answer) => <PermissionReport answer={answer} />}
      </Preview>
    </ActionButton>
  );
}
