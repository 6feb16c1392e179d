// A vhost as a graph of all the ways that a message can travel.
import type { Binding, Exchange, Kind, Policy, Queue } from '../api/types.ts';
import { counted, formatShort, formatValue } from '../components/format.ts';

export const QUEUE_FIELDS = ['name', 'arguments', 'effective_policy_definition', 'messages', 'consumers'] as const;

type QueueOutline = Pick<Queue, (typeof QUEUE_FIELDS)[number]>;

export interface Definitions {
  readonly queues: QueueOutline[];
  readonly exchanges: Exchange[];
  readonly bindings: Binding[];
  readonly policies: Policy[];
}

export interface GraphNode {
  readonly id: string;
  readonly kind: Kind;
  readonly name: string;
  readonly detail: string;
  /** Whether the node is referred to but does not exist. */
  readonly isMissing?: boolean;
}

/** All the bindings between two nodes make one edge. */
export interface Edge {
  readonly id: string;
  readonly kind: 'binding' | 'dead-letter' | 'alternate';
  readonly from: string;
  readonly to: string;
  readonly labels: string[];
}

export interface Graph {
  readonly nodes: GraphNode[];
  readonly edges: Edge[];
}

export const nodeId = (kind: Kind, name: string): string => `${kind}:${name}`;
export const edgeId = (kind: Edge['kind'], from: string, to: string): string => JSON.stringify([kind, from, to]);

/** A queue's argument takes precedence over its policy. */
export function settingOf(queue: QueueOutline, name: string): unknown {
  return queue.arguments[`x-${name}`] ?? queue.effective_policy_definition[name];
}

export function labelOf({ routing_key, arguments: given }: Binding): string {
  const conditions = Object.entries(given).filter(([name]) => name !== 'x-match');
  return routing_key || conditions.map(([name, value]) => `${name}=${formatValue(value)}`).join(' ');
}

/** Every queue is bound to the default exchange, so that binding is drawn only for the queue `directTo`. */
export function graphOf({ queues, exchanges, bindings, policies }: Definitions, directTo?: string): Graph {
  const nodes = new Map<string, GraphNode>();
  const edges = new Map<string, Edge>();
  const add = (kind: Kind, name: string, detail: string, isMissing?: boolean): void => {
    const id = nodeId(kind, name);
    if (!nodes.has(id)) nodes.set(id, { id, kind, name, detail, isMissing });
  };
  const connect = (kind: Edge['kind'], from: string, [toKind, toName]: [Kind, string], label: string): void => {
    add(toKind, toName, 'does not exist', true);
    const to = nodeId(toKind, toName);
    const id = edgeId(kind, from, to);
    const edge = edges.get(id) ?? { id, kind, from, to, labels: [] };
    if (label) edge.labels.push(label);
    if (nodes.has(from)) edges.set(id, edge);
  };

  for (const { name, type } of exchanges) add('exchange', name, type);
  for (const { name, messages, consumers } of queues) {
    add('queue', name, `${formatShort(messages)} queued · ${counted(consumers, 'consumer')}`);
  }
  for (const binding of bindings) {
    const { source, destination, destination_type: kind } = binding;
    if (source === '' && destination !== directTo) continue;
    connect('binding', nodeId('exchange', source), [kind, destination], labelOf(binding));
  }
  for (const { name, arguments: given, policy } of exchanges) {
    const ofPolicy = policies.find((each) => each.name === policy)?.definition['alternate-exchange'];
    const alternate = given['alternate-exchange'] ?? ofPolicy;
    if (alternate) connect('alternate', nodeId('exchange', name), ['exchange', formatValue(alternate)], 'alternate');
  }
  for (const queue of queues) {
    const [exchange, key] = [settingOf(queue, 'dead-letter-exchange'), settingOf(queue, 'dead-letter-routing-key')];
    if (typeof exchange !== 'string') continue;
    const hasKey = typeof key === 'string';
    const target: [Kind, string] = exchange === '' && hasKey ? ['queue', key] : ['exchange', exchange];
    connect('dead-letter', nodeId('queue', queue.name), target, hasKey && exchange !== '' ? key : '');
  }
  return { nodes: [...nodes.values()], edges: [...edges.values()] };
}

/** Returns a lookup of each node's neighbours, along the edges or against them. */
export function neighbours(edges: Pick<Edge, 'from' | 'to'>[], near: 'from' | 'to'): (id: string) => string[] {
  const lists = new Map<string, string[]>();
  for (const edge of edges) {
    const list = lists.get(edge[near]) ?? [];
    list.push(near === 'from' ? edge.to : edge.from);
    lists.set(edge[near], list);
  }
  return (id) => lists.get(id) ?? [];
}
