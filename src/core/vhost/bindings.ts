import { EMPTY_TABLE } from '../../message/field.ts';
import { tableFingerprint } from '../../message/fingerprint.ts';
import { addTo, removeFrom } from '../../runtime/multimap.ts';
import type { BindingDefinition, Definitions } from '../../storage/catalog/definitions.ts';
import type { Route } from '../exchange/router.ts';
import type { Queue } from '../queue/queue.ts';
import type { Exchange, Target } from './exchange.ts';
import type { RouteCache } from './route-cache.ts';
import type { TopologyEvents } from './topology-events.ts';
import type { TopologyWatcher } from './topology-watcher.ts';

export type Destination = Queue | Exchange;

interface Binding extends Route<Target> {
  readonly identity: string;
  readonly definition: BindingDefinition;
  readonly source: Exchange;
  readonly target: Destination;
  /** The id of its record in the store, or 0 if it has none. */
  storedId: number;
}

export function identityOf(binding: BindingDefinition): string {
  const { source, destinationKind, destination, routingKey } = binding;
  return JSON.stringify([source, destinationKind, destination, routingKey]) + tableFingerprint(binding.arguments);
}

/** The default exchange's binding to a queue. It exists only in lists and explanations. */
export function implicitBinding(queue: string): BindingDefinition {
  return { source: '', destinationKind: 'queue', destination: queue, routingKey: queue, arguments: EMPTY_TABLE };
}

/** A vhost's bindings, found from either end. It keeps the routers and the store in step. */
export class Bindings {
  private readonly byIdentity = new Map<string, Binding>();
  private readonly bySource = new Map<Destination, Set<Binding>>();
  private readonly byTarget = new Map<Destination, Set<Binding>>();

  constructor(
    private readonly definitions: Definitions,
    private readonly routeCache: RouteCache,
    private readonly watchers: ReadonlySet<TopologyWatcher>,
    private readonly events?: TopologyEvents,
  ) {}

  get size(): number {
    return this.byIdentity.size;
  }

  /** Lists all bindings, or those from one exchange or to one destination, in the order in which they were made. */
  list({ from, to }: { from?: Exchange; to?: Destination } = {}): BindingDefinition[] {
    const ofEnd = to ? this.byTarget.get(to) : from && this.bySource.get(from);
    const bindings = [...(to || from ? (ofEnd ?? []) : this.byIdentity.values())];
    return bindings.filter(({ source }) => !from || source === from).map(({ definition }) => definition);
  }

  has(definition: BindingDefinition): boolean {
    return this.byIdentity.has(identityOf(definition));
  }

  hasSource(exchange: Exchange): boolean {
    return this.bySource.has(exchange);
  }

  /** `storedId` is for a binding that comes from the store. */
  add(definition: BindingDefinition, source: Exchange, target: Destination, storedId = 0): void {
    const identity = identityOf(definition);
    if (this.byIdentity.has(identity)) return;
    const { routingKey } = definition;
    const binding = { identity, definition, source, target, routingKey, arguments: definition.arguments, storedId };
    source.router.add(binding);
    this.routeCache.clear();
    this.byIdentity.set(identity, binding);
    addTo(this.bySource, source, binding);
    addTo(this.byTarget, target, binding);
    if (storedId === 0) this.events?.binding('created', definition);
    for (const watcher of this.watchers) watcher.onBound(source, definition);
    if (storedId === 0 && source.definition.durable && target.definition.durable) {
      binding.storedId = this.definitions.putBinding(definition);
    }
  }

  /** Returns the source, if there was such a binding. */
  remove(definition: BindingDefinition): Exchange | undefined {
    const binding = this.byIdentity.get(identityOf(definition));
    if (binding) this.detach(binding);
    return binding?.source;
  }

  /** Removes the bindings from and to a queue or an exchange. Returns the exchanges that were bound to it. */
  removeAllOf(end: Destination): Exchange[] {
    for (const binding of this.bySource.get(end) ?? []) this.detach(binding);
    const incoming = [...(this.byTarget.get(end) ?? [])];
    for (const binding of incoming) this.detach(binding);
    return incoming.map((binding) => binding.source);
  }

  private detach(binding: Binding): void {
    binding.source.router.remove(binding);
    this.routeCache.clear();
    this.byIdentity.delete(binding.identity);
    removeFrom(this.bySource, binding.source, binding);
    removeFrom(this.byTarget, binding.target, binding);
    this.events?.binding('deleted', binding.definition);
    for (const watcher of this.watchers) watcher.onUnbound(binding.source, binding.definition);
    if (binding.storedId > 0) this.definitions.deleteBinding(binding.storedId);
  }
}
