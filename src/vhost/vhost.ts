import { accessRefused, notFound, notImplemented, preconditionFailed, resourceLocked } from '../codec/errors.ts';
import { type FieldTable, TYPE_NAMES } from '../codec/field.ts';
import { routerFactory } from '../exchange/exchange-types.ts';
import { checkQueueDefinition, queueTypeOf } from '../queue/arguments.ts';
import type { Queue } from '../queue/queue.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Logger } from '../runtime/logger.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from '../store/definitions.ts';
import type { Journal } from '../store/journal.ts';
import type { VhostStore } from '../store/vhost-store.ts';
import type { DirectReplies } from './direct-replies.ts';
import type { Dispatcher } from './dispatcher.ts';
import { checkSameExchange, checkSameQueue } from './equivalence.ts';
import type { Exchange } from './exchange.ts';
import { checkNotDefaultExchange, checkNotReserved, generatedName, isReserved, type Kind, subjectOf } from './names.ts';
import { type Owner, Topology } from './topology.ts';

export interface DeleteConditions {
  readonly ifUnused: boolean;
  readonly ifEmpty: boolean;
}

/**
 * One namespace, and the rules for using it, which are the same through every door. An operation takes effect at
 * once. One that returns `true` concerns something durable, and is safe to report when the journal is next synced.
 */
export class VirtualHost {
  readonly dispatcher: Dispatcher;
  readonly replies: DirectReplies;
  readonly journal: Journal;
  private readonly topology: Topology;

  constructor(
    readonly name: string,
    private readonly store: VhostStore,
    readonly clock: Clock,
    logger: Logger,
  ) {
    this.topology = new Topology(name, store, clock, logger);
    this.dispatcher = this.topology.dispatcher;
    this.replies = this.topology.replies;
    this.journal = store.journal;
  }

  async open(): Promise<void> {
    await this.topology.recover();
    await this.store.start();
    this.topology.start();
  }

  /** Comes before its clients are closed: their leaving must not delete durable auto-delete queues. */
  freeze(): void {
    this.topology.stop();
  }

  close(): void {
    this.freeze();
    this.store.stop();
  }

  exchange(name: string): Exchange {
    const exchange = this.topology.exchanges.get(name);
    if (!exchange) throw this.missing('exchange', name);
    return exchange;
  }

  exchangeForPublishing(name: string): Exchange {
    const exchange = this.exchange(name);
    if (exchange.definition.internal)
      throw accessRefused(`cannot publish to internal ${this.subject('exchange', name)}`);
    return exchange;
  }

  declareExchange(definition: ExchangeDefinition): void {
    const { name } = definition;
    const subject = this.subject('exchange', name);
    routerFactory(definition.type);
    checkNotDefaultExchange(name);
    const existing = this.topology.exchanges.get(name);
    if (existing) {
      checkSameExchange(existing.definition, definition, subject);
    } else {
      checkNotReserved('exchange', name);
      checkNamesExchange(definition.arguments, 'alternate-exchange', subject);
      this.topology.createExchange(definition);
    }
  }

  deleteExchange(name: string, ifUnused: boolean): boolean {
    const subject = this.subject('exchange', name);
    checkNotDefaultExchange(name);
    if (isReserved(name)) throw accessRefused(`deletion of system ${subject} not allowed`);
    const exchange = this.topology.exchanges.get(name);
    // What is gone may have gone only a moment ago.
    if (!exchange) return true;
    if (ifUnused && this.topology.bindings.hasSource(exchange)) throw preconditionFailed(`${subject} in use`);
    this.topology.removeExchange(exchange);
    return true;
  }

  /** Nothing if there is no such queue; an error if it is another's. */
  findQueue(name: string, owner: Owner): Queue | undefined {
    const queue = this.topology.queues.get(name);
    if (queue?.definition.exclusive && this.topology.owners.get(queue) !== owner) throw locked(queue);
    return queue;
  }

  queue(name: string, owner: Owner): Queue {
    const queue = this.findQueue(name, owner);
    if (!queue) throw this.missing('queue', name);
    return queue;
  }

  /** An empty name asks for a generated one. */
  declareQueue(asked: QueueDefinition, owner: Owner): Queue {
    checkNotReserved('queue', asked.name);
    const name = asked.name || this.serverName(asked);
    const definition = { ...asked, name, durable: asked.durable && !asked.exclusive };
    const existing = this.findQueue(name, owner);
    if (existing) {
      if (existing.definition.exclusive !== definition.exclusive) throw locked(existing);
      checkSameQueue(existing, definition);
      return existing;
    }
    const subject = this.subject('queue', name);
    checkNamesExchange(definition.arguments, 'x-dead-letter-exchange', subject);
    checkQueueDefinition(definition, subject);
    return this.topology.createQueue(definition, owner);
  }

  /** For use within the queue's `whenUpToDate`. Returns how many messages were ready. */
  deleteQueue(queue: Queue, { ifUnused, ifEmpty }: DeleteConditions): number {
    const { subject, readyCount } = queue;
    if ((ifUnused || ifEmpty) && !queue.type.hasConditionalDelete) {
      const flag = ifUnused ? 'if-unused' : 'if-empty';
      throw notImplemented(
        `cannot delete ${subject}. queue.delete operations with ${flag} flag set are not supported by ${queue.type.name} queues`,
      );
    }
    if (ifEmpty && readyCount > 0) throw preconditionFailed(`${subject} not empty`);
    if (ifUnused && queue.consumerCount > 0) throw preconditionFailed(`${subject} in use`);
    this.topology.removeQueue(queue);
    return readyCount;
  }

  /** The owner has gone, and its exclusive queues go with it. */
  release(owner: Owner): void {
    for (const queue of owner.exclusiveQueues) this.topology.removeQueue(queue);
  }

  bind(binding: BindingDefinition, owner: Owner): boolean {
    checkNotOfDefaultExchange(binding);
    const source = this.exchange(binding.source);
    const target = this.topology.destinationOf(binding);
    if (!target) throw this.missing(binding.destinationKind, binding.destination);
    source.router.check?.(binding);
    this.checkMayRebind(binding, owner);
    this.topology.bindings.add(binding, source, target);
    return source.definition.durable && target.definition.durable;
  }

  unbind(binding: BindingDefinition, owner: Owner): boolean {
    checkNotOfDefaultExchange(binding);
    if (this.topology.bindings.has(binding)) this.checkMayRebind(binding, owner);
    const durable = this.topology.exchanges.get(binding.source)?.definition.durable ?? false;
    this.topology.unbind(binding);
    return durable;
  }

  missing(kind: Kind, name: string): Error {
    return notFound(`no ${this.subject(kind, name)}`);
  }

  private checkMayRebind({ destinationKind, destination }: BindingDefinition, owner: Owner): void {
    if (destinationKind === 'queue') this.findQueue(destination, owner);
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

function checkNamesExchange(given: FieldTable, key: string, subject: string): void {
  const type = given.get(key)?.type ?? 'S';
  if (type !== 'S') throw preconditionFailed(`invalid type '${TYPE_NAMES[type]}' for arg '${key}' in ${subject}`);
}

function checkNotOfDefaultExchange(binding: BindingDefinition): void {
  if (binding.destinationKind === 'exchange') checkNotDefaultExchange(binding.destination);
  checkNotDefaultExchange(binding.source);
}
