// Where conditions are added and removed, and the field to group by is chosen.
import { useId, useLayoutEffect, useState } from 'preact/hooks';
import { pageKey, type Query, replaceQuery } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { AS_TYPED, useFieldValue } from '../components/fields.tsx';
import { Form, type FormValues } from '../components/form.tsx';
import { formatTime } from '../components/format.ts';
import { Facts } from '../components/page.tsx';
import { conditionsIn, FIRST_PAGE, pathOf, type Source, search, selectingIn } from '../messages/search.ts';
import { whereOf } from './conditions.ts';

const HELP: [fields: string, meaning: string][] = [
  ['routing_key, exchange', 'Where it was last sent'],
  ['header.NAME', 'A header, as in header.tenant=acme'],
  ['body, body.PATH', 'The body as text, or a part of its JSON, as in body.items[0].sku=A7'],
  ['message_id, type, …', 'Any property, such as correlation_id, priority or timestamp'],
  ['age, size', 'As in age>10m, and size>1000 for the body’s bytes'],
  ['state, delivery_count', 'ready, unacked or delayed; the deliveries that ended without an ack'],
  ['death.reason, death.queue, death.count', 'Its last death: rejected, expired, maxlen or delivery_limit'],
  ['= != < <= > >=', 'Compare. A value in double quotes is only ever text'],
  ['~ !~', 'Contains, or does not contain, a text or a regular expression'],
];

const USUAL_GROUPS = [
  'routing_key',
  'exchange',
  'death.reason',
  'death.queue',
  'type',
  'age',
  'state',
  'delivery_count',
];

export function FilterBar({ source }: { source: Source }) {
  const { vhost, query } = useScope();
  const [showsHelp, setShowsHelp] = useState(false);
  const conditions = conditionsIn(query);
  const { partition, offset, timestamp } = selectingIn(query, source);
  const add = async (condition: string): Promise<void> => {
    if (condition === '') return;
    // A condition that the broker refuses stays in the box, to be corrected.
    await search(pathOf(vhost, source), { where: [condition], ids: [0] });
    replaceQuery({ ...FIRST_PAGE, where: whereOf([...conditions, condition]) });
  };
  return (
    <div class="strip filter-bar">
      <div class="entries">
        <Entry
          label="Filter the messages"
          action="Search"
          placeholder="Filter, as in header.tenant=acme"
          isSearch
          onEnter={add}
        />
        <Entry
          label="Group by a field"
          action="Group"
          placeholder="Group by a field"
          choices={USUAL_GROUPS}
          onEnter={(by) => replaceQuery({ by })}
        />
      </div>
      <div class="actions">
        {conditions.map((condition) => (
          <Chip
            key={condition}
            text={condition}
            without={{ where: whereOf(conditions.filter((other) => other !== condition)) }}
          />
        ))}
        {partition !== undefined && <Chip text={`partition ${partition}`} without={{ partition: undefined }} />}
        {offset !== undefined && <Chip text={`from offset ${offset}`} without={{ offset: undefined }} />}
        {timestamp !== undefined && (
          <Chip text={`from ${formatTime(1000 * timestamp)}`} without={{ time: undefined }} />
        )}
        {query.by && <Chip text={`by ${query.by}`} without={{ by: undefined }} />}
        <button type="button" class="quiet" aria-expanded={showsHelp} onClick={() => setShowsHelp(!showsHelp)}>
          Fields and operators
        </button>
      </div>
      {showsHelp && (
        <section aria-label="Help with the filter">
          <p class="muted">Enter one condition at a time. A message must meet them all.</p>
          <Facts of={HELP} />
        </section>
      )}
    </div>
  );
}

function Chip({ text, without }: { text: string; without: Query }) {
  const remove = (): void => {
    replaceQuery({ ...FIRST_PAGE, ...without });
    document.querySelector<HTMLElement>('.filter-bar input')?.focus();
  };
  return (
    <button type="button" class="chip" aria-label={`Remove ${text}`} onClick={remove}>
      <code>{text}</code> ✕
    </button>
  );
}

interface EntryProps {
  label: string;
  action: string;
  placeholder: string;
  isSearch?: boolean;
  choices?: string[];
  onEnter(text: string): unknown;
}

/** A form of one box, which is emptied once its text has been taken. */
function Entry({ action, onEnter, ...box }: EntryProps) {
  const [taken, setTaken] = useState(0);
  const draftKey = pageKey() + action;
  const submit = async (formValues: FormValues): Promise<void> => {
    await onEnter(formValues.text('text').trim());
    setTaken((count) => count + 1);
  };
  return (
    <Form action={action} draftKey={draftKey} onSubmit={submit}>
      <EntryBox {...box} taken={taken} />
    </Form>
  );
}

function EntryBox({
  label,
  placeholder,
  isSearch,
  choices = [],
  taken,
}: Omit<EntryProps, 'action' | 'onEnter'> & { taken: number }) {
  const id = useId();
  const [value, setValue] = useFieldValue({ name: 'text' });
  useLayoutEffect(() => {
    if (taken > 0) setValue('');
  }, [taken]);
  const common = {
    ...AS_TYPED,
    name: 'text',
    value,
    'aria-label': label,
    placeholder,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => setValue(currentTarget.value),
  };
  if (isSearch) return <input {...common} type="search" />;
  return (
    <>
      <input {...common} list={id} />
      <datalist id={id}>
        {choices.map((choice) => (
          <option key={choice} value={choice} />
        ))}
      </datalist>
    </>
  );
}
