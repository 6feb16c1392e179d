import { connectionForced } from '../message/errors.ts';
import { Sequence } from '../runtime/one-at-a-time.ts';
import { errorText } from '../runtime/startup-error.ts';
import type { Journal } from '../storage/journal/journal.ts';

const refusal =
  (consequence: string) =>
  (cause: unknown): never => {
    throw connectionForced(`the store cannot be written, so ${consequence}: ${errorText(cause)}`);
  };

/**
 * Runs outages, resets and clearings one at a time. Each waits for the store. On a full disk that wait would never
 * end, so the caller gets an error as soon as a write fails.
 */
export class Changes {
  private readonly sequence = new Sequence();
  private isClosed = false;

  constructor(private readonly journal: Journal) {}

  async run(change: () => Promise<void>): Promise<void> {
    const { journal } = this;
    if (journal.isFailing) await journal.flush().catch(refusal('nothing was done'));
    if (this.isClosed) throw connectionForced('the broker is closed');
    let isWanted = true;
    const done = this.sequence.run(async () => (isWanted ? change() : undefined));
    await journal.flushAfter(done.catch(() => {})).catch((cause) => {
      isWanted = false;
      refusal('this may be unfinished')(cause);
    });
    return done;
  }

  /** Allows no more changes. Resolves when none is under way, or a write has failed. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.journal.flushAfter(this.sequence.settled()).catch(() => {});
  }
}
