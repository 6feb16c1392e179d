// A vhost as a graph of all the ways that a message can travel.
import { isBuiltInExchange } from '../api/names.ts';
import { settingOf } from '../api/queue-settings.ts';
import type { Binding, Exchange, Policy, Queue } from '../api/types.ts';
import { counted, formatCount, nameText, titleOf } from '../components/format.ts';
import { endOf, type Link, type Side } from '../links/link.ts';
import { conditionOf, keyText, routingTypeOf } from './conditions.ts';
import { type Edge, edgeId, type Graph, type GraphNode, nodeId } from './graph.ts';
import type { EdgeKind, NodeKind } from './kinds.ts';

export const QUEUE_FIELDS = ['name', 'arguments', 'effective_policy_definition', 'messages', 'consumers'] as const;

export interface Definitions {
  readonly queues: Pick<Queue, (typeof QUEUE_FIELDS)[number]>[];
  readonly exchanges: Exchange[];
  readonly bindings: Binding[];
  readonly policies: Policy[];
  readonly vhost: string;
  /** The links of all vhosts, since another vhost's link may have an end in this one. */
  readonly links: Link[];
}

type Named = [kind: NodeKind, name: string];

class GraphBuilder {
  private readonly nodes = new Map<string, GraphNode>();
  private readonly edges = new Map<string, Omit<Edge, 'labels'> & { labels: Set<string> }>();

  add([kind, name]: Named, facts: Pick<GraphNode, 'detail' | 'isMissing' | 'isBuiltIn'> & { title?: string }): string {
    const id = nodeId(kind, name);
    if (this.nodes.has(id)) return id;
    const title = titleOf(kind, name);
    this.nodes.set(id, { id, kind, name, title, ...facts });
    return id;
  }

  /** An end that has not been added is drawn as missing. */
  connect(kind: EdgeKind, source: Named, destination: Named, label?: string): void {
    const missing = { detail: 'does not exist', isMissing: true };
    const [from, to] = [this.add(source, missing), this.add(destination, missing)];
    const id = edgeId(kind, from, to);
    const edge = this.edges.get(id) ?? { id, kind, from, to, labels: new Set() };
    if (label !== undefined) edge.labels.add(label);
    this.edges.set(id, edge);
  }

  build(): Graph {
    const edges = [...this.edges.values()].map((edge) => ({ ...edge, labels: [...edge.labels] }));
    return { nodes: [...this.nodes.values()], edges };
  }
}

type Source = (graph: GraphBuilder, definitions: Definitions) => void;

const addExchanges: Source = (graph, { exchanges }) => {
  for (const exchange of exchanges) {
    const { name, type } = exchange;
    const detail = routingTypeOf(exchange) === type ? type : `delayed ${routingTypeOf(exchange)}`;
    graph.add(['exchange', name], { detail, isBuiltIn: isBuiltInExchange(name) });
  }
};

const addQueues: Source = (graph, { queues }) => {
  for (const { name, messages, consumers } of queues) {
    graph.add(['queue', name], { detail: `${formatCount(messages)} queued · ${counted(consumers, 'consumer')}` });
  }
};

const addBindings: Source = (graph, { exchanges, bindings }) => {
  const types = new Map(exchanges.map((exchange) => [exchange.name, routingTypeOf(exchange)]));
  for (const binding of bindings) {
    const { source, destination, destination_type: kind } = binding;
    graph.connect('binding', ['exchange', source], [kind, destination], conditionOf(binding, types.get(source) ?? ''));
  }
};

const addAlternates: Source = (graph, { exchanges, policies }) => {
  const definitions = new Map(policies.map(({ name, definition }) => [name, definition]));
  for (const { name, arguments: given, policy } of exchanges) {
    const alternate = given['alternate-exchange'] ?? definitions.get(policy ?? '')?.['alternate-exchange'];
    if (typeof alternate !== 'string' || alternate === '') continue;
    graph.connect('alternate', ['exchange', name], ['exchange', alternate], 'alternate');
  }
};

const addDeadLetters: Source = (graph, { queues }) => {
  for (const queue of queues) {
    const [exchange, key] = [settingOf(queue, 'dead-letter-exchange'), settingOf(queue, 'dead-letter-routing-key')];
    if (typeof exchange !== 'string') continue;
    const from: Named = ['queue', queue.name];
    if (typeof key !== 'string') graph.connect('dead-letter', from, ['exchange', exchange]);
    else if (exchange === '' && key !== '') graph.connect('dead-letter', from, ['queue', key]);
    else graph.connect('dead-letter', from, ['exchange', exchange], keyText(key));
  }
};

const addLinks: Source = (graph, { vhost, links }) => {
  const boxOf = (link: Link, side: Side): Named => {
    const { kind, name, place, vhost: endVhost } = endOf(link, side);
    if (kind && endVhost === vhost) return [kind, name];
    const title = kind ? titleOf(kind, name) : 'any exchange';
    const box: Named = ['endpoint', JSON.stringify([place, kind, name])];
    graph.add(box, { title, detail: `${kind ?? 'exchange'} at ${place}` });
    return box;
  };
  for (const link of links.filter((each) => [each.vhost, each.src_vhost, each.dest_vhost].includes(vhost))) {
    const label = `${nameText(link.upstream ?? link.name)}${link.state === 'running' ? '' : ` (${link.state})`}`;
    graph.connect('link', boxOf(link, 'src'), boxOf(link, 'dest'), label);
  }
};

/** The order matters: a box must be added before any edge that leads to it. */
const SOURCES = [addExchanges, addQueues, addBindings, addAlternates, addDeadLetters, addLinks];

/** The `matched` bindings of a route come first on their edges, where there may be room for only a few. */
export function graphOf(definitions: Definitions, matched: Binding[]): Graph {
  const graph = new GraphBuilder();
  const withRoute = { ...definitions, bindings: [...matched, ...definitions.bindings] };
  for (const source of SOURCES) source(graph, withRoute);
  return graph.build();
}
