import { change, path, throwIfExists } from '../api/http.ts';
import type { Policy } from '../api/types.ts';
import { hasRole, useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { ChoiceField, TextField } from '../components/fields.tsx';
import type { FormValues } from '../components/form.tsx';
import { Listing } from '../components/listing.tsx';
import { Heading, Pairs } from '../components/page.tsx';
import { formatPairs } from '../components/pairs.ts';
import { PairsField } from '../components/pairs-field.tsx';
import { Empty } from '../components/states.tsx';
import { type Column, countColumn } from '../components/table.tsx';

const TARGETS = ['all', 'queues', 'exchanges', 'classic_queues', 'quorum_queues', 'streams'];
const KEYS = ['message-ttl', 'max-length', 'overflow', 'dead-letter-exchange', 'delivery-limit', 'alternate-exchange'];

const COLUMNS: Column<Policy>[] = [
  { title: 'Name', sort: 'name', cell: ({ name }) => <strong>{name}</strong> },
  { title: 'Pattern', cell: ({ pattern }) => <code>{pattern}</code> },
  { title: 'Applies to', sort: 'apply-to', cell: (policy) => policy['apply-to'] },
  { title: 'Definition', cell: ({ definition }) => <Pairs of={definition} /> },
  countColumn('Priority', ({ priority }) => priority, 'priority'),
];

const CONTROLS: Column<Policy> = {
  title: 'Actions',
  variant: 'controls',
  cell: (policy) => (
    <>
      <PutPolicy policy={policy} />
      <DeletePolicy name={policy.name} />
    </>
  ),
};

export function PoliciesPage() {
  const { vhost, user } = useScope();
  const mayChange = hasRole(user, 'policymaker');
  const advice = mayChange
    ? 'Choose “Add policy” to set a TTL or a limit on many queues at once.'
    : 'Ask a policymaker to add one.';
  return (
    <>
      <Heading
        title="Policies"
        about="Settings by name pattern. Of those that match, the one with the highest priority applies."
      >
        {mayChange ? <PutPolicy /> : <span class="muted">Changing policies needs the tag “policymaker”.</span>}
      </Heading>
      <Listing
        source={path`policies/${vhost}`}
        filterLabel="Filter by name"
        columns={mayChange ? [...COLUMNS, CONTROLS] : COLUMNS}
        keyOf={({ name }) => name}
        empty={<Empty title="No policies">{advice}</Empty>}
      />
    </>
  );
}

/** Edits the given policy, or adds one if none is given. */
function PutPolicy({ policy }: { policy?: Policy }) {
  const { vhost } = useScope();
  const put = async (formValues: FormValues): Promise<string> => {
    const name = policy?.name ?? formValues.text('name');
    const target = path`policies/${vhost}/${name}`;
    if (!policy) await throwIfExists(target);
    const priority = Number(formValues.text('priority'));
    if (!Number.isInteger(priority)) throw new Error('The priority must be a whole number.');
    await change('PUT', target, {
      pattern: formValues.text('pattern'),
      'apply-to': formValues.text('target'),
      priority,
      definition: formValues.pairs('definition'),
    });
    return `Saved the policy ${name}.`;
  };
  const wording = policy
    ? ({ label: 'Edit', confirm: 'Save', title: `Edit ${policy.name}`, variant: 'quiet' } as const)
    : ({ label: 'Add policy', variant: 'primary' } as const);
  return (
    <ActionButton {...wording} run={put}>
      {!policy && <TextField label="Name" name="name" required />}
      <TextField
        label="Pattern"
        name="pattern"
        initial={policy?.pattern}
        hint="A regular expression, such as ^orders\."
      />
      <ChoiceField label="Applies to" name="target" choices={TARGETS} initial={policy?.['apply-to']} />
      <TextField label="Priority" name="priority" initial={String(policy?.priority ?? 0)} />
      <PairsField
        label="Definition"
        name="definition"
        initial={formatPairs(policy?.definition ?? {})}
        suggestions={KEYS}
        required
      />
    </ActionButton>
  );
}

function DeletePolicy({ name }: { name: string }) {
  const { vhost } = useScope();
  const remove = async (): Promise<string> => {
    await change('DELETE', path`policies/${vhost}/${name}`);
    return `Deleted the policy ${name}.`;
  };
  return (
    <ActionButton label="Delete" title={`Delete ${name}?`} variant="quiet danger" run={remove}>
      <p>What it matches loses its settings at once.</p>
    </ActionButton>
  );
}
