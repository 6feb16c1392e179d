import { path } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { BrokerNode, Paged, Queue } from '../api/types.ts';
import { hrefTo } from '../app/route.ts';
import { hasRole, useScope } from '../app/scope.ts';
import { formatBytes, formatCount, formatDuration, nameText } from '../components/format.ts';
import { depthFields, History, TRAFFIC } from '../components/history.tsx';
import { Badge, Card, Facts, Heading } from '../components/page.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { type Column, DataTable } from '../components/table.tsx';
import { DEPTH_COLUMNS, NAME_COLUMN } from './queues.tsx';

/** Sorting more queues by depth would stall the broker, which opening the console must not do. */
const MAX_RANKED_QUEUES = 1000;

const RATES = { ...TRAFFIC, Unroutable: ['message_stats.drop_unroutable', 'message_stats.return_unroutable'] };

const NODE_COLUMNS: Column<BrokerNode>[] = [
  { title: 'Name', cell: ({ name }) => name },
  {
    title: 'State',
    cell: ({ running, uptime }) => (running ? `Up for ${formatDuration(uptime)}` : <Badge>down</Badge>),
  },
  {
    title: 'Memory',
    cell: (node) => node.running && memoryOf(node),
  },
  { title: 'Vhosts', cell: ({ vhosts }) => vhosts.map(nameText).join(', ') },
];

export function OverviewPage() {
  const { user, overview } = useScope();
  const isMonitor = hasRole(user, 'monitoring');
  const nodes = useApi<BrokerNode[]>(isMonitor ? 'nodes' : undefined).data ?? [];
  const node = nodes.find(({ name }) => name === overview.node);
  // A monitor's totals include vhosts that the lists may not show.
  const isPartial = {
    queues: isMonitor && !hasRole(user, 'administrator'),
    exchanges: isMonitor && !hasRole(user, 'administrator'),
    connections: !isMonitor,
    consumers: false,
  };
  const linked = (section: Counted) => <Total section={section} isPartial={isPartial[section]} />;
  return (
    <>
      <Heading
        title="Overview"
        about={isMonitor ? 'The whole broker, over all vhosts.' : 'All the vhosts you may use.'}
      />
      <Facts
        variant="figures"
        of={[
          ['Messages', formatCount(overview.queue_totals.messages)],
          ['Queues', linked('queues')],
          ['Exchanges', linked('exchanges')],
          ['Connections', linked('connections')],
          ['Consumers', linked('consumers')],
        ]}
      />
      <History source="overview" rates={RATES} depths={depthFields('queue_totals.')} keepsDay />
      <div class="columns">
        {overview.object_totals.queues > MAX_RANKED_QUEUES ? <TooManyToRank /> : <DeepestQueues />}
        <BrokerFacts node={node} />
      </div>
      {nodes.length > 1 && (
        <Card title="Nodes">
          <DataTable columns={NODE_COLUMNS} items={nodes} keyOf={({ name }) => name} />
        </Card>
      )}
    </>
  );
}

type Counted = 'queues' | 'exchanges' | 'connections' | 'consumers';

/** The figure that is a link is always the length of the list that it leads to. */
function Total({ section, isPartial }: { section: Counted; isPartial: boolean }) {
  const total = useScope().overview.object_totals[section];
  const page = useApi<Paged<unknown>>(isPartial ? `${section}?page=1&page_size=1&columns=name` : undefined).data;
  const listed = isPartial ? page?.total_count : total;
  if (listed === undefined) return <>–</>;
  return (
    <>
      <a href={hrefTo(section, undefined, { vhosts: 'all' })}>{formatCount(listed)}</a>
      {listed < total && <small> and {formatCount(total - listed)} that you may not see</small>}
    </>
  );
}

function DeepestQueues() {
  const { vhost } = useScope();
  const polled = useApi<Paged<Queue>>(path`queues/${vhost}?page=1&page_size=6&sort=messages&sort_reverse=true`);
  return (
    <Card title={`Deepest queues in ${nameText(vhost)}`}>
      <Loaded polled={polled}>
        {({ items }) =>
          items.length > 0 ? (
            <DataTable columns={[NAME_COLUMN, ...DEPTH_COLUMNS]} items={items} keyOf={({ name }) => name} />
          ) : (
            <Empty title="No queues yet">
              Connect a client that declares one, or <a href={hrefTo('queues')}>add one here</a>.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function TooManyToRank() {
  return (
    <Card title="Deepest queues">
      <Empty title="Too many queues to rank all the time">
        <a href={hrefTo('queues', undefined, { sort: 'messages_ready', reverse: 'true' })}>Sort them by depth</a> when
        you need to.
      </Empty>
    </Card>
  );
}

function BrokerFacts({ node }: { node: BrokerNode | undefined }) {
  const { overview } = useScope();
  const listeners = [...new Set(overview.listeners.map(({ protocol, port }) => `${protocol} ${port}`))];
  return (
    <Card title="Broker">
      <Facts
        of={[
          ['Version', `Leveret ${overview.leveret_version}`],
          ['Node', overview.node],
          ['Up for', node && formatDuration(node.uptime)],
          ['Memory', node && memoryOf(node)],
          ['Process size', node && `${formatBytes(node.mem_used)}, with its code and mapped files`],
          ['Storage', node && storageOf(node)],
          ['Ports', listeners.length > 0 && listeners.map((listener) => <Badge key={listener}>{listener}</Badge>)],
        ]}
      />
    </Card>
  );
}

/** The alarm has two limits. This shows the one that is nearer. */
function memoryOf({
  mem_counted: used,
  mem_limit: limit,
  mem_heap_used: heap,
  mem_heap_limit: heapLimit,
}: BrokerNode): string {
  if (heap / heapLimit > used / limit) return `${formatBytes(heap)} of the heap’s ${formatBytes(heapLimit)}`;
  return `${formatBytes(used)} of ${formatBytes(limit)}`;
}

function storageOf({ db_dir: place, disk_free: free, disk_free_limit: least }: BrokerNode): string {
  if (place.startsWith('postgres://')) return place;
  return place ? `${place}, ${formatBytes(free)} free, with an alarm below ${formatBytes(least)}` : 'In memory only';
}
