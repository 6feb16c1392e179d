import { type Kind, subjectOf } from '../../auth/rights.ts';
import { Undecided } from '../../auth/undecided.ts';
import { accessRefused, preconditionFailed } from '../../message/errors.ts';
import { field, integerOf } from '../../message/field.ts';
import { Count } from '../../runtime/counter.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from '../../storage/catalog/definitions.ts';
import { checkExchangeType } from '../exchange/exchange-types.ts';
import { checkQueueType } from '../queue/arguments.ts';
import type { DeleteConditions, Queue } from '../queue/queue.ts';
import { WorkQueue } from '../queue/work-queue.ts';
import type { Caller } from './caller.ts';
import type { VhostProfile } from './context.ts';
import {
  adviseOnQueue,
  adviseOnTopicBinding,
  type BrokerLimits,
  checkBrokerExchangeLimit,
  checkBrokerQueueLimit,
  checkExchangeTypeEnabled,
  checkNewExchange,
  checkNewQueue,
  checkNotOfDefaultExchange,
  checkQueueLimit,
  checkQueueTypeEnabled,
  checkRoomFor,
  checkTopicBinding,
  lockedError,
  MAX_IN_VHOST,
  withDefaultType,
} from './declarations.ts';
import { checkSameExchange, checkSameQueue, checkSameQueueRelaxed, isQuorumAskedAsClassic } from './equivalence.ts';
import type { Exchange } from './exchange.ts';
import { checkNotDefaultExchange, checkNotReserved, generatedName, isReserved } from './names.ts';
import type { Topology } from './topology.ts';

interface Vhost {
  readonly name: string;
  readonly profile: VhostProfile;
  readonly defaultQueueType: string;
  exchange(name: string): Exchange;
  findQueue(name: string, caller: Caller): Queue | undefined;
  missing(kind: Kind, name: string): Error;
}

/**
 * Who may declare, bind and delete what in a vhost. An operation takes effect at once. One that returns `true` has
 * changed something durable, and is safe to report once the journal is next synced.
 */
export class TopologyRules {
  /**
   * By channel. A declare that is repeated after a login back end's answer must keep the generated name that was
   * checked.
   */
  private readonly unusedNames = new WeakMap<object, string>();

  constructor(
    private readonly vhost: Vhost,
    private readonly topology: Topology,
    private readonly limits: BrokerLimits,
  ) {}

  declareExchange(definition: ExchangeDefinition, { access }: Caller): void {
    const { name } = definition;
    const subject = subjectOf('exchange', name, this.vhost.name);
    checkExchangeType(definition, this.topology.version);
    checkNotDefaultExchange(name);
    access.check('configure', 'exchange', name);
    const existing = this.topology.exchanges.get(name);
    if (existing) {
      checkSameExchange(existing.definition, definition, subject);
    } else {
      checkRoomFor('exchanges', this.topology.exchanges.size, this.vhost.name);
      checkNewExchange(definition, this.vhost.name, access);
      checkExchangeTypeEnabled(definition, this.limits.declareSettings);
      checkBrokerExchangeLimit(name, this.vhost.name, this.limits);
      this.topology.createExchange(definition);
    }
  }

  checkMayDeleteExchange(name: string, { access }: Caller): void {
    checkNotDefaultExchange(name);
    if (isReserved(name))
      throw accessRefused(`deletion of system ${subjectOf('exchange', name, this.vhost.name)} not allowed`);
    access.check('configure', 'exchange', name);
  }

  deleteExchange(name: string, ifUnused: boolean, caller: Caller): boolean {
    const subject = subjectOf('exchange', name, this.vhost.name);
    this.checkMayDeleteExchange(name, caller);
    const exchange = this.topology.exchanges.get(name);
    // The reply waits even if there is no such exchange, because its deletion may not be stored yet.
    if (!exchange) return true;
    if (ifUnused && this.topology.bindings.hasSource(exchange)) throw preconditionFailed(`${subject} in use`);
    this.topology.removeExchange(exchange);
    return true;
  }

  /** An empty name asks for a generated one. `channel` keeps apart a caller's declares that wait side by side. */
  declareQueue(asked: QueueDefinition, caller: Caller, channel: object = caller): Queue {
    checkNotReserved('queue', asked.name);
    const typed = withDefaultType(asked, this.vhost.defaultQueueType);
    const name = asked.name || this.serverName(typed, channel);
    const definition = { ...typed, name, durable: asked.durable && !asked.exclusive };
    caller.access.check('configure', 'queue', name);
    if (this.topology.advisor) adviseOnQueue(this.topology.advisor, definition, this.topology.version);
    // As on RabbitMQ, a refused declare counts too.
    this.topology.counter.add(Count.queue_declared);
    try {
      const queue = this.findOrCreateQueue(definition, caller);
      if (asked.name === '') this.unusedNames.delete(channel);
      return queue;
    } catch (error) {
      // A declare that waits for a login back end is repeated, and counts then.
      if (error instanceof Undecided) this.topology.counter.add(Count.queue_declared, -1);
      throw error;
    }
  }

  private findOrCreateQueue(definition: QueueDefinition, caller: Caller): Queue {
    const { name } = definition;
    const existing = this.vhost.findQueue(name, caller);
    if (existing) {
      this.checkRedeclare(existing, definition);
      return existing;
    }
    checkQueueLimit(name, this.vhost.name, this.vhost.profile, this.topology.queues.size);
    checkBrokerQueueLimit(name, this.limits);
    checkRoomFor('queues', this.topology.queues.size, this.vhost.name);
    checkNewQueue(definition, this.vhost.name, caller.access, this.topology.version);
    checkQueueTypeEnabled(definition, this.vhost.name, this.topology.version, this.limits.declareSettings);
    return this.topology.createQueue(definition, caller);
  }

  /** The name that the channel's next queue without a name will get. */
  nextName(channel: object, prefix: string): string {
    const name = this.unusedNames.get(channel) ?? generatedName(prefix);
    this.unusedNames.set(channel, name);
    return name;
  }

  /**
   * Sets or removes `x-expires`, for a queue that lasts as long as an MQTT session. It is the one argument that can
   * change.
   */
  setQueueExpiry(queue: Queue, expiresMs: number | undefined): boolean {
    const given = new Map(queue.definition.arguments);
    if (!(queue instanceof WorkQueue) || integerOf(given.get('x-expires')) === expiresMs) return false;
    if (expiresMs === undefined) given.delete('x-expires');
    else given.set('x-expires', field.long(expiresMs));
    this.topology.changeArguments(queue, given);
    return queue.definition.durable;
  }

  /** For use within the queue's `whenUpToDate`. Returns how many messages were ready. */
  deleteQueue(queue: Queue, conditions: DeleteConditions): number {
    const readyCount = queue.checkDeletion(conditions);
    this.topology.removeQueue(queue);
    return readyCount;
  }

  bind(binding: BindingDefinition, caller: Caller): boolean {
    this.checkMayBind(binding, caller);
    const source = this.vhost.exchange(binding.source);
    const target = this.topology.destinationOf(binding);
    if (!target) throw this.vhost.missing(binding.destinationKind, binding.destination);
    source.router.check?.(binding);
    if (source.definition.type === 'topic') {
      if (this.topology.advisor) adviseOnTopicBinding(this.topology.advisor, binding);
      checkTopicBinding(binding, this.topology.version);
    }
    this.checkMayRebind(binding, caller);
    const { bindings } = this.topology;
    if (bindings.size >= MAX_IN_VHOST.bindings && !bindings.has(binding))
      checkRoomFor('bindings', bindings.size, this.vhost.name);
    bindings.add(binding, source, target);
    return source.definition.durable && target.definition.durable;
  }

  unbind(binding: BindingDefinition, caller: Caller): boolean {
    this.checkMayUnbind(binding, caller);
    const durable = this.topology.exchanges.get(binding.source)?.definition.durable ?? false;
    this.topology.unbind(binding);
    return durable;
  }

  checkMayUnbind(binding: BindingDefinition, caller: Caller): void {
    this.checkMayBind(binding, caller);
    if (this.topology.bindings.has(binding)) this.checkMayRebind(binding, caller);
  }

  private checkRedeclare(existing: Queue, definition: QueueDefinition): void {
    if (this.limits.declareSettings.relaxesQuorumRedeclare && isQuorumAskedAsClassic(existing, definition)) {
      checkSameQueueRelaxed(existing, definition);
      return;
    }
    if (existing.definition.exclusive !== definition.exclusive) throw lockedError(existing);
    checkSameQueue(existing, definition, this.topology.version);
  }

  private checkMayBind(binding: BindingDefinition, { access }: Caller): void {
    const { source, destinationKind, destination } = binding;
    access.check('write', destinationKind, destination);
    checkNotOfDefaultExchange(binding);
    access.check('read', 'exchange', source);
    if (this.topology.exchanges.get(source)?.definition.type === 'topic')
      access.checkTopic('read', source, binding.routingKey);
  }

  private checkMayRebind({ destinationKind, destination }: BindingDefinition, caller: Caller): void {
    if (destinationKind === 'queue') this.vhost.findQueue(destination, caller);
  }

  private serverName(definition: QueueDefinition, channel: object): string {
    const type = checkQueueType(definition.arguments, subjectOf('queue', '', this.vhost.name), this.topology.version);
    if (!type.mayBeTemporary) throw preconditionFailed(`Cannot declare a server-named queue for type ${type.label}`);
    return this.nextName(channel, 'amq.gen-');
  }
}
