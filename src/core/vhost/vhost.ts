import type { Guard } from '../../auth/rights.ts';
import { type Kind, subjectOf } from '../../auth/rights.ts';
import { accessRefused, type BrokerError, notFound, preconditionFailed, resourceLocked } from '../../message/errors.ts';
import type { Advisor } from '../../runtime/advisor.ts';
import type { Clock } from '../../runtime/clock.ts';
import { Count, type Counter } from '../../runtime/counter.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from '../../storage/catalog/definitions.ts';
import type { Journal } from '../../storage/journal/journal.ts';
import type { VhostStore } from '../../storage/vhost-store.ts';
import { routerFactory } from '../exchange/exchange-types.ts';
import { checkQueueDefinition, queueTypeOf } from '../queue/arguments.ts';
import type { DeleteConditions, Queue } from '../queue/queue.ts';
import { type Tap, Trace } from '../trace/trace.ts';
import type { Bindings } from './bindings.ts';
import type { Caller, VhostClient } from './caller.ts';
import { isReached, PLAIN_PROFILE, type VhostConfig, type VhostContext, type VhostProfile } from './context.ts';
import {
  adviseOnQueue,
  adviseOnTopicBinding,
  checkForwarding,
  checkNotOfDefaultExchange,
  exchangeNamedIn,
  withDefaultType,
} from './declarations.ts';
import type { DirectReplies } from './direct-replies.ts';
import type { Dispatcher } from './dispatcher.ts';
import { checkSameExchange, checkSameQueue } from './equivalence.ts';
import type { Exchange } from './exchange.ts';
import { Lifecycle } from './lifecycle.ts';
import { checkNotDefaultExchange, checkNotReserved, generatedName, isReserved } from './names.ts';
import { Policies } from './policies.ts';
import { PolicyRollout } from './policy-rollout.ts';
import { Topology } from './topology.ts';

/**
 * One namespace, and the rules for using it, which are the same through every door. An operation takes effect at
 * once. One that returns `true` concerns something durable, and is safe to report when the journal is next synced.
 */
export class VirtualHost {
  readonly lifecycle: Lifecycle;
  readonly clients = new Set<VhostClient>();
  readonly exchanges: ReadonlyMap<string, Exchange>;
  readonly queues: ReadonlyMap<string, Queue>;
  readonly bindings: Pick<Bindings, 'list'>;
  readonly policies: Policies;
  readonly policyRollout: PolicyRollout;
  readonly dispatcher: Dispatcher;
  readonly replies: DirectReplies;
  readonly counter: Counter;
  readonly journal: Journal;
  readonly clock: Clock;
  readonly tap: Tap;
  readonly advisor: Advisor | undefined;
  private readonly topology: Topology;
  private readonly config: VhostConfig;

  constructor(
    readonly name: string,
    private readonly store: VhostStore,
    private readonly context: VhostContext,
    predecessor?: VirtualHost,
  ) {
    this.config = predecessor?.config ?? {
      profile: PLAIN_PROFILE,
      policies: new Policies(),
      tap: { trace: undefined },
    };
    const topology = new Topology(name, store, context, this.config);
    this.topology = topology;
    this.exchanges = topology.exchanges;
    this.queues = topology.queues;
    this.bindings = topology.bindings;
    this.policies = this.config.policies;
    this.policyRollout = new PolicyRollout(this, context.turnClock);
    this.dispatcher = topology.dispatcher;
    this.replies = topology.replies;
    this.counter = topology.counter;
    this.journal = store.journal;
    this.clock = context.clock;
    this.tap = topology.tap;
    this.advisor = context.advisor;
    const steps = { onDrain: () => this.onDrain(), onClose: (reason: BrokerError) => this.onClose(reason) };
    this.lifecycle = new Lifecycle(store.journal, steps, store.ownsJournal);
    if (!predecessor) this.setTracing(context.tracing ?? false);
  }

  /** False until it has been read from the store, once it begins to stop, and on a node that does not own it. */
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
    this.lifecycle.open();
  }

  /** Reads a stored vhost. Nothing expires and no client gets in before `start`. */
  async load(): Promise<void> {
    await this.store.load();
    await this.topology.recover();
    await this.store.start();
  }

  start(): void {
    this.lifecycle.open();
    this.topology.start();
  }

  /** Frees the memory of a vhost that is closed. */
  forget(): void {
    for (const queue of this.queues.values()) queue.forget();
  }

  /** Switched off, the trace is forgotten. */
  setTracing(isOn: boolean): void {
    const { onArrival } = this.context;
    this.tap.trace = isOn
      ? (this.tap.trace ?? new Trace(this.clock, onArrival?.bind(undefined, this.name)))
      : undefined;
    for (const [{ name }, { access }] of this.topology.owners) this.tap.trace?.noteExclusive(name, access);
  }

  /** Brings what exists into line with the policies. */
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

  declareExchange(definition: ExchangeDefinition, { access }: Caller): void {
    const { name } = definition;
    const subject = this.subject('exchange', name);
    routerFactory(definition.type);
    checkNotDefaultExchange(name);
    access.check('configure', 'exchange', name);
    const existing = this.topology.exchanges.get(name);
    if (existing) {
      checkSameExchange(existing.definition, definition, subject);
    } else {
      checkNotReserved('exchange', name);
      checkForwarding(access, 'exchange', name, exchangeNamedIn(definition.arguments, 'alternate-exchange', subject));
      this.topology.createExchange(definition);
    }
  }

  deleteExchange(name: string, ifUnused: boolean, { access }: Caller): boolean {
    const subject = this.subject('exchange', name);
    checkNotDefaultExchange(name);
    if (isReserved(name)) throw accessRefused(`deletion of system ${subject} not allowed`);
    access.check('configure', 'exchange', name);
    const exchange = this.topology.exchanges.get(name);
    // What is gone may have gone only a moment ago.
    if (!exchange) return true;
    if (ifUnused && this.topology.bindings.hasSource(exchange)) throw preconditionFailed(`${subject} in use`);
    this.topology.removeExchange(exchange);
    return true;
  }

  /** Nothing if there is no such queue; an error if it is another's. */
  findQueue(name: string, caller: Caller): Queue | undefined {
    const queue = this.topology.queues.get(name);
    if (queue?.definition.exclusive && this.topology.owners.get(queue) !== caller) throw locked(queue);
    return queue;
  }

  queue(name: string, caller: Caller): Queue {
    const queue = this.findQueue(name, caller);
    if (!queue) throw this.missing('queue', name);
    return queue;
  }

  /** Whoever it may be exclusive to. For the broker's operator. */
  anyQueue(name: string): Queue {
    const queue = this.queues.get(name);
    if (!queue) throw this.missing('queue', name);
    return queue;
  }

  /** For a get, a consume or a purge. */
  queueForReading(name: string, caller: Caller): Queue {
    caller.access.check('read', 'queue', name);
    return this.queue(name, caller);
  }

  findQueueForDeleting(name: string, caller: Caller): Queue | undefined {
    caller.access.check('configure', 'queue', name);
    return this.findQueue(name, caller);
  }

  /** An empty name asks for a generated one. */
  declareQueue(asked: QueueDefinition, caller: Caller): Queue {
    checkNotReserved('queue', asked.name);
    const typed = withDefaultType(asked, this.defaultQueueType);
    const name = asked.name || this.serverName(typed);
    const definition = { ...typed, name, durable: asked.durable && !asked.exclusive };
    caller.access.check('configure', 'queue', name);
    this.counter.add(Count.queue_declared);
    if (this.advisor) adviseOnQueue(this.advisor, definition);
    const existing = this.findQueue(name, caller);
    if (existing) {
      if (existing.definition.exclusive !== definition.exclusive) throw locked(existing);
      checkSameQueue(existing, definition);
      return existing;
    }
    const subject = this.subject('queue', name);
    const limit = this.profile.limits['max-queues'];
    if (isReached(limit, this.queues.size)) {
      throw preconditionFailed(
        `cannot declare queue '${name}': queue limit in vhost '${this.name}' (${limit}) is reached`,
      );
    }
    checkForwarding(
      caller.access,
      'queue',
      name,
      exchangeNamedIn(definition.arguments, 'x-dead-letter-exchange', subject),
    );
    checkQueueDefinition(definition, subject);
    if (definition.exclusive) this.tap.trace?.noteExclusive(name, caller.access);
    return this.topology.createQueue(definition, caller);
  }

  /** For use within the queue's `whenUpToDate`. Returns how many messages were ready. */
  deleteQueue(queue: Queue, conditions: DeleteConditions): number {
    const readyCount = queue.checkDeletion(conditions);
    this.topology.removeQueue(queue);
    return readyCount;
  }

  /** The caller has gone, and its exclusive queues go with it. */
  release(caller: Caller): void {
    for (const queue of caller.exclusiveQueues) this.topology.removeQueue(queue);
  }

  bind(binding: BindingDefinition, caller: Caller): boolean {
    this.checkMayBind(binding, caller);
    const source = this.exchange(binding.source);
    const target = this.topology.destinationOf(binding);
    if (!target) throw this.missing(binding.destinationKind, binding.destination);
    source.router.check?.(binding);
    if (this.advisor && source.definition.type === 'topic') adviseOnTopicBinding(this.advisor, binding);
    this.checkMayRebind(binding, caller);
    this.topology.bindings.add(binding, source, target);
    return source.definition.durable && target.definition.durable;
  }

  unbind(binding: BindingDefinition, caller: Caller): boolean {
    this.checkMayBind(binding, caller);
    if (this.topology.bindings.has(binding)) this.checkMayRebind(binding, caller);
    const durable = this.topology.exchanges.get(binding.source)?.definition.durable ?? false;
    this.topology.unbind(binding);
    return durable;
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

  private checkMayBind(binding: BindingDefinition, { access }: Caller): void {
    const { source, destinationKind, destination } = binding;
    access.check('write', destinationKind, destination);
    checkNotOfDefaultExchange(binding);
    access.check('read', 'exchange', source);
    if (this.exchanges.get(source)?.definition.type === 'topic') access.checkTopic('read', source, binding.routingKey);
  }

  private checkMayRebind({ destinationKind, destination }: BindingDefinition, caller: Caller): void {
    if (destinationKind === 'queue') this.findQueue(destination, caller);
  }

  private subject(kind: Kind, name: string): string {
    return subjectOf(kind, name, this.name);
  }

  private serverName(definition: QueueDefinition): string {
    const type = queueTypeOf(definition.arguments, this.subject('queue', ''));
    if (type.mayBeTemporary) return generatedName('amq.gen-');
    throw preconditionFailed(`Cannot declare a server-named queue for type ${type.label}`);
  }
}

function locked(queue: Queue): Error {
  return resourceLocked(
    `cannot obtain exclusive access to locked ${queue.subject}. It could be originally declared on another connection or the exclusive property value does not match that of the original declaration.`,
  );
}
