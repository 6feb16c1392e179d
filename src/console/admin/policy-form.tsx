import type { Coverage, PolicyConsequences } from '../../core/consequences/answers.ts';
import { change, errorOf, path } from '../api/http.ts';
import type { Policy } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { ChoiceField, TextField } from '../components/fields.tsx';
import { type FormValues, useFormValues } from '../components/form.tsx';
import { nameText } from '../components/format.ts';
import { Pairs } from '../components/page.tsx';
import { formatPairs } from '../components/pairs.ts';
import { PairsField } from '../components/pairs-field.tsx';
import { MissingExchanges } from '../consequences/missing-exchange.tsx';
import { PolicyReport } from '../consequences/policy.tsx';
import { Frame, Line, Preview } from '../consequences/preview.tsx';
import { conditionOf, IF_NEW, Versioned } from './versioned.tsx';

const QUEUE_TARGETS = ['queues', 'classic_queues', 'quorum_queues', 'streams'];
const LIMIT_KEYS = ['message-ttl', 'max-length', 'max-length-bytes', 'overflow', 'delivery-limit', 'expires'];

export const LEVELS = {
  user: {
    noun: 'policy',
    route: 'policies',
    role: 'policymaker',
    targets: ['all', 'exchanges', ...QUEUE_TARGETS],
    keys: [...LIMIT_KEYS, 'dead-letter-exchange', 'alternate-exchange'],
  },
  operator: {
    noun: 'operator policy',
    route: 'operator-policies',
    role: 'administrator',
    targets: [...QUEUE_TARGETS, 'all'],
    keys: LIMIT_KEYS,
  },
} as const;

export type Level = keyof typeof LEVELS;

export type CoveringPolicy = Policy & Coverage & { level: Level };

export const policyPath = (level: Level, vhost: string, name: string): string =>
  path`${LEVELS[level].route}/${vhost}/${name}`;

export function AddPolicy({ level }: { level: Level }) {
  const { vhost } = useScope();
  const { noun } = LEVELS[level];
  const add = async (formValues: FormValues): Promise<string> => {
    const name = formValues.text('name');
    await change('PUT', policyPath(level, vhost, name), fieldsIn(formValues), IF_NEW);
    return `Added the ${noun} ${nameText(name)}.`;
  };
  return (
    <ActionButton label={`Add ${noun}`} variant={level === 'user' ? 'primary' : undefined} run={add}>
      <TextField label="Name" name="name" required />
      <PolicyFields level={level} />
      <PolicyPreview level={level} />
    </ActionButton>
  );
}

export function EditPolicy({ level, name }: { level: Level; name: string }) {
  const target = policyPath(level, useScope().vhost, name);
  const title = `the ${LEVELS[level].noun} ${nameText(name)}`;
  const save = async (formValues: FormValues): Promise<string> => {
    await change('PUT', target, fieldsIn(formValues), conditionOf(formValues, target));
    return `Saved ${title}.`;
  };
  return (
    <ActionButton label="Edit" title={`Edit ${title}`} confirm="Save" run={save}>
      <Versioned<Policy> target={target} subject="this policy" show={summaryOf} mayAddAgain>
        {(policy) => (
          <>
            <PolicyFields level={level} policy={policy} />
            <PolicyPreview level={level} name={name} />
          </>
        )}
      </Versioned>
    </ActionButton>
  );
}

const summaryOf = (policy: Policy) => (
  <>
    <Pairs of={policy.definition} /> for {policy['apply-to']} matching <Pattern of={policy.pattern} />, at priority{' '}
    {policy.priority}.
  </>
);

export function Pattern({ of }: { of: string }) {
  return of === '' ? <span class="muted">every name</span> : <code>{of}</code>;
}

function PolicyFields({ level, policy }: { level: Level; policy?: Policy | undefined }) {
  const { targets, keys } = LEVELS[level];
  const choices = [...new Set([...targets, ...(policy ? [policy['apply-to']] : [])])];
  return (
    <>
      <TextField
        label="Pattern"
        name="pattern"
        initial={policy?.pattern}
        hint="A regular expression, such as ^orders\. An empty one matches every name."
      />
      <div class="row">
        <ChoiceField label="Applies to" name="target" choices={choices} initial={policy?.['apply-to']} />
        <TextField label="Priority" name="priority" initial={String(policy?.priority ?? 0)} />
      </div>
      <PairsField
        label="Definition"
        name="definition"
        initial={formatPairs(policy?.definition ?? {})}
        suggestions={[...keys]}
      />
      <MissingExchanges field="definition" />
    </>
  );
}

/** Throws, with advice, if the form is not filled in properly. */
function fieldsIn(formValues: FormValues): Omit<Policy, 'name'> {
  const [priority, definition] = [formValues.text('priority').trim(), formValues.pairs('definition')];
  if (!/^-?\d{1,15}$/.test(priority)) throw new Error('Give the priority as a whole number.');
  if (Object.keys(definition).length === 0) throw new Error('Add a key to the definition.');
  return {
    pattern: formValues.text('pattern'),
    'apply-to': formValues.text('target'),
    priority: Number(priority),
    definition,
  };
}

function PolicyPreview({ level, name: fixedName }: { level: Level; name?: string }) {
  const { vhost } = useScope();
  const formValues = useFormValues();
  const name = fixedName ?? formValues.text('name');
  try {
    if (name === '') throw new Error('Give the policy a name.');
    return (
      <Preview<PolicyConsequences> verb="PUT" target={policyPath(level, vhost, name)} body={fieldsIn(formValues)}>
        {(answer) => <PolicyReport answer={answer} />}
      </Preview>
    );
  } catch (thrown) {
    return (
      <Frame>
        <Line>{errorOf(thrown).message}</Line>
      </Frame>
    );
  }
}
