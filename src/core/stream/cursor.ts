import Denque from 'denque';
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

  constructor(
    private readonly log: PartitionLog,
    offset: number,
    private readonly budget: MemoryBudget,
    private readonly pageBytes: number,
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
    if (this.heldBytes < this.pageBytes && !this.reading && this.end < this.log.syncedEnd)
      inBackground(this.log.logger, this.read());
    return entry;
  }

  seek(offset: number): void {
    this.ahead.clear();
    this.budget.release(this, this.heldBytes);
    this.end = offset;
    this.reading = undefined;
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

  private async read(): Promise<void> {
    const reading = { from: this.end };
    this.reading = reading;
    const page = await this.log.read(reading.from, this.pageBytes);
    // A memory store answers at once, so a filter could otherwise scan the whole stream in one turn.
    await nextTurn();
    if (this.reading !== reading) return;
    this.reading = undefined;
    this.skipped += page.end - reading.from - page.entries.length;
    this.admit(page);
    this.onLoaded();
  }

  private admit({ entries, end }: PartitionPage): void {
    for (const entry of entries) {
      this.ahead.push(entry);
      this.budget.hold(this, entry.weight);
    }
    this.end = end;
  }
}
