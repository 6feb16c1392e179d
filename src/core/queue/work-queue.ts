import { isDeepStrictEqual } from 'node:util';
import { accessRefused, notImplemented, preconditionFailed, resourceLocked } from '../../message/errors.ts';
import { bodySize, type Message } from '../../message/message.ts';
import { DeadlineTimer } from '../../runtime/clock.ts';
import { Count } from '../../runtime/counter.ts';
import { Sequence } from '../../runtime/one-at-a-time.ts';
import type { QueueDefinition } from '../../storage/catalog/definitions.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import { type BrowsedMessage, browse, unackedEntries } from './browse.ts';
import { type Consumer, Consumers } from './consumers.ts';
import { DeliveryLoop, type Pending } from './delivery-loop.ts';
import { Disposal, type Verdict } from './disposal.ts';
import { exceeds, type Gate, type Publisher, type Size } from './length-limit.ts';
import { type ConsumerRequest, type DeleteConditions, type Getter, Queue, type QueueHost } from './queue.ts';
import { ReadyMessages } from './ready-messages.ts';
import { Scan, type ScanStep } from './scan.ts';
import type { QueueSettings } from './settings.ts';
import { Outcome } from './sink.ts';
import { StuckWatch } from './stuck-watch.ts';

/** A classic or a quorum queue: each message goes to one consumer, and is then gone. */
export class WorkQueue extends Queue {
  private readonly ready: ReadyMessages;
  private readonly consumers: Consumers;
  private readonly disposal: Disposal;
  private readonly pump: DeliveryLoop;
  private gate: Gate | undefined;
  private readonly idleExpiry: DeadlineTimer;
  private readonly stuckWatch: StuckWatch | undefined;
  private scans: Sequence | undefined;
  private wakeScan: (() => void) | undefined;

  constructor(
    definition: QueueDefinition,
    subject: string,
    private readonly log: QueueLog,
    host: QueueHost,
  ) {
    super(definition, subject, host);
    const { clock, tap, advisor } = host;
    const { name, type, settings, unacked } = this;
    const ready = new ReadyMessages(log, type.order(log, settings.maxPriority));
    const consumers = new Consumers(settings.singleActiveConsumer, type);
    const disposal = new Disposal(definition.name, settings, log, ready, tap, (death) => {
      this.counter.add(Count[death.reason]);
      host.noteDeath(death);
    });
    this.ready = ready;
    this.consumers = consumers;
    this.disposal = disposal;
    this.pump = new DeliveryLoop({ name, tap, type, settings, log, ready, unacked, consumers, disposal, clock }, () =>
      this.afterPumping(),
    );
    this.gate = settings.refuseAbove && type.gate(ready, settings.refuseAbove);
    this.idleExpiry = new DeadlineTimer(clock, () => host.removeQueue(this));
    this.stuckWatch = advisor && new StuckWatch(this, log, clock, advisor);
  }

  get readyCount(): number {
    return this.ready.count;
  }

  get readyBytes(): number {
    return this.ready.bytes;
  }

  get durable(): Size {
    const sum = (key: keyof Size): number => this.log.lanes.reduce((total, lane) => total + lane.durable[key], 0);
    return { count: sum('count'), bytes: sum('bytes') };
  }

  get subscribers(): ReadonlySet<Consumer> {
    return this.consumers.all;
  }

  get activeConsumer(): Consumer | undefined {
    return this.consumers.active;
  }

  get reportedConsumerCount(): number {
    const countsOnlyActive = this.settings.singleActiveConsumer && !this.type.reportsWaitingConsumers;
    return Math.min(this.consumerCount, countsOnlyActive ? 1 : Infinity);
  }

  /** Messages that are here already keep their deadlines, as in RabbitMQ, but a lower length limit holds at once. */
  protected onNewSettings(before: QueueSettings): void {
    const { settings, type } = this;
    if (!isDeepStrictEqual(settings.refuseAbove, before.refuseAbove)) {
      this.gate = settings.refuseAbove && type.gate(this.ready, settings.refuseAbove);
    }
    if (settings.expiresMs !== before.expiresMs) this.noteUse();
  }

  /** Whether the message fits within the length limits, so that it would neither be refused nor push another out. */
  hasRoomFor(message: Message): boolean {
    const limit = this.settings.dropHeadAbove ?? this.settings.refuseAbove;
    return !limit || !exceeds({ count: this.ready.count + 1, bytes: this.ready.bytes + bodySize(message) }, limit);
  }

  publish(message: Message, nowMs: number, publisher: Publisher | undefined): Outcome {
    if (this.deleted) return Outcome.accepted;
    const { trace } = this.host.tap;
    if (this.gate?.refuses(message, publisher)) {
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
    const expiresAtMs = this.deadlineOf(message, nowMs);
    const seq = this.ready.append(message, durable, expiresAtMs);
    if (expiresAtMs !== undefined) this.pump.deadlines.noteArrival(seq, nowMs);
    trace?.routed(this.name, message, seq);
    if (message.ttlMs !== undefined && !this.isStopped) this.stuckWatch?.expect(nowMs + message.ttlMs);
    // It is not at the head yet if the lane still has transient messages of an earlier run to clear away.
    if (consumer && this.ready.peek()) this.pump.serve(consumer);
    else this.advance();
    return durable ? Outcome.storing : Outcome.accepted;
  }

  checkConsumer({ exclusive }: ConsumerRequest): void {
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

  removeConsumer(consumer: Consumer): void {
    this.consumers.remove(consumer);
    this.noteUse();
    if (this.definition.autoDelete && this.consumerCount === 0 && !this.isStopped) this.host.removeQueue(this);
  }

  rejoin(consumer: Consumer): void {
    this.consumers.rejoin(consumer);
  }

  settle(entry: Entry, verdict: Verdict): void {
    this.unacked.remove(entry);
    if (!this.deleted) this.disposal.apply(entry, verdict);
  }

  advance(): void {
    this.pump.run();
  }

  noteUse(): void {
    const { expiresMs } = this.settings;
    this.idleExpiry.cancel();
    if (expiresMs !== undefined && this.consumerCount === 0 && !this.isStopped) this.idleExpiry.fireIn(expiresMs);
  }

  whenUpToDate(act: () => Pending): Pending {
    return this.pump.whenUpToDate(act, false);
  }

  get(getter: Getter): Pending {
    if (this.settings.singleActiveConsumer && !this.type.allowsGetBesideSingleActive) {
      throw resourceLocked(
        `cannot obtain access to locked ${this.subject}. basic.get operations are not supported by ${this.type.name} queues with single active consumer`,
      );
    }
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
      return this.host.asOneOperation(() => this.pump.resumeWhenUpToDate(answer));
    }, true);
  }

  browse(skip: number): AsyncGenerator<BrowsedMessage> {
    return browse({ log: this.log, ready: this.ready }, skip);
  }

  /** Runs `work` with the steps of a new scan, once earlier scans have ended. */
  scan<Result>(onlySeq: number | undefined, work: (next: () => ScanStep) => Promise<Result>): Promise<Result> {
    this.scans ??= new Sequence();
    return this.scans.run(() => {
      const scan = new Scan({ log: this.log, ready: this.ready, clock: this.host.clock }, onlySeq);
      // Drops and expiries that wait for the disk come first, or the scan would save what is already condemned.
      return work(() => (this.pump.upToDate ? scan.next() : 'loading'));
    });
  }

  /** For the scan that is running: resolves when the queue has advanced or stopped. */
  nextAdvance(): Promise<void> {
    return new Promise((resolve) => {
      this.wakeScan = resolve;
    });
  }

  /** Removes for good the entry that a scan has just given. Call `advance` afterwards. */
  remove(entry: Entry): void {
    this.ready.remove(entry);
    this.log.settle(entry);
  }

  purge(): number {
    const count = this.ready.count;
    const survivors = (): Entry[] => (this.deleted ? [] : unackedEntries({ log: this.log, ready: this.ready }));
    this.host.tap.trace?.purged(this.name, new Set(survivors().map(({ seq }) => seq)), this.deleted);
    this.ready.purge();
    this.advance();
    return count;
  }

  checkDeletion({ ifUnused, ifEmpty }: DeleteConditions): number {
    const { subject, readyCount } = this;
    if ((ifUnused || ifEmpty) && !this.type.hasConditionalDelete) {
      const flag = ifUnused ? 'if-unused' : 'if-empty';
      throw notImplemented(
        `cannot delete ${subject}. queue.delete operations with ${flag} flag set are not supported by ${this.type.name} queues`,
      );
    }
    if (ifEmpty && readyCount > 0) throw preconditionFailed(`${subject} not empty`);
    if (ifUnused && this.consumerCount > 0) throw preconditionFailed(`${subject} in use`);
    return readyCount;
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

  forget(): void {
    this.log.forget();
  }

  stop(): void {
    this.isStopped = true;
    this.pump.stop();
    this.stuckWatch?.stop();
    this.idleExpiry.cancel();
    this.resumeScan();
  }

  private resumeScan(): void {
    this.wakeScan?.();
    this.wakeScan = undefined;
  }

  private afterPumping(): void {
    this.resumeScan();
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
