import type { Death, DeathReason } from '../../message/deaths.ts';
import type { Message } from '../../message/message.ts';
import { DeadlineTimer } from '../../runtime/clock.ts';
import { Count, type Counter } from '../../runtime/counter.ts';
import type { Task } from '../../runtime/scheduler.ts';
import { type Entry, Tally } from '../../storage/queues/entry.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import type { Size } from './length-limit.ts';
import type { QueueHost } from './queue.ts';
import type { QueueSettings } from './settings.ts';

/** As in RabbitMQ, this many dead letters are tried at a time, so a few that are stuck do not hold up the rest. */
const MAX_TRYING = 32;
const FIRST_RETRY_MS = 1000;
/** RabbitMQ always waits this long. */
const LAST_RETRY_MS = 180_000;

/**
 * At-least-once dead-lettering. A dead letter that reaches no queue, or that a target refuses, stays stored in its own
 * queue and is tried again. Which targets have it already is kept only in memory, so a restart can send it to them twice.
 */
export class DeadLetterRetries implements Task {
  /** The entries that have left the log of dead letters, each with the queues that have accepted it. */
  private readonly trying = new Map<Entry, Set<string>>();
  private readonly tryingTally = new Tally();
  private readonly due = new Set<Entry>();
  /** The queues that accepted a dead letter at its first try, by sequence number, while its entry is still in the log. */
  private readonly firstTries = new Map<number, Set<string>>();
  private readonly timer: DeadlineTimer;
  private retryMs = FIRST_RETRY_MS;
  private awaitsRead = false;
  private hasWarned = false;
  private stopped = false;

  /** `onShrunk` is called when dead letters have left. */
  constructor(
    private readonly settings: QueueSettings,
    private readonly log: QueueLog,
    private readonly host: QueueHost,
    private readonly counter: Counter,
    private readonly onShrunk: () => void,
  ) {
    this.timer = new DeadlineTimer(host.clock, () => this.retryAll());
    this.awaitsRead = this.size.count > 0;
  }

  get size(): Size {
    const { count = 0, bytes = 0 } = this.log.deadLetters?.ready ?? {};
    return { count: count + this.tryingTally.count, bytes: bytes + this.tryingTally.bytes };
  }

  /** Takes a message that has just died. If its first try fails, it is stored in the batch that removes its entry. */
  add(death: Death): void {
    if (this.size.count >= MAX_TRYING) {
      this.log.appendDeadLetter(death);
      return;
    }
    const acceptedBy = new Set<string>();
    const onEnd = (isDelivered: boolean): void => {
      if (isDelivered) this.counter.add(Count.dead_letter_confirmed);
      if (isDelivered || this.log.isDestroyed) return;
      const seq = this.log.appendDeadLetter(death);
      if (acceptedBy.size > 0) this.firstTries.set(seq, acceptedBy);
      this.noteFailure();
    };
    this.host.noteDeath(death, { publisher: this, acceptedBy, onEnd });
  }

  /** Call it whenever the queue has advanced, since a read may have ended. */
  onAdvanced(): void {
    if (!this.awaitsRead) return;
    this.awaitsRead = false;
    this.resume();
  }

  retryAll(): void {
    for (const entry of this.trying.keys()) this.due.add(entry);
    this.log.storage.scheduler.defer(this);
  }

  resume(): void {
    const { log, settings } = this;
    const { journal, scheduler } = log.storage;
    const route = settings.deadLetterRoute;
    if (this.stopped) return;
    if (!route || !settings.retriesDeadLetters) {
      this.host.tap.retriesEnded(log.name, this.size.count);
      this.dropAll();
      return;
    }
    this.takeFromLog();
    for (const entry of this.due) {
      if (scheduler.deferIfSpent(this)) return;
      if (journal.congested) {
        journal.onRoom(this);
        return;
      }
      if (!entry.message && !entry.lost) {
        this.awaitsRead = true;
        log.restore(entry);
        return;
      }
      this.due.delete(entry);
      if (entry.lost) this.remove(entry);
      else
        this.attempt(entry, {
          message: entry.message as Message,
          queue: log.name,
          reason: entry.deathReason as DeathReason,
          route,
          failures: entry.failures,
        });
    }
  }

  /** For a queue that is deleted or cleared or, as in RabbitMQ, no longer asks for retries. */
  dropAll(): void {
    for (const entry of this.trying.keys()) this.remove(entry);
    this.log.deadLetters?.purge();
    this.firstTries.clear();
    this.due.clear();
    this.timer.cancel();
    this.retryMs = FIRST_RETRY_MS;
    this.onShrunk();
  }

  stop(): void {
    this.stopped = true;
    this.timer.cancel();
  }

  private takeFromLog(): void {
    const { deadLetters } = this.log;
    while (deadLetters && deadLetters.ready.count > 0 && this.trying.size < MAX_TRYING) {
      this.awaitsRead = !deadLetters.headOrLoad();
      if (this.awaitsRead) return;
      const entry = deadLetters.shift();
      this.trying.set(entry, this.firstTries.get(entry.seq) ?? new Set());
      this.firstTries.delete(entry.seq);
      this.tryingTally.add(entry);
      this.due.add(entry);
    }
  }

  private attempt(entry: Entry, death: Death): void {
    const onEnd = (isDelivered: boolean): void => {
      if (!isDelivered) {
        this.noteFailure();
        return;
      }
      this.counter.add(Count.dead_letter_confirmed);
      this.retryMs = FIRST_RETRY_MS;
      this.remove(entry);
      this.onShrunk();
    };
    this.host.noteDeath(death, { publisher: this, acceptedBy: this.trying.get(entry) as Set<string>, onEnd });
    this.host.republishDead();
  }

  private remove(entry: Entry): void {
    if (!this.trying.delete(entry)) return;
    this.tryingTally.remove(entry);
    this.log.settle(entry);
    if (this.log.deadLetters?.ready.count) this.log.storage.scheduler.defer(this);
    else if (this.trying.size === 0) this.hasWarned = false;
  }

  private noteFailure(): void {
    const { vhost, logger } = this.log.storage;
    if (!this.hasWarned) {
      const fields = { vhost, queue: this.log.name, exchange: this.settings.deadLetterRoute?.exchange };
      logger.warn(fields, 'A dead letter reached no queue, or was refused. It is kept, and will be tried again');
    }
    this.hasWarned = true;
    if (this.timer.isSet || this.stopped) return;
    this.timer.fireIn(this.retryMs);
    this.retryMs = Math.min(2 * this.retryMs, LAST_RETRY_MS);
  }
}
