import { isDeepStrictEqual } from 'node:util';
import type { Death } from '../../message/deaths.ts';
import type { Message } from '../../message/message.ts';
import { Count } from '../../runtime/counter.ts';
import type { QueueDefinition } from '../../storage/catalog/definitions.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import { browse, unackedEntries } from './browse.ts';
import { type Consumer, Consumers } from './consumers.ts';
import { DeadLetterRetries } from './dead-letter-retries.ts';
import { DEATH_COUNTS } from './death-counts.ts';
import { DeliveryLoop, type Pending } from './delivery-loop.ts';
import { IdleExpiry } from './idle-expiry.ts';
import { Inspector } from './inspector.ts';
import { exceeds, type LengthLimiter, type Publisher, type Size, sumOfSizes } from './length-limit.ts';
import { type ConsumerRequest, type DeleteConditions, type GetRequest, Queue, type QueueHost } from './queue.ts';
import { ReadyMessages } from './ready-messages.ts';
import { checkMayConsume, checkMayDelete, checkMayGet } from './refusals.ts';
import type { AnnotationLog } from './returns.ts';
import { type BrowsedMessage, Scanner } from './scan.ts';
import type { QueueSettings } from './settings.ts';
import { Settler } from './settler.ts';
import { Outcome } from './sink.ts';
import { StuckExpiryDetector } from './stuck-expiry-detector.ts';
import type { Verdict } from './verdict.ts';
import { WaitTime } from './wait-time.ts';

/** A classic or a quorum queue: each message goes to one consumer, and is then gone. */
export class WorkQueue extends Queue {
  readonly inspector: Inspector;
  readonly waitTime: WaitTime;
  readonly consumers: Consumers;
  limiter: LengthLimiter | undefined;
  private readonly ready: ReadyMessages;
  private readonly settler: Settler;
  private readonly deliveryLoop: DeliveryLoop;
  private deadLetterRetries: DeadLetterRetries | undefined;
  private readonly idleExpiry: IdleExpiry;
  private readonly stuckDetector: StuckExpiryDetector | undefined;
  private scanner: Scanner | undefined;

  constructor(
    definition: QueueDefinition,
    subject: string,
    private readonly log: QueueLog,
    host: QueueHost,
  ) {
    super(definition, subject, host);
    const { clock, tap, advisor } = host;
    const { name, type, settings, unacked } = this;
    log.setRules(type);
    const ready = new ReadyMessages(log, type.order(log, settings.maxPriority));
    const consumers = new Consumers(settings.singleActiveConsumer, type);
    const settler = new Settler(definition.name, settings, log, ready, tap, {
      clock,
      counter: this.counter,
      onDeath: (death) => this.onDeath(death),
      onRetriesDue: () => this.afterFewerDelayed(),
      waitIfBusy: () => this.deliveryLoop.waitIfBusy(),
    });
    this.inspector = new Inspector(this, log, ready);
    this.waitTime = new WaitTime(clock);
    this.ready = ready;
    this.consumers = consumers;
    this.settler = settler;
    this.deliveryLoop = new DeliveryLoop(
      { name, tap, type, settings, log, ready, unacked, consumers, settler, clock },
      () => this.afterLoopRun(),
    );
    if (log.deadLetters) this.ensureDeadLetterRetries();
    this.limiter = this.newLimiter();
    this.idleExpiry = new IdleExpiry({ clock, log, ready, settings }, this.deliveryLoop, () => host.removeQueue(this));
    this.stuckDetector = advisor && new StuckExpiryDetector(this, log, clock, advisor);
  }

  get readyCount(): number {
    return this.ready.count;
  }

  get readyBytes(): number {
    return this.ready.bytes;
  }

  get durable(): Size {
    const sum = (key: keyof Size): number =>
      this.log.allLogs.reduce((total, priorityLog) => total + priorityLog.durable[key], 0);
    return { count: sum('count'), bytes: sum('bytes') };
  }

  override get deadLetters(): Size {
    return this.deadLetterRetries?.size ?? super.deadLetters;
  }

  override get delayedCount(): number {
    return this.settler.delayed?.count ?? 0;
  }

  override get annotationLog(): AnnotationLog | undefined {
    return this.type.tracksDeliveries ? this.log : undefined;
  }

  override get isHeadRequeued(): boolean {
    return this.ready.isHeadDetached;
  }

  ensureStoredId(): number {
    return this.log.ensureId();
  }

  ensureScanner(): Scanner {
    const { log, ready, unacked } = this;
    this.scanner ??= new Scanner({ log, ready, unacked }, (entry) => this.removeDelayed(entry));
    return this.scanner;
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

  /** As in RabbitMQ, queued messages keep their deadlines, but a lower length limit applies at once. */
  protected onNewSettings(before: QueueSettings): void {
    const { settings } = this;
    if (!isDeepStrictEqual(settings.refuseAbove, before.refuseAbove)) this.limiter = this.newLimiter();
    if (!isDeepStrictEqual(settings, before)) this.deadLetterRetries?.retryAll();
    if (settings.expiresMs !== before.expiresMs) this.noteUse();
  }

  override hasRoomFor(added: Size): boolean {
    const limit = this.settings.dropHeadAbove ?? this.settings.refuseAbove;
    const { count, bytes } = this.limitedSize;
    return !limit || !exceeds({ count: count + added.count, bytes: bytes + added.bytes }, limit);
  }

  publish(message: Message, nowMs: number, publisher: Publisher | undefined, copies: number): Outcome {
    if (this.deleted) return this.dropAfterDeletion(message);
    const { trace } = this.host.tap;
    if (this.limiter && !this.limiter.tryAdmit(message, publisher)) {
      if (this.settings.deadLettersRefused) this.settler.deadLetterRefused(message, publisher !== undefined);
      return Outcome.refused;
    }
    this.counter.add(Count.publish);
    // Messages that a commit requeued into a full queue are dropped before that commit's dead letters arrive.
    if (this.settings.dropHeadAbove && exceeds(this.ready, this.settings.dropHeadAbove)) this.advance();
    // A consumer that has room gets the message before a TTL or length limit of 0 can drop it.
    const consumer = this.deliveryLoop.upToDate && this.ready.count === 0 ? this.consumers.next() : undefined;
    if (consumer?.noAck && !message.failures) {
      trace?.routed(this.name, message, undefined);
      trace?.delivered(this.name, message, consumer.tag, true);
      this.ready.passThrough();
      consumer.deliver(message, false, undefined);
      return Outcome.accepted;
    }
    const durable = this.log.durable && (message.persistent || this.type.keepsTransientMessages);
    const expiresAtMs = this.deadlineOf(message, nowMs);
    const seq = this.ready.append(message, durable, expiresAtMs, copies);
    if (message.hasDied) this.deliveryLoop.deadLetterArrivals++;
    if (expiresAtMs !== undefined) this.deliveryLoop.deadlines.noteArrival(seq, nowMs);
    trace?.routed(this.name, message, seq);
    if (message.ttlMs !== undefined && !this.isStopped) this.stuckDetector?.checkAt(nowMs + message.ttlMs);
    // The message is not at the head yet if transient messages of an earlier run must be cleared first.
    if (consumer && this.ready.headOrLoad()) this.deliveryLoop.serve(consumer);
    else this.advance();
    return durable ? Outcome.storing : Outcome.accepted;
  }

  availableTo(consumer: Consumer): number {
    return this.consumers.mayBeServed(consumer) ? this.ready.count : 0;
  }

  checkConsumer(request: ConsumerRequest): void {
    checkMayConsume(this, request);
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

  unblock(consumer: Consumer): void {
    this.consumers.unblock(consumer);
  }

  settle(entry: Entry, verdict: Verdict): void {
    this.unacked.remove(entry);
    if (!this.deleted) this.settler.apply(entry, verdict);
    else if (verdict !== 'ack') this.dropAfterDeletion(entry.message);
  }

  override whenCaughtUp(): Promise<boolean> | undefined {
    return this.settler.whenCaughtUp();
  }

  advance(): void {
    this.deliveryLoop.run();
  }

  noteUse(): void {
    const { expiresMs } = this.settings;
    this.idleExpiry.cancel();
    if (expiresMs !== undefined && this.consumerCount === 0 && !this.isStopped) this.idleExpiry.fireIn(expiresMs);
  }

  whenUpToDate(act: () => Pending): Pending {
    return this.deliveryLoop.whenUpToDate(act, false);
  }

  get(request: GetRequest): Pending {
    checkMayGet(this);
    this.noteUse();
    return this.deliveryLoop.whenUpToDate(() => {
      if (!request.isWaiting()) return undefined;
      if (this.ready.count === 0) return void request.onEmpty();
      const entry = this.ready.shift();
      const message = entry.message as Message;
      const answer = (): undefined => {
        if (request.isWaiting()) this.deliveryLoop.handOver(request, entry, message);
        else if (!this.deleted) this.settler.apply(entry, 'abandon');
        this.advance();
      };
      if (!this.type.expiresBeforeCounting && !request.noAck) return answer();
      // The count must be taken before any expired message returns as a dead letter.
      return this.host.asOneOperation(() => this.deliveryLoop.resumeWhenUpToDate(answer));
    }, true);
  }

  browse(skip: number): AsyncGenerator<BrowsedMessage> {
    return browse({ log: this.log, ready: this.ready }, this.ensureScanner(), skip);
  }

  /** As in RabbitMQ, dead letters that wait for a retry stay. */
  purge(): number {
    const count = this.ready.count + this.delayedCount;
    for (const entry of this.settler.delayed?.takeAll() ?? []) this.log.settle(entry);
    if (!this.deleted)
      this.host.tap.purged(this.name, count, () => unackedEntries({ log: this.log, ready: this.ready }));
    this.ready.purge();
    this.afterFewerDelayed();
    return count;
  }

  clear(): void {
    this.deadLetterRetries?.dropAll();
    this.purge();
  }

  checkDeletion(conditions: DeleteConditions): number {
    checkMayDelete(this, conditions);
    return this.readyCount + this.delayedCount;
  }

  delete(): void {
    this.deleted = true;
    this.stop();
    for (const consumer of [...this.consumers.all]) {
      this.consumers.remove(consumer);
      consumer.onQueueDeleted();
    }
    for (const entry of this.scanner?.takeWithheld() ?? []) this.settle(entry, 'abandon');
    this.log.deleteAtRestart();
    this.clear();
  }

  unload(): void {
    this.log.unload();
  }

  stop(): void {
    this.isStopped = true;
    this.deliveryLoop.stop();
    if (!this.deleted) this.settler.stop();
    this.deadLetterRetries?.stop();
    this.stuckDetector?.stop();
    this.idleExpiry.cancel();
  }

  private onDeath(death: Death): void {
    const isKept = this.settings.retriesDeadLetters && !this.deleted;
    this.counter.add(Count[DEATH_COUNTS[isKept ? 'at_least_once' : 'at_most_once'][death.reason]]);
    if (isKept) this.ensureDeadLetterRetries().add(death);
    else this.host.noteDeath(death);
  }

  private ensureDeadLetterRetries(): DeadLetterRetries {
    this.deadLetterRetries ??= new DeadLetterRetries(this.settings, this.log, this.host, this.counter, () =>
      this.limiter?.observe(),
    );
    if (this.isStopped) this.deadLetterRetries.stop();
    return this.deadLetterRetries;
  }

  private removeDelayed(entry: Entry): boolean {
    if (!this.settler.delayed?.remove(entry)) return false;
    this.unblockHeldBack();
    return true;
  }

  private afterFewerDelayed(): void {
    this.unblockHeldBack();
    this.advance();
  }

  /** Delayed messages count against their consumers' share of memory, so with fewer of them one may go on. */
  private unblockHeldBack(): void {
    if (this.settler.delayed && this.log.storage.budget.entries.waiting.size > 0)
      for (const consumer of this.consumers.all) this.consumers.unblock(consumer);
  }

  /** As in RabbitMQ, waiting dead letters count towards the length limit. */
  private get limitedSize(): Size {
    return sumOfSizes(this.ready, () => this.deadLetterRetries?.size);
  }

  private newLimiter(): LengthLimiter | undefined {
    const { refuseAbove } = this.settings;
    return refuseAbove && this.type.limiter(this.limitedSize, refuseAbove);
  }

  private afterLoopRun(): void {
    this.waitTime.note(!this.consumers.hasSpareRoom && this.ready.count > 0);
    // A deleted queue keeps its log until its pending dead letters have been read.
    if (this.deleted && this.deliveryLoop.upToDate) this.log.destroy();
    this.deadLetterRetries?.onAdvanced();
    this.limiter?.observe();
    this.noteAdvance();
    this.host.republishDead();
  }

  private deadlineOf({ ttlMs }: Message, nowMs: number): number | undefined {
    const { messageTtlMs } = this.settings;
    if (ttlMs === undefined && messageTtlMs === undefined) return undefined;
    return nowMs + Math.min(ttlMs ?? Infinity, messageTtlMs ?? Infinity);
  }
}
