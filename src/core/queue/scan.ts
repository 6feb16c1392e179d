import type { Message } from '../../message/message.ts';
import { type Entry, REQUEUED_AT_BACK } from '../../storage/queues/entry.ts';
import { LogScan, type Run, readMessages, type SeqRange } from '../../storage/queues/log-scan.ts';
import type { PriorityLog } from '../../storage/queues/priority-log.ts';
import type { StoredSegment } from '../../storage/queues/unread-entries.ts';
import type { QueueParts } from './delivery-loop.ts';
import type { Claims } from './ready-messages.ts';

/** `delayed` is a returned message that waits for its retry. */
export type MessageState = 'unacked' | 'delayed' | 'ready';

export interface BrowsedMessage {
  /** Stable while the message keeps its place in the queue. */
  readonly id: number;
  readonly state: MessageState;
  readonly redelivered: boolean;
  /** How often it has been delivered and has come back. */
  readonly deliveryCount: number;
  readonly expiresAtMs: number | undefined;
  readonly message: Message;
}

export interface ScannedMessage extends BrowsedMessage {
  readonly priorityLog: PriorityLog;
  /** A copy, if it was read from the segment `stored`. The scanner updates both once the queue has delivered it. */
  entry: Entry;
  stored: StoredSegment | undefined;
}

/** How many messages are still to be passed over. Several scans may count it down in turn. */
export interface Skip {
  left: number;
}

export interface RequeueListener {
  /** The message that had this sequence number and level is now at the back of the queue. */
  onRequeuedAtBack(seq: number, level: number, newSeq: number): void;
}

/**
 * Reads a queue's messages wherever they are, and removes single ones, while the queue stays in use. Reading owns no
 * entry and changes nothing, so any number of scans may run, and one may be dropped at any moment.
 */
export class Scanner implements Claims {
  readonly requeueListeners = new Set<RequeueListener>();
  /** By sequence number, the entries that are not to be delivered again if they come back, and how many jobs want each. */
  private readonly claimed = new Map<number, number>();
  /** The claimed entries that consumers have returned. They count as unacknowledged. */
  private readonly withheld = new Set<Entry>();

  /** `removeDelayed` returns whether the entry was waiting for its retry. */
  constructor(
    private readonly parts: Pick<QueueParts, 'log' | 'ready' | 'unacked'>,
    private readonly removeDelayed: (entry: Entry) => boolean,
  ) {
    parts.ready.claims = this;
  }

  /** Highest priority first. */
  get priorityLogs(): PriorityLog[] {
    return [...this.parts.log.priorityLogs];
  }

  /** Greater than the id of every message so far. */
  get endSeq(): number {
    return this.parts.ready.endSeq;
  }

  /** Differs between a queue and an earlier one of the same name. */
  ensureQueueId(): number {
    return this.parts.log.ensureId();
  }

  /** Yields the messages of one priority level, oldest first, a few at a time. */
  async *scan(priorityLog: PriorityLog, range: SeqRange, skip: Skip): AsyncGenerator<ScannedMessage[]> {
    for await (const run of new LogScan(this.parts.log, priorityLog, range).runs()) {
      const found = await this.read(run, skip);
      if (found.length > 0) yield found;
    }
  }

  /** Yields the dead letters that wait for their target. */
  async *scanDeadLetters(): AsyncGenerator<BrowsedMessage> {
    const { deadLetters } = this.parts.log;
    if (!deadLetters) return;
    for await (const found of this.scan(deadLetters, { from: 0, end: Infinity }, { left: 0 })) yield* found;
  }

  /** Leaves out the entries that have been settled. */
  async read({ entries, segment: stored }: Run, skip: Skip): Promise<ScannedMessage[]> {
    const { log } = this.parts;
    const isLive = (entry: Entry): boolean => stored !== undefined || entry.segment !== undefined;
    const wanted = entries.filter((entry) => isLive(entry) && skip.left-- <= 0);
    await log.storage.scheduler.reserve(entries.length);
    const messages = await readMessages(log, wanted);
    return wanted.flatMap((entry, index) => {
      const message = messages[index];
      if (!message || !isLive(entry)) return [];
      const priorityLog = log.ensurePriorityLog(stored?.level ?? entry.level);
      return {
        id: entry.seq,
        state: stored ? 'ready' : this.stateOf(entry),
        redelivered: log.mayHaveBeenDelivered(entry),
        deliveryCount: Math.max(entry.returns, entry.failures),
        expiresAtMs: entry.expiresAtMs,
        message,
        priorityLog,
        entry,
        stored,
      };
    });
  }

  /** The entry must be in memory, and not settled. */
  private stateOf(entry: Entry): MessageState {
    const { log, ready } = this.parts;
    if (entry.seq >= log.ensurePriorityLog(entry.level).startSeq || ready.isDetached(entry)) return 'ready';
    return entry.retryAtMs === undefined ? 'unacked' : 'delayed';
  }

  /** The queue's own entry, if a message that was read from disk has been delivered since. A copy counts as settled. */
  private ensureCurrentEntry(found: ScannedMessage): Entry {
    const { id, priorityLog } = found;
    if (!found.stored || id >= priorityLog.startSeq) return found.entry;
    found.stored = undefined;
    for (const segment of this.parts.log.segments) {
      if (segment.level !== priorityLog.level || segment.firstSeq > id || segment.lastSeq < id) continue;
      found.entry = segment.entries.find(({ seq }) => seq === id) ?? found.entry;
    }
    return found.entry;
  }

  /** Whether a consumer has the message now. */
  isHeld(found: ScannedMessage): boolean {
    const entry = this.ensureCurrentEntry(found);
    return entry.segment !== undefined && !this.withheld.has(entry) && this.stateOf(entry) === 'unacked';
  }

  /** Whether the message has left its place for a new one, behind all that a scan visits. */
  wasRequeuedAtBack({ entry }: ScannedMessage): boolean {
    return entry.returnOrder === REQUEUED_AT_BACK;
  }

  /** Removes a message for good, and returns false if it is held or gone. Call the queue's `advance` afterwards. */
  remove(found: ScannedMessage): boolean {
    const { log, ready, unacked } = this.parts;
    const entry = this.ensureCurrentEntry(found);
    if (log.isDestroyed) return false;
    if (this.withheld.delete(entry)) unacked.remove(entry);
    else if (ready.isDetached(entry)) ready.remove(entry);
    else if (!this.removeDelayed(entry)) return found.priorityLog.remove(entry, found.stored);
    log.settle(entry);
    return true;
  }

  /** A message in a requeue loop is delivered again at once, so it can be removed only if it is claimed first. */
  claim({ id }: ScannedMessage): void {
    this.claimed.set(id, (this.claimed.get(id) ?? 0) + 1);
  }

  /** Ends a claim. Returns whether the message is ready again, in which case the queue must `advance`. */
  release(found: ScannedMessage): boolean {
    const { ready, unacked } = this.parts;
    const entry = this.ensureCurrentEntry(found);
    const others = (this.claimed.get(entry.seq) ?? 1) - 1;
    if (others > 0) this.claimed.set(entry.seq, others);
    else this.claimed.delete(entry.seq);
    if (others > 0 || !this.withheld.delete(entry)) return false;
    unacked.remove(entry);
    if (entry.segment) ready.putBack(entry);
    return entry.segment !== undefined;
  }

  isClaimed(entry: Entry): boolean {
    return this.claimed.has(entry.seq);
  }

  onRequeuedAtBack(seq: number, level: number, newSeq: number): void {
    for (const listener of this.requeueListeners) listener.onRequeuedAtBack(seq, level, newSeq);
  }

  /** For a queue that is deleted. The entries still count as unacknowledged. */
  takeWithheld(): Entry[] {
    const entries = [...this.withheld];
    this.withheld.clear();
    return entries;
  }

  withhold(entry: Entry): void {
    this.withheld.add(entry);
    this.parts.unacked.add(entry);
  }
}
