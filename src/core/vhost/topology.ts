import { subjectOf } from '../../auth/rights.ts';
import type { Death } from '../../message/deaths.ts';
import type { FieldTable } from '../../message/field.ts';
import type { Advisor } from '../../runtime/advisor.ts';
import type { Clock } from '../../runtime/clock.ts';
import { Count, Counter } from '../../runtime/counter.ts';
import { inTurns } from '../../runtime/turns.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from '../../storage/catalog/definitions.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import { StreamLog } from '../../storage/streams/stream-log.ts';
import type { VhostStore } from '../../storage/vhost-store.ts';
import { DELAYED_TYPE, routerFactory } from '../exchange/exchange-types.ts';
import { partitionCountOf, queueTypeOf } from '../queue/arguments.ts';
import type { AppliedPolicy } from '../queue/policy.ts';
import type { DeadLetterAttempt, Queue, QueueHost } from '../queue/queue.ts';
import type { QueueType } from '../queue/queue-types.ts';
import { WorkQueue } from '../queue/work-queue.ts';
import { RetainedMessages } from '../retained/retained-messages.ts';
import { Stream } from '../stream/stream.ts';
import type { Tap } from '../trace/tap.ts';
import type { Version } from '../version/versions.ts';
import { Bindings, type Destination } from './bindings.ts';
import {
  BUILT_IN_EXCHANGES,
  DEFAULT_EXCHANGE_DEFINITION,
  defaultRouter,
  EVENT_EXCHANGE_DEFINITION,
} from './built-in-exchanges.ts';
import type { Caller } from './caller.ts';
import type { VhostConfig, VhostContext } from './context.ts';
import { Delays } from './delays.ts';
import { DirectReplies } from './direct-replies.ts';
import { Dispatcher } from './dispatcher.ts';
import { EVENT_EXCHANGE } from './events.ts';
import { Exchange } from './exchange.ts';
import type { Policies } from './policies.ts';
import { RouteCache } from './route-cache.ts';
import { TopologyEvents } from './topology-events.ts';
import type { TopologyWatcher } from './topology-watcher.ts';

const QUEUES_PER_READ = 1000;
/** In the scheduler's units. */
const START_UNITS = 30;

/**
 * Creates, stores, recovers and removes a vhost's exchanges, queues and bindings. `TopologyRules` does the checking.
 */
export class Topology implements QueueHost {
  readonly exchanges = new Map<string, Exchange>();
  readonly queues = new Map<string, Queue>();
  readonly owners = new Map<Queue, Caller>();
  readonly watchers = new Set<TopologyWatcher>();
  readonly replies: DirectReplies;
  readonly bindings: Bindings;
  readonly dispatcher: Dispatcher;
  readonly retained: RetainedMessages;
  readonly counter: Counter;
  readonly version: Version;
  readonly clock: Clock;
  readonly tap: Tap;
  readonly advisor: Advisor | undefined;
  private readonly events: TopologyEvents | undefined;
  private readonly policies: Policies;
  private readonly routeCache = new RouteCache();

  constructor(
    private readonly vhost: string,
    private readonly store: VhostStore,
    private readonly context: VhostContext,
    { policies, tap }: VhostConfig,
  ) {
    const { clock, logger } = context;
    this.clock = clock;
    this.version = context.version;
    this.policies = policies;
    this.tap = tap;
    this.advisor = context.advisor;
    this.counter = new Counter(context.counter);
    this.replies = new DirectReplies(this.routeCache, tap);
    this.events = context.events && new TopologyEvents(context.events, vhost);
    this.bindings = new Bindings(store.definitions, this.routeCache, this.watchers, this.events);
    this.retained = new RetainedMessages(store.retained, clock);
    this.dispatcher = new Dispatcher(this, this.routeCache, store.storage.scheduler, logger);
  }

  addBuiltInExchanges(): void {
    const router = defaultRouter(this.queues, this.replies);
    this.exchanges.set('', new Exchange(DEFAULT_EXCHANGE_DEFINITION, router, this.routeCache));
    for (const exchange of BUILT_IN_EXCHANGES) this.addExchange(exchange, 0);
  }

  /** It is stored like a client's exchange, so that its bindings still have a source once events are switched off. */
  ensureEventExchange(): void {
    if (this.context.events?.vhost === this.vhost && !this.exchanges.has(EVENT_EXCHANGE))
      this.createExchange(EVENT_EXCHANGE_DEFINITION);
  }

  async recover(): Promise<void> {
    const { exchanges, queues, bindings } = await this.store.definitions.load();
    const workQueues = queues.filter((queue) => !this.isStream(queue));
    const { turnClock } = this.context;
    this.addBuiltInExchanges();
    await inTurns(turnClock, exchanges, (exchange) => this.addExchange(exchange, exchange.id));
    while (workQueues.length > 0) {
      const some = workQueues.splice(0, QUEUES_PER_READ);
      const logs = await this.store.recoverQueueLogs(some.map((queue) => queue.id));
      await inTurns(turnClock, some.entries(), ([index, queue]) => this.addQueue(queue, logs[index] as QueueLog));
    }
    for (const stream of queues.filter((queue) => this.isStream(queue))) {
      this.addQueue(stream, await this.store.recoverStreamLog(stream.id, partitionCountOf(stream.arguments)));
    }
    await inTurns(turnClock, bindings, (binding) => {
      const [source, destination] = [this.exchanges.get(binding.source), this.destinationOf(binding)];
      if (source && destination) this.bindings.add(binding, source, destination, binding.id);
      else this.store.reportDanglingBinding(binding);
    });
  }

  /** Starts the queues' timers. Every binding must be in place, since messages that expired during the stop die now. */
  start(): void {
    const { scheduler } = this.store.storage;
    const unstarted = [...this.queues.values()].reverse();
    const starting = {
      resume: (): void => {
        while (unstarted.length > 0 && !scheduler.deferIfSpent(starting)) {
          const queue = unstarted.pop() as Queue;
          if (queue.isStopped) continue;
          queue.noteUse();
          queue.advance();
          scheduler.spend(START_UNITS);
        }
      },
    };
    starting.resume();
    for (const { delays } of this.exchanges.values()) delays?.releaseDue();
  }

  stop(): void {
    for (const queue of this.queues.values()) queue.stop();
    for (const { delays } of this.exchanges.values()) delays?.stop();
  }

  destinationOf({ destinationKind, destination }: BindingDefinition): Destination | undefined {
    return (destinationKind === 'queue' ? this.queues : this.exchanges).get(destination);
  }

  createExchange(definition: ExchangeDefinition): void {
    const id = definition.type === DELAYED_TYPE ? this.store.newId() : 0;
    const exchange = this.addExchange(definition, id);
    if (definition.durable) this.store.definitions.putExchange(id, definition);
    this.events?.exchangeCreated(definition);
    for (const watcher of this.watchers) watcher.onCreated(exchange);
  }

  createQueue(definition: QueueDefinition, owner: Caller): Queue {
    const { store } = this;
    const log = this.isStream(definition)
      ? store.createStreamLog(partitionCountOf(definition.arguments))
      : store.createQueueLog(definition.durable);
    const queue = this.addQueue(definition, log);
    if (definition.durable)
      this.store.definitions.putQueue(log instanceof StreamLog ? log.id : log.ensureId(), definition);
    this.counter.add(Count.queue_created);
    this.events?.queueCreated(queue);
    if (definition.exclusive) {
      this.owners.set(queue, owner);
      this.tap.losses.owners.set(queue.name, owner.access);
      owner.exclusiveQueues.add(queue);
    }
    for (const watcher of this.watchers) watcher.onCreated(queue);
    return queue;
  }

  /** The arguments must have been checked, and must leave the queue's type and priorities as they are. */
  changeArguments(queue: WorkQueue, given: FieldTable): void {
    queue.definition = { ...queue.definition, arguments: given };
    if (queue.definition.durable) this.store.definitions.putQueue(queue.ensureStoredId(), queue.definition);
    queue.applyPolicy(queue.policy, queue.settingsUnder(queue.policy));
    queue.advance();
  }

  removeQueue(queue: Queue): void {
    if (queue.deleted) return;
    this.queues.delete(queue.name);
    this.routeCache.clear();
    this.counter.add(Count.queue_deleted);
    this.owners.get(queue)?.exclusiveQueues.delete(queue);
    this.owners.delete(queue);
    this.store.definitions.deleteQueue(queue.name);
    const sources = this.bindings.removeAllOf(queue);
    const lostCount = queue.readyCount + queue.delayedCount + queue.deadLetters.count;
    queue.delete();
    for (const listener of queue.deletionListeners ?? []) listener.onQueueDeleted();
    this.tap.queueDeleted(queue.name, lostCount);
    this.events?.deleted('queue', queue.name);
    for (const watcher of this.watchers) watcher.onDeleted(queue);
    this.removeUnbound(sources);
  }

  removeExchange(exchange: Exchange): void {
    this.removeUnbound(this.dropExchange(exchange));
  }

  unbind(binding: BindingDefinition): void {
    const source = this.bindings.remove(binding);
    if (source) this.removeUnbound([source]);
  }

  policyFor(queue: string, type: QueueType): AppliedPolicy {
    return this.policies.forQueue(queue, type);
  }

  counterFor(type: QueueType): Counter | undefined {
    return this.context.countersByQueueType.get(type.name);
  }

  noteDeath(death: Death, attempt?: DeadLetterAttempt): void {
    this.dispatcher.noteDeath(death, attempt);
  }

  asOneOperation<Result>(steps: () => Result): Result {
    return this.dispatcher.asOneOperation(steps);
  }

  republishDead(): void {
    this.dispatcher.republishDead();
  }

  private isStream(queue: QueueDefinition): boolean {
    return queueTypeOf(queue.arguments, this.version).name === 'stream';
  }

  /** `id` is where a delayed exchange keeps its messages. */
  private addExchange(definition: ExchangeDefinition, id: number): Exchange {
    const { dispatcher, clock, tap } = this;
    const exchange = new Exchange(definition, routerFactory(definition.type)(definition.arguments), this.routeCache);
    exchange.applyPolicy(this.policies.forExchange(definition.name));
    if (definition.type === DELAYED_TYPE) {
      exchange.delays = new Delays(
        definition.name,
        this.store.openDelayLog(id, definition.durable),
        clock,
        tap,
        (message) => dispatcher.route(exchange, message),
        (message, sinks) => {
          this.context.observer?.onReleased(exchange, message);
          dispatcher.enqueue(message, sinks, clock.nowMs(), undefined);
        },
      );
    }
    this.exchanges.set(definition.name, exchange);
    this.routeCache.clear();
    return exchange;
  }

  private addQueue(definition: QueueDefinition, log: QueueLog | StreamLog): Queue {
    const subject = subjectOf('queue', definition.name, this.vhost);
    log.name = definition.name;
    const queue =
      log instanceof StreamLog
        ? new Stream(definition, subject, log, this)
        : new WorkQueue(definition, subject, log, this);
    this.queues.set(definition.name, queue);
    this.routeCache.clear();
    return queue;
  }

  /**
   * Deletes the auto-delete exchanges that have lost their last binding, and then those that were bound only to them.
   */
  private removeUnbound(sources: Exchange[]): void {
    for (const source of sources) {
      const isUnbound = source.definition.autoDelete && !this.bindings.hasSource(source);
      if (!isUnbound || this.exchanges.get(source.name) !== source) continue;
      for (const upstream of this.dropExchange(source)) sources.push(upstream);
    }
  }

  /** Returns the exchanges that were bound to it. */
  private dropExchange(exchange: Exchange): Exchange[] {
    this.exchanges.delete(exchange.name);
    this.routeCache.clear();
    exchange.delays?.delete();
    this.events?.deleted('exchange', exchange.name);
    for (const watcher of this.watchers) watcher.onDeleted(exchange);
    if (exchange.definition.durable) this.store.definitions.deleteExchange(exchange.name);
    return this.bindings.removeAllOf(exchange);
  }
}
