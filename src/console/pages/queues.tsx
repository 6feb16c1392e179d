import { useState } from 'preact/hooks';
import { change, path, throwIfExists } from '../api/http.ts';
import { settingOf } from '../api/queue-settings.ts';
import type { Queue } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { CheckField, ChoiceField, TextField } from '../components/fields.tsx';
import type { FormValues } from '../components/form.tsx';
import { counted, formatCount, formatDuration, nameText } from '../components/format.ts';
import { LinkTo } from '../components/links.tsx';
import { Listing } from '../components/listing.tsx';
import { Flags, Heading } from '../components/page.tsx';
import { PairsField } from '../components/pairs-field.tsx';
import { Empty } from '../components/states.tsx';
import { type Column, countColumn, rateColumn } from '../components/table.tsx';
import { MissingExchanges } from '../consequences/missing-exchange.tsx';

export const NAME_COLUMN: Column<Queue> = {
  title: 'Name',
  sort: 'name',
  cell: ({ name }) => <LinkTo kind="queue" name={name} />,
};

export const DEPTH_COLUMNS: Column<Queue>[] = [
  countColumn('Ready', (queue) => queue.messages_ready, 'messages_ready'),
  countColumn('Unacked', (queue) => queue.messages_unacknowledged, 'messages_unacknowledged'),
  countColumn('Consumers', (queue) => queue.consumers, 'consumers'),
];

export const oldestAgeOf = ({ messages_ready: ready, oldest_ready_age_ms: ageMs }: Queue): string =>
  ready === 0 || ageMs === undefined ? '–' : formatDuration(ageMs);

const COLUMNS: Column<Queue>[] = [
  NAME_COLUMN,
  ...DEPTH_COLUMNS,
  { title: 'Oldest', sort: 'oldest_ready_age_ms', variant: 'number', cell: oldestAgeOf },
  rateColumn('In', (queue) => queue.message_stats.publish_details.rate, 'message_stats.publish_details.rate'),
  rateColumn('Out', (queue) => queue.message_stats.deliver_get_details.rate, 'message_stats.deliver_get_details.rate'),
  { title: 'Features', cell: (queue) => <QueueFeatures queue={queue} /> },
];

const ARGUMENTS = [
  'x-message-ttl',
  'x-max-length',
  'x-dead-letter-exchange',
  'x-dead-letter-routing-key',
  'x-max-priority',
];

const STREAM_ARGUMENTS = ['x-partitions', 'x-max-age', 'x-max-length-bytes'];

export function QueuesPage() {
  const { vhost } = useScope();
  return (
    <>
      <Heading title="Queues" about="Where messages wait for their consumers.">
        <AddQueue />
      </Heading>
      <Listing
        source={path`queues/${vhost}`}
        sourceOfAll="queues"
        filterLabel="Filter by name"
        columns={COLUMNS}
        keyOf={({ name }) => name}
        empty={<Empty title="No queues yet">Choose “Add queue”, or connect a client that declares one.</Empty>}
      />
    </>
  );
}

export function QueueFeatures({ queue }: { queue: Queue }) {
  const { messages_delayed: delayed = 0, messages_dlx: held = 0 } = queue;
  const has = (setting: string): boolean => settingOf(queue, setting) !== undefined;
  return (
    <Flags
      of={{
        [queue.type]: queue.type !== 'classic',
        durable: queue.durable,
        exclusive: queue.exclusive,
        'auto-delete': queue.auto_delete,
        TTL: has('message-ttl'),
        limited: has('max-length') || has('max-length-bytes'),
        priority: has('max-priority'),
        [`${formatCount(delayed)} waiting to retry`]: delayed,
        [counted(held, 'held dead letter')]: held,
        'dead-letters': has('dead-letter-exchange'),
        [`policy: ${nameText(queue.policy ?? '')}`]: queue.policy,
        [`operator policy: ${nameText(queue.operator_policy ?? '')}`]: queue.operator_policy,
      }}
    />
  );
}

function AddQueue() {
  const { vhost } = useScope();
  const add = async (formValues: FormValues): Promise<string> => {
    const [name, type] = [formValues.text('name'), formValues.text('type')];
    const target = path`queues/${vhost}/${name}`;
    await throwIfExists(target);
    await change('PUT', target, {
      durable: type === 'stream' || formValues.isChecked('durable'),
      auto_delete: formValues.isChecked('autoDelete'),
      arguments: { ...(type !== 'default' && { 'x-queue-type': type }), ...formValues.pairs('arguments') },
    });
    return `Added the queue ${nameText(name)}.`;
  };
  return (
    <ActionButton label="Add queue" variant="primary" run={add}>
      <TextField label="Name" name="name" required />
      <QueueSettings />
    </ActionButton>
  );
}

/** A stream is always durable and never auto-deletes, so those fields are hidden for it. */
function QueueSettings() {
  const [type, setType] = useState('default');
  return (
    <>
      <ChoiceField label="Type" name="type" choices={['default', 'classic', 'quorum', 'stream']} onInput={setType} />
      {type !== 'stream' && (
        <>
          <CheckField label="Durable: outlives a restart" name="durable" initial />
          <CheckField label="Auto-delete: is deleted when its last consumer leaves" name="autoDelete" />
        </>
      )}
      <PairsField label="Arguments" name="arguments" suggestions={type === 'stream' ? STREAM_ARGUMENTS : ARGUMENTS} />
      <MissingExchanges field="arguments" />
    </>
  );
}
