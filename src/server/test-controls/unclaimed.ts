import { type MessageWait, WaitFailed } from '../../management/dev-controls.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { clearTimeout, setTimeout } from '../../runtime/real-time.ts';
import { timeoutOf } from './durations.ts';
import { MAX_KEPT, Recent, type WithMessage } from './recent.ts';

const MAX_WAITERS = MAX_KEPT.messages;

export interface Wanted<Item> extends MessageWait {
  /** Follows "while waiting for" in an error. */
  readonly subject: string;
  /** Whether `match` is to see the item. The answer may change while the item waits for its turn. */
  concerns(item: Item): boolean;
  /** Says what happened instead. `unmatched` counts the items that `match` refused. */
  report(timeoutMs: number, unmatched: number): string;
}

interface Waiter<Item> {
  readonly wanted: Wanted<Item>;
  /** The items that `match` has not seen yet, oldest first. */
  readonly candidates: Set<Item>;
  isMatching: boolean;
  resolve(item: Item): void;
  reject(error: unknown): void;
}

/** Remembers the latest events of one kind, and gives each to one wait at most, whichever of the two came first. */
export class Unclaimed<Item extends WithMessage> {
  readonly items = new Recent<Item>();
  private readonly waiters = new Set<Waiter<Item>>();

  add(item: Item): void {
    this.items.add(item);
    for (const waiter of this.waiters) this.offer(waiter, item);
  }

  /** For items that may concern a wait now, and did not before. */
  offerAgain(): void {
    for (const waiter of this.waiters) for (const item of this.items.all) this.offer(waiter, item);
  }

  async next(wanted: Wanted<Item>): Promise<Item> {
    const timeoutMs = timeoutOf(wanted);
    if (this.waiters.size >= MAX_WAITERS)
      throw new InvalidInput(`${MAX_WAITERS} waits are under way, which is the limit`);
    let timeout: NodeJS.Timeout | undefined;
    const claimed = await new Promise<Item | undefined>((resolve, reject) => {
      const waiter = { wanted, candidates: new Set<Item>(), isMatching: false, resolve, reject };
      const giveUp = (): unknown => this.waiters.delete(waiter) && resolve(undefined);
      this.waiters.add(waiter);
      timeout = setTimeout(giveUp, timeoutMs);
      wanted.signal?.addEventListener('abort', giveUp);
      if (wanted.signal?.aborted) giveUp();
      for (const item of this.items.all) this.offer(waiter, item);
    }).finally(() => clearTimeout(timeout));
    if (claimed) return claimed;
    throw new WaitFailed(wanted.report(timeoutMs, this.items.all.filter(wanted.concerns).length), true);
  }

  failWaits(cause: string): void {
    for (const { wanted, reject } of this.waiters) {
      reject(new WaitFailed(`${cause} while waiting for ${wanted.subject}.`, false));
    }
    this.waiters.clear();
  }

  private offer(waiter: Waiter<Item>, item: Item): void {
    if (!waiter.wanted.concerns(item)) return;
    waiter.candidates.add(item);
    if (waiter.isMatching) return;
    waiter.isMatching = true;
    this.matchCandidates(waiter).catch((error) => this.waiters.delete(waiter) && waiter.reject(error));
  }

  private async matchCandidates(waiter: Waiter<Item>): Promise<void> {
    const { concerns, match = () => true } = waiter.wanted;
    // A test's own `match` must not run in the middle of a queue's step.
    await Promise.resolve();
    for (const item of waiter.candidates) {
      waiter.candidates.delete(item);
      if (!this.items.has(item) || !concerns(item)) continue;
      const isMatch = await match(item.message);
      if (!this.waiters.has(waiter)) return;
      // Another wait may have claimed it while `match` ran.
      if (!isMatch || !this.items.has(item)) continue;
      this.items.delete(item);
      this.waiters.delete(waiter);
      return waiter.resolve(item);
    }
    waiter.isMatching = false;
  }
}
