import { path } from '../api/http.ts';
import type { Consumer } from '../api/types.ts';
import { hrefTo } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { LinkTo } from '../components/links.tsx';
import { Listing } from '../components/listing.tsx';
import { Name } from '../components/name.tsx';
import { Badge, Card, Heading } from '../components/page.tsx';
import { usePageOf } from '../components/pager.tsx';
import { Empty } from '../components/states.tsx';
import { DataTable, type TableProps } from '../components/table.tsx';

const CONSUMER_TABLE: TableProps<Consumer> = {
  keyOf: ({ channel_details, consumer_tag }) => `${channel_details.name} ${consumer_tag}`,
  columns: [
    { title: 'Queue', sort: 'queue.name', cell: ({ queue }) => <LinkTo kind="queue" name={queue.name} /> },
    {
      title: 'Tag',
      sort: 'consumer_tag',
      cell: ({ consumer_tag }) => (
        <code>
          <Name of={consumer_tag} />
        </code>
      ),
    },
    {
      title: 'Channel',
      cell: ({ channel_details: channel, queue: { vhost } }) => (
        <a href={hrefTo('connections', channel.connection_name, { vhost })}>{channel.name}</a>
      ),
    },
    {
      title: 'State',
      cell: ({ active }) => <Badge tone={active ? 'good' : 'plain'}>{active ? 'active' : 'waiting'}</Badge>,
    },
    { title: 'Acks', cell: ({ ack_required }) => (ack_required ? 'manual' : 'automatic') },
    {
      title: 'Prefetch',
      sort: 'prefetch_count',
      variant: 'number',
      cell: (each) => each.prefetch_count || 'unlimited',
    },
  ],
};

/** The consumers of one queue. */
export function ConsumersCard({ consumers }: { consumers: Consumer[] }) {
  const { items, pager } = usePageOf(consumers, 'consumers');
  return (
    <Card title="Consumers" actions={pager}>
      {items.length > 0 ? (
        <DataTable {...CONSUMER_TABLE} columns={CONSUMER_TABLE.columns.slice(1)} items={items} />
      ) : (
        <NoConsumers />
      )}
    </Card>
  );
}

function NoConsumers() {
  return <Empty title="No consumers">Messages wait in their queue until a client consumes from it.</Empty>;
}

export function ConsumersPage() {
  const { vhost } = useScope();
  return (
    <>
      <Heading title="Consumers" about="Who is subscribed to which queue." />
      <Listing
        {...CONSUMER_TABLE}
        source={path`consumers/${vhost}`}
        sourceOfAll="consumers"
        filterLabel="Filter by queue, tag or address"
        searchIn={['queue.name', 'consumer_tag', 'channel_details.name']}
        empty={<NoConsumers />}
      />
    </>
  );
}
