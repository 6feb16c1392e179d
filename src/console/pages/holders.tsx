import type { Holder } from '../api/types.ts';
import { hrefTo } from '../app/route.ts';
import { formatDuration, formatTime } from '../components/format.ts';
import { LinkTo } from '../components/links.tsx';
import { usePagedList } from '../components/listing.tsx';
import { Name } from '../components/name.tsx';
import { Badge, Card } from '../components/page.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { type Column, countColumn, DataTable } from '../components/table.tsx';

const QUEUE_COLUMN: Column<Holder> = { title: 'Queue', cell: ({ queue }) => <LinkTo kind="queue" name={queue} /> };

const CONNECTION_COLUMN: Column<Holder> = {
  title: 'Connection',
  cell: ({ connection: address, connection_name: name }) => (
    <a href={hrefTo('connections', address)}>
      <Name of={name || address} />
    </a>
  ),
};

const COLUMNS: Column<Holder>[] = [
  { title: 'Channel', cell: (holder) => holder.channel_number },
  { title: 'Taken by', cell: (holder) => <Taker holder={holder} /> },
  countColumn('Unacked', ({ messages }) => messages),
  { title: 'Held for', variant: 'number', cell: (holder) => formatDuration(holder.age_ms) },
  { title: 'Since', variant: 'number', cell: (holder) => formatTime(holder.since) },
];

export function Taker({ holder }: { holder: Pick<Holder, 'consumer_tag' | 'cancelled' | 'awaits_commit'> }) {
  const { consumer_tag: tag, cancelled, awaits_commit: awaitsCommit } = holder;
  return (
    <>
      {tag === null ? (
        <Badge>basic.get</Badge>
      ) : (
        <code>
          <Name of={tag} />
        </code>
      )}{' '}
      {cancelled && <Badge tone="warn">cancelled</Badge>}
      {awaitsCommit && <Badge tone="busy">awaits commit</Badge>}
    </>
  );
}

/** `target` is the path of the queue or the connection. Those that have held a message the longest come first. */
export function HoldersCard({ target, on }: { target: string; on: 'queue' | 'connection' }) {
  const { polled, pager } = usePagedList<Holder>(`${target}/unacked`, 'holders', 'since');
  const columns = [on === 'queue' ? CONNECTION_COLUMN : QUEUE_COLUMN, ...COLUMNS];
  return (
    <Card title="Unacked messages" actions={pager}>
      <Loaded polled={polled}>
        {({ items }) =>
          items.length > 0 ? (
            <DataTable columns={columns} items={items} keyOf={(holder) => items.indexOf(holder)} />
          ) : (
            <Empty title="Nothing is unacked">A message shows here from its delivery until its client answers.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}
