import Denque from 'denque';
import { accessRefused } from '../codec/errors.ts';
import { field } from '../codec/field.ts';
import type { Death, DeathReason } from '../message/deaths.ts';
import { type Message, withHeader } from '../message/message.ts';
import { Alarm, type Clock } from '../runtime/clock.ts';
import type { QueueDefinition } from '../store/definitions.ts';
import type { Entry } from '../store/entry.ts';
import type { QueueLog } from '../store/queue-log.ts';
import { queueTypeOf } from './arguments.ts';
import { type Consumer, Consumers } from './consumers.ts';
import { Disposal, type Verdict } from './disposal.ts';
import { exceeds, type Gate, type Publisher } from './length-limit.ts';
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

type Taker = Pick<Consumer, 'noAck' | 'deliver'>;

/** Asks for one message. */
export interface Getter extends Taker {
  /** It may give up while the head is read. */
  isWaiting(): boolean;
  onEmpty(): void;
}

/** A promise only if there is something to wait for. */
export type Pending = Promise<void> | undefined;

interface Inspection {
  readonly needsHead: boolean;
  readonly run: () => void;
}

/** The rules of a queue. It does no I/O: where a step needs what is only on disk, it stops, and is called again. */
export class Queue implements Sink {
  readonly name: string;
  readonly type: QueueType;
  readonly settings: QueueSettings;
  routedIn = 0;
  deleted = false;

  private readonly ready: ReadyMessages;
  private readonly consumers: Consumers;
  private readonly disposal: Disposal;
  private readonly gate: Gate | undefined;
  private readonly inspections = new Denque<Inspection>();
  private readonly headExpiry: Alarm;
  private readonly idleExpiry: Alarm;
  private advancing = false;
  private advanceAgain = false;
  private upToDate = true;
  private awaitingSync = false;
  private stopped = false;

  /** `subject` names the queue in errors. */
  constructor(
    readonly definition: QueueDefinition,
    readonly subject: string,
    readonly log: QueueLog,
    private readonly host: QueueHost,
  ) {
    this.name = definition.name;
    this.type = queueTypeOf(definition.arguments, subject);
    const settings = settingsOf(definition.arguments, this.type);
    this.settings = settings;
    this.ready = new ReadyMessages(log, this.type.order(log, settings.maxPriority));
    this.consumers = new Consumers(settings.singleActiveConsumer, this.type);
    this.disposal = new Disposal(this.name, settings, log, this.ready, (death) => host.noteDeath(death));
    this.gate = settings.refuseAbove && this.type.gate(this.ready, settings.refuseAbove);
    this.headExpiry = new Alarm(host.clock, () => this.advance());
    this.idleExpiry = new Alarm(host.clock, () => host.removeQueue(this));
    log.onLoaded = () => this.advance();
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
    const consumer = this.upToDate && this.ready.count === 0 ? this.consumers.next() : undefined;
    if (consumer?.noAck) {
      this.ready.passThrough();
      consumer.deliver(message, false, undefined);
      return Outcome.accepted;
    }
    const durable = this.log.durable && (message.persistent || this.type.keepsTransientMessages);
    this.ready.append(message, durable, this.deadlineOf(message, nowMs));
    if (consumer) this.serve(consumer);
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

  /** Starts `x-expires` afresh. */
  noteUse(): void {
    const { expiresMs } = this.settings;
    this.idleExpiry.cancel();
    if (expiresMs !== undefined && this.consumerCount === 0 && !this.stopped) this.idleExpiry.ringIn(expiresMs);
  }

  /** Runs `act` when no expiry or drop is owed, so that counts are true: at once, unless something must be read. */
  whenUpToDate(act: () => Pending, needsHead = false): Pending {
    this.advance();
    const isReady = !this.advancing && this.inspections.isEmpty() && this.upToDate;
    if (isReady && (!needsHead || this.headIsHere())) return act();
    return new Promise((resolve, reject) => {
      const run = (): void => {
        try {
          resolve(act());
        } catch (error) {
          reject(error);
        }
      };
      this.inspections.push({ needsHead, run });
    });
  }

  get(getter: Getter): Pending {
    this.noteUse();
    return this.whenUpToDate(() => {
      if (!getter.isWaiting()) return undefined;
      if (this.ready.count === 0) return void getter.onEmpty();
      const entry = this.ready.shift();
      const message = entry.message as Message;
      // The getter is told how many remain, which excludes those that expire now that this one is out of their way.
      return this.whenUpToDate(() => {
        if (getter.isWaiting()) this.handOver(getter, entry, message);
        else this.settle(entry, 'abandon');
        return undefined;
      });
    }, true);
  }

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
    this.ready.purge();
    this.log.condemn();
    this.advance();
  }

  /** The broker is closing: from here on the queue neither expires nor goes with its last consumer. */
  stop(): void {
    this.stopped = true;
    this.headExpiry.cancel();
    this.idleExpiry.cancel();
  }

  /** Does all that is due: drops, expires, answers those who wait, and delivers. */
  advance(): void {
    this.advanceAgain = true;
    if (this.advancing) return;
    this.advancing = true;
    try {
      while (this.advanceAgain) {
        this.advanceAgain = false;
        this.step();
      }
    } finally {
      this.advancing = false;
    }
    this.host.republishDead();
  }

  private step(): void {
    this.upToDate = this.disposal.payDebts();
    if (!this.upToDate) return;
    if (this.deleted) this.log.destroy();
    if (this.type.deliversBeforeTrimming && this.inspections.isEmpty()) this.deliver();
    if (this.trim() && this.expire() && this.inspect()) this.deliver();
    this.gate?.observe();
  }

  // Each of the next steps returns false if it had to stop for the store.

  private trim(): boolean {
    const limit = this.settings.dropHeadAbove;
    while (limit && exceeds(this.ready, limit)) {
      if (!this.discardHead(this.ready.peek(), 'maxlen')) return false;
    }
    return true;
  }

  private expire(): boolean {
    while (!this.stopped && this.ready.headNeedsWatching) {
      const head = this.ready.peek();
      if (head?.lost) {
        this.log.settle(this.ready.shift());
      } else if (head && (head.expiresAtMs === undefined || head.expiresAtMs > this.host.clock.nowMs())) {
        if (head.expiresAtMs !== undefined) this.headExpiry.ringBy(head.expiresAtMs);
        break;
      } else if (!this.discardHead(head, 'expired')) {
        return false;
      }
    }
    return true;
  }

  private discardHead(head: Entry | undefined, reason: DeathReason): boolean {
    this.upToDate = head !== undefined && !this.waitsForRoomInStore();
    if (!this.upToDate) return false;
    this.disposal.discard(this.ready.shift(), reason);
    this.upToDate = this.disposal.payDebts();
    return this.upToDate;
  }

  /** Dead-lettering a long backlog must not read it faster than it is written again. */
  private waitsForRoomInStore(): boolean {
    const { journal } = this.log.space;
    if (!this.settings.deadLetterRoute || !journal.congested) return false;
    if (!this.awaitingSync) {
      this.awaitingSync = true;
      journal.onRoom(() => {
        this.awaitingSync = false;
        this.advance();
      });
    }
    return true;
  }

  private inspect(): boolean {
    const inspection = this.inspections.peekFront();
    if (!inspection) return true;
    if (inspection.needsHead && !this.headIsHere()) return false;
    this.inspections.shift();
    inspection.run();
    this.advanceAgain = true;
    return false;
  }

  private deliver(): void {
    while (this.consumers.mayHaveRoom && this.expire() && this.ready.count > 0 && this.headIsHere()) {
      const consumer = this.consumers.next();
      if (!consumer) break;
      this.serve(consumer);
    }
    if (this.upToDate) this.expire();
  }

  /** If it is not, it is sent for. An empty queue has nothing to wait for. */
  private headIsHere(): boolean {
    if (this.ready.count === 0) return true;
    const head = this.ready.peek();
    if (head && !head.message) this.log.restore(head);
    return head?.message !== undefined;
  }

  private serve(consumer: Consumer): void {
    const entry = this.ready.shift();
    this.handOver(consumer, entry, entry.message as Message);
    this.consumers.served(consumer);
  }

  private handOver(taker: Taker, entry: Entry, stored: Message): void {
    const counted = this.settings.countsDeliveries && entry.returns > 0;
    const message = counted ? withHeader(stored, 'x-delivery-count', field.long(entry.returns)) : stored;
    taker.deliver(message, this.log.mayHaveBeenDelivered(entry), taker.noAck ? undefined : entry);
    if (taker.noAck) this.log.settle(entry);
  }

  private deadlineOf({ ttlMs }: Message, nowMs: number): number | undefined {
    const { messageTtlMs } = this.settings;
    if (ttlMs === undefined && messageTtlMs === undefined) return undefined;
    return nowMs + Math.min(ttlMs ?? Infinity, messageTtlMs ?? Infinity);
  }
}
