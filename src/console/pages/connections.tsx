import { change, path } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { Channel, Connection, Holder } from '../api/types.ts';
import { hrefBackTo, hrefTo, navigate } from '../app/route.ts';
import { hasRole, useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { counted, formatBytes, formatTime, nameText } from '../components/format.ts';
import { Listing, usePagedList } from '../components/listing.tsx';
import { Name } from '../components/name.tsx';
import { Badge, Card, Facts, Flags, factsOf, Heading } from '../components/page.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { type Column, countColumn, DataTable, rateColumn } from '../components/table.tsx';
import { HoldersCard } from './holders.tsx';

const trafficColumn = (title: string, field: 'recv_oct_details' | 'send_oct_details'): Column<Connection> => ({
  title,
  sort: `${field}.rate`,
  variant: 'number',
  cell: (connection) => `${formatBytes(connection[field].rate)}/s`,
});

const COLUMNS: Column<Connection>[] = [
  {
    title: 'Address',
    sort: 'name',
    cell: ({ name, vhost }) => <a href={hrefTo('connections', name, { vhost })}>{name}</a>,
  },
  { title: 'Name', sort: 'user_provided_name', cell: ({ user_provided_name: name }) => name && <Name of={name} /> },
  { title: 'User', sort: 'user', cell: ({ user }) => nameText(user) },
  { title: 'Protocol', sort: 'protocol', cell: ({ protocol }) => protocol },
  {
    title: 'State',
    sort: 'state',
    cell: ({ state }) => <Badge tone={state === 'running' ? 'good' : 'bad'}>{state}</Badge>,
  },
  countColumn('Channels', ({ channels }) => channels, 'channels'),
  trafficColumn('From client', 'recv_oct_details'),
  trafficColumn('To client', 'send_oct_details'),
];

const CHANNEL_COLUMNS: Column<Channel>[] = [
  { title: 'Channel', cell: ({ number }) => number },
  { title: 'Mode', cell: ({ confirm, transactional }) => <Flags of={{ confirm, transactional }} /> },
  countColumn('Consumers', (channel) => channel.consumer_count),
  countColumn('Prefetch', (channel) => channel.prefetch_count),
  countColumn('Unacked', (channel) => channel.messages_unacknowledged),
  rateColumn('Published', (channel) => channel.message_stats.publish_details.rate),
  rateColumn('Delivered', (channel) => channel.message_stats.deliver_get_details.rate),
];

export function ConnectionsPage() {
  const { vhost, user } = useScope();
  const about = hasRole(user, 'monitoring')
    ? 'The clients that are connected.'
    : 'Your own clients. Seeing those of other users needs the tag “monitoring”.';
  return (
    <>
      <Heading title="Connections" about={about} />
      <Listing
        // The vhost's own route would refuse a monitor who has no permissions there.
        source={path`connections?in_vhost=${vhost}`}
        sourceOfAll="connections"
        filterLabel="Filter by name, address or user"
        searchIn={['name', 'user_provided_name', 'user']}
        columns={COLUMNS}
        keyOf={({ name }) => name}
        empty={<Empty title="No connections">Point a client at this broker, and it shows here.</Empty>}
      />
    </>
  );
}

export function ConnectionPage({ name }: { name: string }) {
  const { user } = useScope();
  const target = path`connections/${name}`;
  const polled = useApi<Connection>(target);
  const channels = usePagedList<Channel>(`${target}/channels`, 'channels', 'number');
  const mayClose = polled.data && (polled.data.user === user.name || hasRole(user, 'administrator'));
  const close = async (): Promise<string> => {
    await change('DELETE', target);
    navigate(hrefBackTo('connections'));
    return 'Closed the connection.';
  };
  return (
    <>
      <Heading title={nameText(polled.data?.user_provided_name || name)} within="connections">
        {mayClose && (
          <ActionButton label="Close connection" title="Close this connection?" variant="danger" run={close}>
            <ClosingWarning target={target} />
          </ActionButton>
        )}
      </Heading>
      <Loaded polled={polled}>
        {(connection) => (
          <>
            <Card title="Channels" actions={channels.pager}>
              <Loaded polled={channels.polled}>
                {({ items }) =>
                  items.length > 0 ? (
                    <DataTable columns={CHANNEL_COLUMNS} items={items} keyOf={({ number }) => number} />
                  ) : (
                    <Empty title="No channels">The client must open one before it can publish or consume.</Empty>
                  )
                }
              </Loaded>
            </Card>
            <HoldersCard target={target} on="connection" />
            <ConnectionFacts connection={connection} />
          </>
        )}
      </Loaded>
    </>
  );
}

function ClosingWarning({ target }: { target: string }) {
  const holders = useApi<Pick<Holder, 'messages'>[]>(`${target}/unacked?columns=messages`).data;
  const unacked = holders?.reduce((sum, { messages }) => sum + messages, 0);
  return (
    <p>
      This requeues {unacked === undefined ? 'its unacked messages' : counted(unacked, 'unacked message')}, and deletes
      its exclusive queues with their messages.
    </p>
  );
}

function ConnectionFacts({ connection }: { connection: Connection }) {
  return (
    <div class="columns">
      <Card title="Connection">
        <Facts
          of={[
            ['Address', connection.name],
            ['User', nameText(connection.user)],
            ['Vhost', nameText(connection.vhost)],
            ['State', connection.state],
            ['Since', formatTime(connection.connected_at)],
            ['Protocol', connection.protocol],
            ['Container', connection.container_id ? nameText(connection.container_id) : undefined],
            ['TLS', connection.ssl_protocol ?? 'No'],
            ['Heartbeat', connection.timeout ? `${connection.timeout} s` : 'Off'],
            ['Largest frame', connection.frame_max ? formatBytes(connection.frame_max) : 'Not negotiated'],
          ]}
        />
      </Card>
      <Card title="Client properties">
        <Facts of={factsOf(connection.client_properties)} />
      </Card>
    </div>
  );
}
