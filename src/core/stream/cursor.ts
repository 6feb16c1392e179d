import Denque from 'denque';
import { inBackground } from '../../runtime/error-boundary.ts';
import { nextTurn } from '../../runtime/real-time.ts';
import type { MemoryBudget, MemoryHolder } from '../../storage/journal/memory-budget.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { PartitionLog, PartitionPage } from '../../storage/streams/partition-log.ts';

/** A reader's place in one partition, with what lies just ahead of it. That counts against the broker's one budget. */
export class Cursor implements MemoryHolder {
  heldBytes = 0;
  /** How many messages were gone by the time that it came to read them. */
  private skipped = 0;
  private readonly ahead = new Denque<Entry>();
  /** Where what is ahead ends. */
  private end: number;
  /** A read is for the place that the cursor had when it began. */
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

  /** How many messages it will never get, because retention took them first. */
  get missed(): number {
    return this.skipped + Math.max(0, this.log.first - this.end);
  }

  forgetMissed(): void {
    this.skipped = 0;
  }

  /** Nothing at the end, or while the next is being read. */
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

  /** One that has kept up takes what was just written without going to the disk. */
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
    // A store in memory answers at once, and a filter could otherwise go through all of it in one turn.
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
