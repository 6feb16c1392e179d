import { accessRefused } from '../codec/errors.ts';
import type { Death } from '../message/deaths.ts';
import type { Message } from '../message/message.ts';
import { Alarm, type Clock } from '../runtime/clock.ts';
import type { QueueDefinition } from '../store/definitions.ts';
import type { Entry } from '../store/entry.ts';
import type { QueueLog } from '../store/queue-log.ts';
import { queueTypeOf } from './arguments.ts';
import { type Consumer, Consumers } from './consumers.ts';
import { Disposal, type Verdict } from './disposal.ts';
import type { Gate, Publisher } from './length-limit.ts';
import { type Pending, Pump, type Taker } from './pump.ts';
import type { QueueType } from './queue-types.ts';
import { ReadyMessages } from './ready-messages.ts';
import { type QueueSettings, settingsOf } from './settings.ts';
import { Outcome, type Sink } from './sink.ts';

/** What a queue needs from its vhost. */
export interface QueueHost {
  readonly clock: Clock;
  /** Only takes note: a queue in the middle of a step must not be published to. */
  noteDeath(death: Death): void;
  republishDead(): void;
  removeQueue(queue: Queue): void;
}

/** Asks for one message. */
export interface Getter extends Taker {
  /** It may give up while the head is read. */
  isWaiting(): boolean;
  onEmpty(): void;
}

/** A queue, as its vhost and its clients see it. */
export class Queue implements Sink {
  readonly name: string;
  readonly type: QueueType;
  readonly settings: QueueSettings;
  routedIn = 0;
  deleted = false;

  private readonly ready: ReadyMessages;
  private readonly consumers: Consumers;
  private readonly disposal: Disposal;
  private readonly pump: Pump;
  private readonly gate: Gate | undefined;
  private readonly idleExpiry: Alarm;
  private stopped = false;

  /** `subject` names the queue in errors. */
  constructor(
    readonly definition: QueueDefinition,
    readonly subject: string,
    private readonly log: QueueLog,
    private readonly host: QueueHost,
  ) {
    const { clock } = host;
    const type = queueTypeOf(definition.arguments, subject);
    const settings = settingsOf(definition.arguments, type);
    const ready = new ReadyMessages(log, type.order(log, settings.maxPriority));
    const consumers = new Consumers(settings.singleActiveConsumer, type);
    const disposal = new Disposal(definition.name, settings, log, ready, (death) => host.noteDeath(death));
    this.name = definition.name;
    this.type = type;
    this.settings = settings;
    this.ready = ready;
    this.consumers = consumers;
    this.disposal = disposal;
    this.pump = new Pump({ type, settings, log, ready, consumers, disposal, clock }, () => this.afterPumping());
    this.gate = settings.refuseAbove && type.gate(ready, settings.refuseAbove);
    this.idleExpiry = new Alarm(clock, () => host.removeQueue(this));
  }

  get readyCount(): number {
    return this.ready.count;
  }

  get consumerCount(): number {
    return this.consumers.all.size;
  }

  get reportedConsumerCount(): number {
    const countsOnlyActive = this.settings.singleActiveConsumer && !this.type.reportsWaitingConsumers;
    return Math.min(this.consumerCount, countsOnlyActive ? 1 : Infinity);
  }

  publish(message: Message, nowMs: number, publisher: Publisher | undefined): Outcome {
    if (this.deleted) return Outcome.accepted;
    if (this.gate?.refuses(message, publisher)) {
      if (this.settings.deadLettersRefused) this.disposal.deadLetter(message, 'maxlen');
      return Outcome.refused;
    }
    // A consumer with room right now gets the message before a TTL or a length limit of 0 can.
    const consumer = this.pump.upToDate && this.ready.count === 0 ? this.consumers.next() : undefined;
    if (consumer?.noAck) {
      this.ready.passThrough();
      consumer.deliver(message, false, undefined);
      return Outcome.accepted;
    }
    const durable = this.log.durable && (message.persistent || this.type.keepsTransientMessages);
    this.ready.append(message, durable, this.deadlineOf(message, nowMs));
    if (consumer) this.pump.serve(consumer);
    else this.advance();
    return durable ? Outcome.storing : Outcome.accepted;
  }

  /** Throws if the consumer may not join. */
  checkConsumer({ exclusive }: Pick<Consumer, 'exclusive'>): void {
    if (!this.type.hasExclusiveConsumers) return;
    const [first] = this.consumers.all;
    const clashes = exclusive ? first !== undefined || this.settings.singleActiveConsumer : first?.exclusive;
    if (clashes) throw accessRefused(`${this.subject} in exclusive use`);
  }

  addConsumer(consumer: Consumer): void {
    this.consumers.add(consumer);
    this.noteUse();
    this.advance();
  }

  /** Call `advance` afterwards. */
  removeConsumer(consumer: Consumer): void {
    this.consumers.remove(consumer);
    this.noteUse();
    if (this.definition.autoDelete && this.consumerCount === 0 && !this.stopped) this.host.removeQueue(this);
  }

  /** The consumer may have room again. Call `advance` afterwards. */
  rejoin(consumer: Consumer): void {
    this.consumers.rejoin(consumer);
  }

  /** Ends a delivery. Call `advance` afterwards, once for any number of these. */
  settle(entry: Entry, verdict: Verdict): void {
    if (!this.deleted) this.disposal.apply(entry, verdict);
  }

  /** Does all that is due: drops, expires, and delivers. */
  advance(): void {
    this.pump.run();
  }

  /** 0, unless the queue has `x-max-priority`. */
  priorityOf(entry: Entry): number {
    return Math.min(entry.level, this.settings.maxPriority);
  }

  /** Starts `x-expires` afresh. */
  noteUse(): void {
    const { expiresMs } = this.settings;
    this.idleExpiry.cancel();
    if (expiresMs !== undefined && this.consumerCount === 0 && !this.stopped) this.idleExpiry.ringIn(expiresMs);
  }

  /** Runs `act` when no expiry or drop is owed, so that counts are true: at once, unless something must be read. */
  whenUpToDate(act: () => Pending): Pending {
    return this.pump.whenUpToDate(act, false);
  }

  get(getter: Getter): Pending {
    this.noteUse();
    return this.pump.whenUpToDate(() => {
      if (!getter.isWaiting()) return undefined;
      if (this.ready.count === 0) return void getter.onEmpty();
      const entry = this.ready.shift();
      const message = entry.message as Message;
      const answer = (): undefined => {
        if (getter.isWaiting()) this.pump.handOver(getter, entry, message);
        else this.settle(entry, 'abandon');
        this.advance();
      };
      return this.type.expiresBeforeCounting ? this.whenUpToDate(answer) : answer();
    }, true);
  }

  /** For use within `whenUpToDate`. Returns how many messages were ready. */
  purge(): number {
    const count = this.ready.count;
    this.ready.purge();
    this.advance();
    return count;
  }

  delete(): void {
    this.deleted = true;
    this.stop();
    for (const consumer of [...this.consumers.all]) {
      this.consumers.remove(consumer);
      consumer.onQueueDeleted();
    }
    this.log.condemn();
    this.purge();
  }

  /** The broker is closing: from here on the queue neither expires nor goes with its last consumer. */
  stop(): void {
    this.stopped = true;
    this.pump.stop();
    this.idleExpiry.cancel();
  }

  private afterPumping(): void {
    // A deleted queue keeps its log until the dead letters that it owes have been read.
    if (this.deleted && this.pump.upToDate) this.log.destroy();
    this.gate?.observe();
    this.host.republishDead();
  }

  private deadlineOf({ ttlMs }: Message, nowMs: number): number | undefined {
    const { messageTtlMs } = this.settings;
    if (ttlMs === undefined && messageTtlMs === undefined) return undefined;
    return nowMs + Math.min(ttlMs ?? Infinity, messageTtlMs ?? Infinity);
  }
}
