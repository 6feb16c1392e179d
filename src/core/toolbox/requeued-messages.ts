import type { RequeueListener, ScannedMessage, Scanner } from '../queue/scan.ts';

const MAX_FOLLOWED = 100_000;
/** A message in a requeue loop may have moved on each time that the pass comes to it. */
const MAX_FRUITLESS_ROUNDS = 100;

/**
 * Follows the messages that consumers requeue at the back before a job's pass has come to them. They then have new ids,
 * beyond the end of the pass, which visits them in further rounds.
 */
export class RequeuedMessages implements RequeueListener {
  /** The ids that they had when the pass began. */
  private readonly oldIds = new Set<number>();
  /** The present ids of those that are still to be visited. */
  private readonly owed = new Set<number>();
  /** For each priority level, the id after the last one that was visited. */
  private readonly positions = new Map<number, number>();
  private readonly end: number;
  private readonly only: ReadonlySet<number> | undefined;
  private unfollowed = 0;
  private fruitlessRounds = 0;

  constructor(
    private readonly scanner: Scanner,
    ids: readonly number[] | undefined,
  ) {
    this.end = scanner.endSeq;
    this.only = ids && new Set(ids);
    scanner.requeueListeners.add(this);
  }

  /** After the last round, how many messages were never visited. */
  get missedCount(): number {
    return this.unfollowed + this.owed.size;
  }

  onRequeuedAtBack(id: number, level: number, newId: number): void {
    if (this.owed.delete(id)) this.owed.add(newId);
    else if (id < this.end && id >= (this.positions.get(level) ?? 0) && this.only?.has(id) !== false) {
      if (this.oldIds.size >= MAX_FOLLOWED) this.unfollowed++;
      else {
        this.oldIds.add(id);
        this.owed.add(newId);
      }
    }
  }

  /** Returns false if the message has moved since it was read, or has arrived since the pass began. */
  tryVisit({ id, priorityLog }: ScannedMessage): boolean {
    if (id < this.end) {
      this.positions.set(priorityLog.level, id + 1);
      return !this.oldIds.has(id);
    }
    if (!this.owed.delete(id)) return false;
    this.fruitlessRounds = 0;
    return true;
  }

  /** Yields the ids for each further round. One that a round does not find has been consumed. */
  *rounds(): Generator<number[]> {
    while (this.owed.size > 0 && this.fruitlessRounds++ < MAX_FRUITLESS_ROUNDS) {
      const ids = [...this.owed];
      yield ids;
      for (const id of ids) this.owed.delete(id);
    }
  }

  stop(): void {
    this.scanner.requeueListeners.delete(this);
  }
}
