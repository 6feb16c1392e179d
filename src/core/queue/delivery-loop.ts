import Denque from 'denque';
import type { DeathReason } from '../../message/deaths.ts';
import type { Message } from '../../message/message.ts';
import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import type { Scheduler, Task } from '../../runtime/scheduler.ts';
import type { Entry, Tally } from '../../storage/queues/entry.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import type { Tap } from '../trace/tap.ts';
import type { Consumer, Consumers } from './consumers.ts';
import { Deadlines } from './deadlines.ts';
import { restoreEarlierDeliveries } from './earlier-deliveries.ts';
import { exceeds } from './length-limit.ts';
import type { QueueType } from './queue-types.ts';
import type { ReadyMessages } from './ready-messages.ts';
import { withReturns } from './returns.ts';
import type { QueueSettings } from './settings.ts';
import type { Settler } from './settler.ts';

/** A promise only if there is something to wait for. */
export type Pending = Promise<void> | undefined;

export type Recipient = Pick<Consumer, 'noAck' | 'isLink' | 'deliver'> & { readonly tag?: string };

export interface QueueParts {
  readonly name: string;
  readonly tap: Tap;
  readonly type: QueueType;
  readonly settings: QueueSettings;
  readonly log: QueueLog;
  readonly ready: ReadyMessages;
  readonly unacked: Tally;
  readonly consumers: Consumers;
  readonly settler: Settler;
  readonly clock: Clock;
}

/** In the scheduler's units. */
const DELIVERY_UNITS = 2;
const BYTES_PER_UNIT = 2048;

/** How many dead letters may arrive while an operation waits for the queue to be up to date. */
const MAX_ARRIVALS_WHILE_WAITING = 1000;

interface WaitingOperation {
  readonly needsHead: boolean;
  /** The loop's `deadLetterArrivals` when the operation began to wait. */
  readonly since: number;
  readonly run: () => void;
}

function promised(act: () => Pending, schedule: (run: () => void) => void): Promise<void> {
  return new Promise((resolve, reject) =>
    schedule(() => {
      try {
        resolve(act());
      } catch (error) {
        reject(error);
      }
    }),
  );
}

/**
 * Processes a queue's head: drops overflow, expires, runs waiting operations, and delivers. The loop never waits for
 * I/O. When a step needs data that is only on disk, it stops, and runs again once the log has loaded more. It
 * also stops when the turn is spent, or when its dead letters would add to a congested journal.
 */
export class DeliveryLoop implements Task {
  /** Whether no drop, expiry or dead-lettering is pending. */
  upToDate: boolean;
  deadLetterArrivals = 0;
  readonly deadlines = new Deadlines();
  private readonly waiting = new Denque<WaitingOperation>();
  private readonly headExpiry: DeadlineTimer;
  private running = false;
  private runAgain = false;
  private readonly scheduler: Scheduler;
  private stopped = false;

  constructor(
    private readonly parts: QueueParts,
    private readonly afterRun: () => void,
  ) {
    this.headExpiry = new DeadlineTimer(parts.clock, () => this.run());
    this.scheduler = parts.log.storage.scheduler;
    this.upToDate = !parts.log.hasEarlierDeliveries;
    parts.log.onLoaded = () => this.resume();
  }

  /** The vhost may have closed while the loop waited, and must then change nothing more. */
  resume(): void {
    if (!this.parts.log.storage.recordReader.isClosed) this.run();
  }

  /** Returns whether a dead-lettering that was asked for must wait. The loop then runs again when it may go on. */
  waitIfBusy(): boolean {
    const { journal } = this.parts.log.storage;
    if (!journal.overloaded || this.scheduler.isAtomic) return this.scheduler.deferIfSpent(this);
    journal.backpressure.awaitingEndOfOverload.add(this);
    return true;
  }

  run(): void {
    this.runAgain = true;
    if (this.running) return;
    this.running = true;
    try {
      while (this.runAgain) {
        this.runAgain = false;
        this.step();
      }
    } finally {
      this.running = false;
    }
    this.afterRun();
  }

  /**
   * Runs `act` once the queue is up to date, so that counts are exact, unless `runStarved` comes first. `needsHead` also
   * waits for the head to load.
   */
  whenUpToDate(act: () => Pending, needsHead: boolean): Pending {
    this.run();
    const isReady = !this.running && this.waiting.isEmpty() && this.upToDate;
    if (isReady && (!needsHead || this.ensureHeadLoaded())) return act();
    return promised(act, (run) => this.waiting.push({ needsHead, since: this.deadLetterArrivals, run }));
  }

  /** Runs the second half of a get ahead of the waiting operations, which must not overtake it. */
  resumeWhenUpToDate(act: () => Pending): Pending {
    this.run();
    if (!this.running && this.upToDate) return act();
    return promised(act, (run) => this.waiting.unshift({ needsHead: false, since: this.deadLetterArrivals, run }));
  }

  /** Delivers the head, which must be in memory. */
  serve(consumer: Consumer): void {
    const entry = this.parts.ready.shift();
    this.handOver(consumer, entry, entry.message as Message);
    this.parts.consumers.served(consumer);
  }

  handOver(recipient: Recipient, entry: Entry, stored: Message): void {
    const { settings, log, tap } = this.parts;
    tap.trace?.delivered(this.parts.name, entry, recipient.tag, recipient.noAck);
    const message = settings.countsDeliveries ? withReturns(stored, entry, settings) : stored;
    recipient.deliver(message, log.mayHaveBeenDelivered(entry), recipient.noAck ? undefined : entry);
    if (recipient.noAck) {
      log.settle(entry);
    } else {
      this.parts.unacked.add(entry);
      log.noteDelivery(entry, !recipient.isLink && entry.failures < settings.crashCountsBelow);
    }
  }

  /** Stops expiry. */
  stop(): void {
    this.stopped = true;
    this.headExpiry.cancel();
  }

  private step(): void {
    const { type, consumers, log, ready, settler } = this.parts;
    this.upToDate =
      (!log.hasEarlierDeliveries || restoreEarlierDeliveries(log, ready, settler)) && settler.processPending();
    if (!this.upToDate) return;
    if (!this.waiting.isEmpty() && this.runStarved()) return;
    if (type.deliversBeforeTrimming && consumers.mayHaveRoom && this.waiting.isEmpty()) this.deliver();
    if (this.trim() && this.expire() && this.runWaiting()) this.deliver();
  }

  /**
   * Queues that dead-letter to each other can stay behind for hours, and must still be open to a declare, a purge and a
   * deletion. A get waits on, since the head may have expired. Returns whether an operation ran.
   */
  private runStarved(): boolean {
    for (let index = 0; index < this.waiting.length; index++) {
      const { needsHead, since, run } = this.waiting.peekAt(index) as WaitingOperation;
      if (this.deadLetterArrivals - since <= MAX_ARRIVALS_WHILE_WAITING) return false;
      if (needsHead) continue;
      this.waiting.removeOne(index);
      run();
      this.runAgain = true;
      return true;
    }
    return false;
  }

  // `trim`, `expire` and `runWaiting` return false if the steps after them must not run yet.

  private trim(): boolean {
    const { ready, settings } = this.parts;
    while (settings.dropHeadAbove && exceeds(ready, settings.dropHeadAbove)) {
      if (!this.discardHead(ready.headOrLoad(), 'maxlen')) return false;
    }
    return true;
  }

  private expire(): boolean {
    const { ready, log, clock } = this.parts;
    while (!this.stopped && ready.checkHeadMayExpire()) {
      const head = ready.headOrLoad();
      if (head?.lost) {
        log.settle(ready.shift());
      } else if (head && head.expiresAtMs === undefined) {
        break;
      } else if (head && this.deadlines.of(head) > clock.nowMs()) {
        this.headExpiry.fireBy(this.deadlines.of(head));
        break;
      } else if (!this.discardHead(head, 'expired')) {
        return false;
      }
    }
    return true;
  }

  private runWaiting(): boolean {
    const operation = this.waiting.peekFront();
    if (!operation) return true;
    if (operation.needsHead && !this.ensureHeadLoaded()) return false;
    this.waiting.shift();
    operation.run();
    this.runAgain = true;
    return false;
  }

  private deliver(): void {
    const { consumers, ready } = this.parts;
    while (this.expire() && consumers.mayHaveRoom && ready.count > 0 && this.ensureHeadLoaded()) {
      const head = ready.headOrLoad() as Entry;
      const consumer = this.scheduler.deferIfSpent(this) || this.pauseIfUpdatesLag(head) ? undefined : consumers.next();
      if (!consumer) return;
      this.scheduler.spend(DELIVERY_UNITS + Math.floor(head.bodyBytes / BYTES_PER_UNIT));
      this.serve(consumer);
    }
  }

  private discardHead(head: Entry | undefined, reason: DeathReason): boolean {
    const { settler, ready } = this.parts;
    this.upToDate =
      head !== undefined && settler.processPending() && !this.pauseIfCongested() && !this.scheduler.deferIfSpent(this);
    if (!this.upToDate) return false;
    settler.discard(ready.shift(), reason);
    this.scheduler.spend(1);
    this.upToDate = settler.processPending();
    return this.upToDate;
  }

  /**
   * Each durable message that is delivered may add an update to the next batch, which must not grow without bound. A
   * queue that would meanwhile drop, refuse or expire messages does not pause.
   */
  private pauseIfUpdatesLag({ durable, expiresAtMs }: Entry): boolean {
    const { log, settings } = this.parts;
    const { backpressure } = log.storage.journal;
    if (!durable || !backpressure.congestedByUpdates || this.scheduler.isAtomic) return false;
    if (settings.dropHeadAbove || settings.refuseAbove || expiresAtMs !== undefined) return false;
    backpressure.awaitingRoomForUpdates.add(this);
    return true;
  }

  /** Dead-lettering a long backlog must not read messages faster than the journal writes them again. */
  private pauseIfCongested(): boolean {
    const { journal } = this.parts.log.storage;
    if (!this.parts.settings.deadLetterRoute || !journal.congested) return false;
    journal.onRoom(this);
    return true;
  }

  /** Returns whether the head's message is in memory, and starts reading it if not. True for an empty queue. */
  private ensureHeadLoaded(): boolean {
    const { ready, log } = this.parts;
    if (ready.count === 0) return true;
    const head = ready.headOrLoad();
    if (head && !head.message) log.restore(head);
    return head?.message !== undefined;
  }
}
