import type { Guard } from '../../auth/rights.ts';
import { type Kind, subjectOf } from '../../auth/rights.ts';
import { accessRefused, type BrokerError, notFound } from '../../message/errors.ts';
import type { Advisor } from '../../runtime/advisor.ts';
import type { Clock } from '../../runtime/clock.ts';
import type { Counter } from '../../runtime/counter.ts';
import type { Scheduler } from '../../runtime/scheduler.ts';
import type { Journal } from '../../storage/journal/journal.ts';
import type { MemoryBudget } from '../../storage/journal/memory-budget.ts';
import type { VhostStore } from '../../storage/vhost-store.ts';
import { LossRecord } from '../losses/loss-record.ts';
import type { Queue } from '../queue/queue.ts';
import type { RetainedMessages } from '../retained/retained-messages.ts';
import { Tap } from '../trace/tap.ts';
import { Trace } from '../trace/trace.ts';
import type { Version } from '../version/versions.ts';
import type { Bindings } from './bindings.ts';
import type { Caller, VhostClient } from './caller.ts';
import { PLAIN_PROFILE, type VhostConfig, type VhostContext, type VhostProfile } from './context.ts';
import { lockedError } from './declarations.ts';
import type { DirectReplies } from './direct-replies.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Events } from './events.ts';
import type { Exchange } from './exchange.ts';
import { InternalPublisher } from './internal-publisher.ts';
import { Lifecycle, type LifecycleSteps } from './lifecycle.ts';
import type { MessageObserver } from './message-observer.ts';
import { Policies } from './policies.ts';
import { PolicyRollout } from './policy-rollout.ts';
import { Topology } from './topology.ts';
import { TopologyRules } from './topology-rules.ts';
import type { TopologyWatcher } from './topology-watcher.ts';

/** One namespace of exchanges and queues: its parts, its lifecycle, and the lookups that every protocol uses. */
export class VirtualHost {
  readonly lifecycle: Lifecycle;
  readonly rules: TopologyRules;
  readonly clients = new Set<VhostClient>();
  readonly exchanges: ReadonlyMap<string, Exchange>;
  readonly queues: ReadonlyMap<string, Queue>;
  readonly bindings: Pick<Bindings, 'list' | 'has' | 'hasSource' | 'size'>;
  readonly watchers: Set<TopologyWatcher>;
  readonly policies: Policies;
  readonly policyRollout: PolicyRollout;
  readonly dispatcher: Dispatcher;
  readonly internalPublisher: InternalPublisher;
  readonly events: Events | undefined;
  readonly replies: DirectReplies;
  readonly retained: RetainedMessages;
  readonly counter: Counter;
  readonly journal: Journal;
  readonly budget: MemoryBudget;
  readonly scheduler: Scheduler;
  readonly version: Version;
  readonly clock: Clock;
  readonly tap: Tap;
  readonly advisor: Advisor | undefined;
  readonly observer: MessageObserver | undefined;
  private readonly topology: Topology;
  private readonly config: VhostConfig;

  constructor(
    readonly name: string,
    readonly store: VhostStore,
    private readonly context: VhostContext,
    predecessor?: VirtualHost,
  ) {
    this.config = predecessor?.config ?? {
      profile: PLAIN_PROFILE,
      policies: new Policies(),
      tap: new Tap(new LossRecord(context.clock, context.lossBudget)),
    };
    const topology = new Topology(name, store, context, this.config);
    this.topology = topology;
    this.exchanges = topology.exchanges;
    this.queues = topology.queues;
    this.bindings = topology.bindings;
    this.watchers = topology.watchers;
    this.policies = this.config.policies;
    this.policyRollout = new PolicyRollout(this, context.turnClock);
    this.dispatcher = topology.dispatcher;
    this.retained = topology.retained;
    this.replies = topology.replies;
    this.counter = topology.counter;
    this.journal = store.journal;
    this.budget = store.storage.budget;
    this.scheduler = store.storage.scheduler;
    this.clock = context.clock;
    this.version = context.version;
    this.tap = topology.tap;
    this.advisor = context.advisor;
    this.observer = context.observer;
    this.events = context.events;
    this.internalPublisher = new InternalPublisher(this, context);
    this.rules = new TopologyRules(this, topology, context);
    const steps: LifecycleSteps = {
      onDrain: () => this.onDrain(),
      pendingDeaths: () => this.pendingDeaths(),
      onClose: (reason) => this.onClose(reason),
    };
    this.lifecycle = new Lifecycle(store.journal, steps, store.ownsJournal);
    if (!predecessor) this.setTracing(context.observer !== undefined);
  }

  /**
   * True while this node serves the vhost. False before it is loaded, after it starts to stop, or if another node owns
   * it.
   */
  get isOpen(): boolean {
    return this.lifecycle.state === 'open';
  }

  get profile(): VhostProfile {
    return this.config.profile;
  }

  set profile(profile: VhostProfile) {
    this.config.profile = profile;
  }

  get defaultQueueType(): string {
    return this.profile.defaultQueueType ?? this.context.defaultQueueType;
  }

  /** Opens a vhost that is new. */
  create(): void {
    this.topology.addBuiltInExchanges();
    this.store.create();
    this.topology.ensureEventExchange();
    this.lifecycle.open();
  }

  /** Reads a stored vhost. Nothing expires and no client gets in before `start`. */
  async load(): Promise<void> {
    // Another node may have served the vhost meanwhile, so the record of losses would have a gap.
    this.tap.losses.clear();
    this.tap.losses.owners.clear();
    await this.store.load();
    await this.topology.recover();
    await this.store.start();
  }

  start(): void {
    this.topology.ensureEventExchange();
    this.lifecycle.open();
    this.topology.start();
  }

  /** A promise for each queue whose dead-letterings wait for their turn. */
  pendingDeaths(): Promise<unknown>[] {
    if (this.lifecycle.state === 'closed') return [];
    return [...this.queues.values()].flatMap((queue) => queue.whenCaughtUp() ?? []);
  }

  /** Frees the memory of a vhost that is closed. */
  unload(): void {
    for (const queue of this.queues.values()) queue.unload();
    this.tap.losses.clear();
  }

  /** Compacts at once whatever has been deleted, because the disk is nearly full. */
  reclaimSpace(): void {
    if (this.isOpen) this.store.reclaimSpace();
  }

  /**
   * Switching off keeps the recorded events. A test's observer is called by the trace, so with one the trace stays
   * attached.
   */
  setTracing(isOn: boolean): void {
    const { tap, clock, observer } = this;
    if (isOn || observer) tap.lastTrace ??= new Trace(clock, tap.losses.owners, observer);
    else tap.trace?.suspend();
    if (tap.lastTrace) tap.lastTrace.isRecording = isOn;
    tap.trace = isOn || observer ? tap.lastTrace : undefined;
    this.dispatcher.forgetRoutes();
  }

  /** Applies the current policies to the exchanges and queues that exist. */
  applyPolicies(): Promise<void> {
    return this.policyRollout.run();
  }

  ownerOf(queue: Queue): Caller | undefined {
    return this.topology.owners.get(queue);
  }

  exchange(name: string): Exchange {
    const exchange = this.topology.exchanges.get(name);
    if (!exchange) throw this.missing('exchange', name);
    return exchange;
  }

  exchangeForPublishing(name: string, access: Guard): Exchange {
    access.check('write', 'exchange', name);
    const exchange = this.exchange(name);
    if (exchange.definition.internal)
      throw accessRefused(`cannot publish to internal ${this.subject('exchange', name)}`);
    return exchange;
  }

  /** Returns undefined if there is no such queue, and throws if it is exclusive to someone else. */
  findQueue(name: string, caller: Caller): Queue | undefined {
    const queue = this.topology.queues.get(name);
    if (queue?.definition.exclusive && this.topology.owners.get(queue) !== caller) throw lockedError(queue);
    return queue;
  }

  queue(name: string, caller: Caller): Queue {
    const queue = this.findQueue(name, caller);
    if (!queue) throw this.missing('queue', name);
    return queue;
  }

  /** Finds a queue even if it is exclusive to someone. This is for the broker's operator. */
  anyQueue(name: string): Queue {
    const queue = this.queues.get(name);
    if (!queue) throw this.missing('queue', name);
    return queue;
  }

  /** Checks the right to read, for a get, a consume or a purge. */
  queueForReading(name: string, caller: Caller): Queue {
    caller.access.check('read', 'queue', name);
    return this.queue(name, caller);
  }

  findQueueForDeleting(name: string, caller: Caller): Queue | undefined {
    caller.access.check('configure', 'queue', name);
    return this.findQueue(name, caller);
  }

  /** Deletes the exclusive queues of a caller who has gone. */
  release(caller: Caller): void {
    for (const queue of caller.exclusiveQueues) this.topology.removeQueue(queue);
  }

  missing(kind: Kind, name: string): Error {
    return notFound(`no ${this.subject(kind, name)}`);
  }

  private onDrain(): void {
    // The queues stop first, so that clients who leave do not delete durable auto-delete queues.
    this.topology.stop();
    for (const client of this.clients) client.drain();
  }

  private onClose(reason: BrokerError): void {
    for (const client of this.clients) client.dismiss(reason);
    this.store.stop();
  }

  private subject(kind: Kind, name: string): string {
    return subjectOf(kind, name, this.name);
  }
}
