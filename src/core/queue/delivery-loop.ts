import Denque from 'denque';
import type { DeathReason } from '../../message/deaths.ts';
import { field } from '../../message/field.ts';
import { type Message, withHeader } from '../../message/message.ts';
import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import type { Entry, Tally } from '../../storage/queues/entry.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import type { Tap } from '../trace/trace.ts';
import type { Consumer, Consumers } from './consumers.ts';
import { Deadlines } from './deadlines.ts';
import type { Disposal } from './disposal.ts';
import { exceeds } from './length-limit.ts';
import type { QueueType } from './queue-types.ts';
import type { ReadyMessages } from './ready-messages.ts';
import type { QueueSettings } from './settings.ts';

/** A promise only if there is something to wait for. */
export type Pending = Promise<void> | undefined;

export type Taker = Pick<Consumer, 'noAck' | 'deliver'> & { readonly tag?: string };

export interface QueueParts {
  readonly name: string;
  readonly tap: Tap;
  readonly type: QueueType;
  readonly settings: QueueSettings;
  readonly log: QueueLog;
  readonly ready: ReadyMessages;
  readonly unacked: Tally;
  readonly consumers: Consumers;
  readonly disposal: Disposal;
  readonly clock: Clock;
}

interface Inspection {
  readonly needsHead: boolean;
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
 * Moves a queue's head along: drops, expires, answers those who wait, and delivers. It does no I/O. Where a step
 * needs what is only on disk it stops, and runs again when the log has more in memory.
 */
export class DeliveryLoop {
  /** Whether no drop, expiry or dead-lettering is owed. */
  upToDate = true;
  readonly deadlines = new Deadlines();
  private readonly inspections = new Denque<Inspection>();
  private readonly headExpiry: DeadlineTimer;
  private running = false;
  private runAgain = false;
  private awaitingRoom = false;
  private stopped = false;

  constructor(
    private readonly parts: QueueParts,
    private readonly afterRun: () => void,
  ) {
    this.headExpiry = new DeadlineTimer(parts.clock, () => this.run());
    parts.log.onLoaded = () => this.run();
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

  /** Runs `act` when nothing is owed, so that counts are true; with `needsHead`, when the head is in memory too. */
  whenUpToDate(act: () => Pending, needsHead: boolean): Pending {
    this.run();
    const isReady = !this.running && this.inspections.isEmpty() && this.upToDate;
    if (isReady && (!needsHead || this.headIsHere())) return act();
    return promised(act, (run) => this.inspections.push({ needsHead, run }));
  }

  /** For the second half of a get. It has had its turn, so those who wait behind it must not overtake it. */
  resumeWhenUpToDate(act: () => Pending): Pending {
    this.run();
    if (!this.running && this.upToDate) return act();
    return promised(act, (run) => this.inspections.unshift({ needsHead: false, run }));
  }

  /** Gives the head, which must be in memory, to the consumer whose turn it is. */
  serve(consumer: Consumer): void {
    const entry = this.parts.ready.shift();
    this.handOver(consumer, entry, entry.message as Message);
    this.parts.consumers.served(consumer);
  }

  handOver(taker: Taker, entry: Entry, stored: Message): void {
    const { settings, log, tap } = this.parts;
    tap.trace?.delivered(this.parts.name, entry, taker.tag, taker.noAck);
    const counted = settings.countsDeliveries && entry.returns > 0;
    const message = counted ? withHeader(stored, 'x-delivery-count', field.long(entry.returns)) : stored;
    taker.deliver(message, log.mayHaveBeenDelivered(entry), taker.noAck ? undefined : entry);
    if (taker.noAck) log.settle(entry);
    else this.parts.unacked.add(entry);
  }

  /** From here on nothing expires. */
  stop(): void {
    this.stopped = true;
    this.headExpiry.cancel();
  }

  private step(): void {
    this.upToDate = this.parts.disposal.payDebts();
    if (!this.upToDate) return;
    const { type, consumers } = this.parts;
    if (type.deliversBeforeTrimming && consumers.mayHaveRoom && this.inspections.isEmpty()) this.deliver();
    if (this.trim() && this.expire() && this.inspect()) this.deliver();
  }

  // Each of the next steps returns false if those after it must not run yet.

  private trim(): boolean {
    const { ready, settings } = this.parts;
    while (settings.dropHeadAbove && exceeds(ready, settings.dropHeadAbove)) {
      if (!this.discardHead(ready.peek(), 'maxlen')) return false;
    }
    return true;
  }

  private expire(): boolean {
    const { ready, log, clock } = this.parts;
    while (!this.stopped && ready.headNeedsWatching) {
      const head = ready.peek();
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

  private inspect(): boolean {
    const inspection = this.inspections.peekFront();
    if (!inspection) return true;
    if (inspection.needsHead && !this.headIsHere()) return false;
    this.inspections.shift();
    inspection.run();
    this.runAgain = true;
    return false;
  }

  private deliver(): void {
    const { consumers, ready } = this.parts;
    while (this.expire() && consumers.mayHaveRoom && ready.count > 0 && this.headIsHere()) {
      const consumer = consumers.next();
      if (!consumer) return;
      this.serve(consumer);
    }
  }

  private discardHead(head: Entry | undefined, reason: DeathReason): boolean {
    const { disposal, ready } = this.parts;
    this.upToDate = head !== undefined && disposal.payDebts() && !this.waitsForRoomInStore();
    if (!this.upToDate) return false;
    disposal.discard(ready.shift(), reason);
    this.upToDate = disposal.payDebts();
    return this.upToDate;
  }

  /** Dead-lettering a long backlog must not read it faster than it is written again. */
  private waitsForRoomInStore(): boolean {
    const { journal } = this.parts.log.space;
    if (!this.parts.settings.deadLetterRoute || !journal.congested) return false;
    if (!this.awaitingRoom) {
      this.awaitingRoom = true;
      journal.onRoom(() => {
        this.awaitingRoom = false;
        this.run();
      });
    }
    return true;
  }

  /** If it is not, it is sent for. An empty queue has nothing to wait for. */
  private headIsHere(): boolean {
    const { ready, log } = this.parts;
    if (ready.count === 0) return true;
    const head = ready.peek();
    if (head && !head.message) log.restore(head);
    return head?.message !== undefined;
  }
}
