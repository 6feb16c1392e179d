import Denque from 'denque';
import type { Message } from '../../message/message.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import { nextTurn } from '../../runtime/real-time.ts';
import type { MemoryBudget, MemoryHolder } from '../../storage/journal/memory-budget.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { PartitionLog, PartitionPage } from '../../storage/streams/partition-log.ts';

/** A reader's position in one partition, with a read-ahead buffer that counts against the memory budget. */
export class Cursor implements MemoryHolder {
  heldBytes = 0;
  /** How many messages were already gone when the cursor reached them. */
  private skipped = 0;
  private readonly ahead = new Denque<Entry>();
  /** The offset after the read-ahead buffer. */
  private end: number;
  /** The read in progress. A seek clears this, so that the stale result is ignored. */
  private reading: { from: number } | undefined = undefined;
  /** Whether the budget counts this cursor among the readers that share it. */
  private isActive = false;

  constructor(
    private readonly log: PartitionLog,
    offset: number,
    private readonly budget: MemoryBudget,
    private readonly maxPageBytes: number,
    private readonly onLoaded: () => void,
  ) {
    this.end = offset;
  }

  /** The offset of the next message. */
  get offset(): number {
    return this.ahead.peekFront()?.seq ?? this.end;
  }

  /** How many messages the reader will never get, because retention dropped them first. */
  get missed(): number {
    return this.skipped + Math.max(0, this.log.first - this.end);
  }

  forgetMissed(): void {
    this.skipped = 0;
  }

  /** Returns undefined at the end of the partition, or while the next page is being read. */
  take(): Entry | undefined {
    const entry = this.ahead.shift();
    if (entry) this.budget.release(this, entry.weight);
    if (!this.reading && this.end < this.log.syncedEnd && this.heldBytes < this.pageBytes)
      inBackground(this.log.logger, this.read());
    this.updateActive();
    return entry;
  }

  seek(offset: number): void {
    this.ahead.clear();
    this.budget.release(this, this.heldBytes);
    this.end = offset;
    this.reading = undefined;
    this.updateActive();
  }

  /** Lets a cursor that has caught up take newly written entries without a disk read. */
  offer(entries: Entry[]): void {
    const [first, last] = [entries[0], entries.at(-1)] as [Entry, Entry];
    if (first.seq === this.end && !this.reading && this.heldBytes < this.pageBytes)
      this.admit({ entries, end: last.seq + 1 });
  }

  evict(): void {
    this.seek(this.offset);
  }

  /** The more readers there are, the less each reads ahead. */
  private get pageBytes(): number {
    return Math.min(this.maxPageBytes, Math.ceil(this.budget.readShare.bytes / 2));
  }

  private async read(): Promise<void> {
    const reading = { from: this.end };
    this.reading = reading;
    const page = await this.log.read(reading.from, this.pageBytes);
    // A memory store answers at once, so a filter could otherwise scan the whole stream in one turn.
    await nextTurn();
    if (this.reading !== reading) return;
    this.reading = undefined;
    const kept = this.admit(page);
    // A gap that retention has not reached never held messages, or is a loss that the log reports.
    const droppedEnd = Math.min(this.end, Math.max(reading.from, this.log.first));
    this.skipped += droppedEnd - reading.from - kept.filter(({ seq }) => seq < droppedEnd).length;
    if (2 * kept.length < page.entries.length) for (const entry of kept) copyOutOfRecord(entry);
    this.onLoaded();
  }

  /** Takes as many entries as this cursor's share of the budget allows, and returns them. */
  private admit({ entries, end }: PartitionPage): Entry[] {
    const { bytes } = this.budget.readShare;
    let count = 0;
    for (; count < entries.length && (count === 0 || this.heldBytes < bytes); count++) {
      const entry = entries[count] as Entry;
      this.ahead.push(entry);
      this.budget.hold(this, entry.weight);
    }
    this.end = count < entries.length ? (entries[count - 1] as Entry).seq + 1 : end;
    this.updateActive();
    return entries.slice(0, count);
  }

  private updateActive(): void {
    const isActive = this.heldBytes > 0 || this.reading !== undefined;
    if (isActive === this.isActive) return;
    this.isActive = isActive;
    this.budget.entries.activeWindows += isActive ? 1 : -1;
  }
}

/** A few messages would otherwise keep their whole record in memory. */
function copyOutOfRecord(entry: Entry): void {
  const message = entry.message as Message;
  if (entry.bodyId === 0) entry.message = { ...message, bytes: Buffer.from(message.bytes) };
}
