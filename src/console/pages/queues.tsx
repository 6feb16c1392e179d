import { useState } from 'preact/hooks';
import { change, path, refuseIfTaken } from '../api/http.ts';
import type { Queue } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { Action } from '../parts/dialog.tsx';
import { CheckField, ChoiceField, PairsField, TextField } from '../parts/fields.tsx';
import type { Entries } from '../parts/form.tsx';
import { LinkTo } from '../parts/links.tsx';
import { Listing } from '../parts/listing.tsx';
import { Flags, Heading } from '../parts/page.tsx';
import { Empty } from '../parts/states.tsx';
import { type Column, countColumn, rateColumn } from '../parts/table.tsx';
import { settingOf } from '../topology/graph.ts';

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

const COLUMNS: Column<Queue>[] = [
  NAME_COLUMN,
  { title: 'Features', cell: (queue) => <QueueFeatures queue={queue} /> },
  ...DEPTH_COLUMNS,
  rateColumn('In', (queue) => queue.message_stats.publish_details.rate, 'message_stats.publish_details.rate'),
  rateColumn('Out', (queue) => queue.message_stats.deliver_get_details.rate, 'message_stats.deliver_get_details.rate'),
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
        filterLabel="Filter by name"
        columns={COLUMNS}
        keyOf={({ name }) => name}
        empty={<Empty title="No queues yet">Choose “Add queue”, or connect a client that declares one.</Empty>}
      />
    </>
  );
}

export function QueueFeatures({ queue }: { queue: Queue }) {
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
        'dead-letters': has('dead-letter-exchange'),
        [`policy: ${queue.policy}`]: queue.policy,
      }}
    />
  );
}

function AddQueue() {
  const { vhost } = useScope();
  const add = async (entries: Entries): Promise<string> => {
    const [name, type] = [entries.text('name'), entries.text('type')];
    const target = path`queues/${vhost}/${name}`;
    await refuseIfTaken(target);
    await change('PUT', target, {
      durable: type === 'stream' || entries.isChecked('durable'),
      auto_delete: entries.isChecked('autoDelete'),
      arguments: { ...(type !== 'default' && { 'x-queue-type': type }), ...entries.pairs('arguments') },
    });
    return `Added the queue ${name}.`;
  };
  return (
    <Action label="Add queue" look="primary" run={add}>
      <TextField label="Name" name="name" required />
      <QueueSettings />
    </Action>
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
          <CheckField label="Auto-delete: goes when its last consumer does" name="autoDelete" />
        </>
      )}
      <PairsField label="Arguments" name="arguments" suggestions={type === 'stream' ? STREAM_ARGUMENTS : ARGUMENTS} />
    </>
  );
}
