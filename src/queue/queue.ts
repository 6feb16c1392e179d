import { isDeepStrictEqual } from 'node:util';
import { accessRefused } from '../codec/errors.ts';
import type { Death } from '../message/deaths.ts';
import type { Message } from '../message/message.ts';
import type { Advisor } from '../runtime/advisor.ts';
import { Alarm, type Clock } from '../runtime/clock.ts';
import { Count, Counter } from '../runtime/counter.ts';
import type { QueueDefinition } from '../store/definitions.ts';
import { type Entry, Tally } from '../store/entry.ts';
import type { QueueLog } from '../store/queue-log.ts';
import type { Tap } from '../trace/trace.ts';
import { queueTypeOf } from './arguments.ts';
import { type Consumer, Consumers } from './consumers.ts';
import { browse, type Sighting, unackedEntries } from './contents.ts';
import { Disposal, type Verdict } from './disposal.ts';
import { exceeds, type Gate, type Publisher, type Size } from './length-limit.ts';
import { type AppliedPolicy, withPolicy } from './policy.ts';
import { type Pending, Pump, type Taker } from './pump.ts';
import type { QueueType } from './queue-types.ts';
import { ReadyMessages } from './ready-messages.ts';
import { type QueueSettings, settingsOf } from './settings.ts';
import { Outcome, type Sink } from './sink.ts';
import { StuckWatch } from './stuck-watch.ts';

/** What a queue needs from its vhost. */
export interface QueueHost {
  readonly clock: Clock;
  readonly tap: Tap;
  readonly advisor: Advisor | undefined;
  policyFor(queue: string, type: QueueType): AppliedPolicy;
  /** What a queue's counts add up to. */
  counterFor(type: QueueType): Counter | undefined;
  /** Only takes note: a queue in the middle of a step must not be published to. */
  noteDeath(death: Death): void;
  republishDead(): void;
  /** Keeps dead letters back until the steps are done. */
  asOneOperation<Result>(steps: () => Result): Result;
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
  /** Its parts share this, so a policy changes it in place. */
  readonly settings: QueueSettings;
  readonly counter: Counter;
  readonly unacked = new Tally();
  policy: AppliedPolicy;
  routedIn = 0;
  deleted = false;
  /** It is deleted, or its vhost is closing. */
  isStopped = false;

  private readonly ready: ReadyMessages;
  private readonly consumers: Consumers;
  private readonly disposal: Disposal;
  private readonly pump: Pump;
  private gate: Gate | undefined;
  private readonly idleExpiry: Alarm;
  private readonly stuckWatch: StuckWatch | undefined;

  /** `subject` names the queue in errors. */
  constructor(
    readonly definition: QueueDefinition,
    readonly subject: string,
    private readonly log: QueueLog,
    private readonly host: QueueHost,
  ) {
    const { clock, tap, advisor } = host;
    const type = queueTypeOf(definition.arguments, subject);
    this.policy = host.policyFor(definition.name, type);
    this.counter = new Counter(host.counterFor(type));
    const settings = settingsOf(withPolicy(definition.arguments, this.policy.definition, type), type);
    const ready = new ReadyMessages(log, type.order(log, settings.maxPriority));
    const consumers = new Consumers(settings.singleActiveConsumer, type);
    const disposal = new Disposal(definition.name, settings, log, ready, tap, (death) => {
      this.counter.add(Count[death.reason]);
      host.noteDeath(death);
    });
    this.name = definition.name;
    this.type = type;
    this.settings = settings;
    this.ready = ready;
    this.consumers = consumers;
    this.disposal = disposal;
    const { name, unacked } = this;
    this.pump = new Pump({ name, tap, type, settings, log, ready, unacked, consumers, disposal, clock }, () =>
      this.afterPumping(),
    );
    this.gate = settings.refuseAbove && type.gate(ready, settings.refuseAbove);
    this.idleExpiry = new Alarm(clock, () => host.removeQueue(this));
    this.stuckWatch = advisor && new StuckWatch(this, log, clock, advisor);
  }

  get readyCount(): number {
    return this.ready.count;
  }

  get readyBytes(): number {
    return this.ready.bytes;
  }

  /** What a restart would find. */
  get durable(): Size {
    const sum = (key: keyof Size): number => this.log.lanes.reduce((total, lane) => total + lane.durable[key], 0);
    return { count: sum('count'), bytes: sum('bytes') };
  }

  get subscribers(): ReadonlySet<Consumer> {
    return this.consumers.all;
  }

  /** Only a queue with a single active consumer has one. */
  get activeConsumer(): Consumer | undefined {
    return this.consumers.active;
  }

  get consumerCount(): number {
    return this.consumers.all.size;
  }

  get reportedConsumerCount(): number {
    const countsOnlyActive = this.settings.singleActiveConsumer && !this.type.reportsWaitingConsumers;
    return Math.min(this.consumerCount, countsOnlyActive ? 1 : Infinity);
  }

  /** Messages that are here already keep their deadlines, as in RabbitMQ, but a lower length limit holds at once. */
  applyPolicy(): void {
    const { settings, type } = this;
    const before = { ...settings };
    this.policy = this.host.policyFor(this.name, type);
    Object.assign(settings, settingsOf(withPolicy(this.definition.arguments, this.policy.definition, type), type));
    if (!isDeepStrictEqual(settings.refuseAbove, before.refuseAbove)) {
      this.gate = settings.refuseAbove && type.gate(this.ready, settings.refuseAbove);
    }
    if (settings.expiresMs !== before.expiresMs) this.noteUse();
    this.advance();
  }

  wouldRefuse(message: Message, publisher: Publisher | undefined): boolean {
    return this.gate?.refuses(message, publisher) ?? false;
  }

  publish(message: Message, nowMs: number, publisher: Publisher | undefined): Outcome {
    if (this.deleted) return Outcome.accepted;
    const { trace } = this.host.tap;
    if (this.wouldRefuse(message, publisher)) {
      trace?.refused(this.name, message);
      if (this.settings.deadLettersRefused) this.disposal.deadLetter(message, 'maxlen');
      return Outcome.refused;
    }
    this.counter.add(Count.publish);
    // What a commit has requeued into a full queue is dropped before the dead letters of that commit arrive.
    if (this.settings.dropHeadAbove && exceeds(this.ready, this.settings.dropHeadAbove)) this.advance();
    // A consumer with room right now gets the message before a TTL or a length limit of 0 can.
    const consumer = this.pump.upToDate && this.ready.count === 0 ? this.consumers.next() : undefined;
    if (consumer?.noAck) {
      trace?.routed(this.name, message, undefined);
      trace?.delivered(this.name, message, consumer.tag, true);
      this.ready.passThrough();
      consumer.deliver(message, false, undefined);
      return Outcome.accepted;
    }
    const durable = this.log.durable && (message.persistent || this.type.keepsTransientMessages);
    const seq = this.ready.append(message, durable, this.deadlineOf(message, nowMs));
    trace?.routed(this.name, message, seq);
    if (message.ttlMs !== undefined && !this.isStopped) this.stuckWatch?.expect(nowMs + message.ttlMs);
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
    if (this.definition.autoDelete && this.consumerCount === 0 && !this.isStopped) this.host.removeQueue(this);
  }

  /** The consumer may have room again. Call `advance` afterwards. */
  rejoin(consumer: Consumer): void {
    this.consumers.rejoin(consumer);
  }

  /** Ends a delivery. Call `advance` afterwards, once for any number of these. */
  settle(entry: Entry, verdict: Verdict): void {
    this.unacked.remove(entry);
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
    if (expiresMs !== undefined && this.consumerCount === 0 && !this.isStopped) this.idleExpiry.ringIn(expiresMs);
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
        else if (!this.deleted) this.disposal.apply(entry, 'abandon');
        this.advance();
      };
      if (!this.type.expiresBeforeCounting && !getter.noAck) return answer();
      // The count is from before any of those come back as dead letters.
      return this.host.asOneOperation(() => this.whenUpToDate(answer));
    }, true);
  }

  browse(skip: number): AsyncGenerator<Sighting> {
    return browse({ log: this.log, ready: this.ready }, skip);
  }

  /** Takes the head out of the line without delivering it. It must then be kept or given back. */
  async borrowHead(): Promise<{ entry: Entry; message: Message } | undefined> {
    let borrowed: { entry: Entry; message: Message } | undefined;
    await this.pump.whenUpToDate(() => {
      const entry = this.ready.count > 0 && !this.isStopped ? this.ready.shift() : undefined;
      borrowed = entry && { entry, message: entry.message as Message };
      return undefined;
    }, true);
    return borrowed;
  }

  keep(borrowed: Entry): void {
    this.log.settle(borrowed);
  }

  giveBack(borrowed: Entry[]): void {
    if (this.isStopped) return;
    this.ready.putInFront(borrowed);
    this.advance();
  }

  /** For use within `whenUpToDate`. Returns how many messages were ready. */
  purge(): number {
    const count = this.ready.count;
    const survivors = (): Entry[] => (this.deleted ? [] : unackedEntries({ log: this.log, ready: this.ready }));
    this.host.tap.trace?.purged(this.name, new Set(survivors().map(({ seq }) => seq)), this.deleted);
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

  /** As `delete`, for a vhost that is going: there is nowhere left for the dead letters that it owes. */
  destroy(): void {
    this.delete();
    this.log.destroy();
  }

  /** For a queue that has stopped, and whose changes are all stored. */
  forget(): void {
    this.log.forget();
  }

  /** The broker is closing: from here on the queue neither expires nor goes with its last consumer. */
  stop(): void {
    this.isStopped = true;
    this.pump.stop();
    this.stuckWatch?.stop();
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
