import { type MessageWait, WaitFailed } from '../../management/dev-controls.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { clearTimeout, setTimeout } from '../../runtime/real-time.ts';
import { timeoutOf } from './durations.ts';
import { NumberedByName } from './numbered-by-name.ts';
import { MAX_KEPT, Recent, type WithMessage } from './recent.ts';

const MAX_WAITERS = MAX_KEPT.messages;

export interface Wanted<Item> extends MessageWait {
  /** The queue or exchange whose items are wanted. */
  readonly name: string;
  /** Follows "while waiting for" in an error. */
  readonly subject: string;
  /** Whether `match` is to see the item. */
  concerns(item: Item): boolean;
  /** Says what happened instead. `unmatched` counts the items that `match` refused. */
  report(timeoutMs: number, unmatched: number): string;
}

interface Waiter<Item> {
  readonly wanted: Wanted<Item>;
  /** The number of the last item that it has been offered. */
  lastOffered: number;
  /** True while an async `match` runs. */
  isMatching: boolean;
  resolve(item: Item | undefined): void;
  reject(error: unknown): void;
}

/** Remembers the latest events of one kind, and gives each to one wait at most, whichever of the two came first. */
export class Unclaimed<Item extends WithMessage> {
  private readonly byName = new NumberedByName<Item>();
  private readonly items = new Recent<Item>((item) => this.byName.delete(item));
  /** By the name that they want, oldest first. */
  private readonly waiters = new Map<string, Set<Waiter<Item>>>();
  private waiterCount = 0;
  private readonly namesToOffer = new Set<string>();
  private endedFor: string | undefined = undefined;

  get all(): Item[] {
    return this.items.all;
  }

  add(name: string, item: Item): void {
    this.byName.add(name, item);
    this.items.add(item);
    this.offerSoon(name);
  }

  delete(item: Item): void {
    this.items.delete(item);
  }

  clear(): void {
    this.items.clear();
    this.byName.clear();
  }

  /** Offers every item to the waits again, because a restart changes which items count. */
  offerAgain(): void {
    for (const waiter of this.allWaiters) {
      waiter.lastOffered = 0;
      this.offerSoon(waiter.wanted.name);
    }
  }

  async next(wanted: Wanted<Item>): Promise<Item> {
    const { name, signal } = wanted;
    const timeoutMs = timeoutOf(wanted);
    if (this.waiterCount >= MAX_WAITERS)
      throw new InvalidInput(`${MAX_WAITERS} waits are under way, which is the limit`);
    let timeout: NodeJS.Timeout | undefined;
    const claimed = await new Promise<Item | undefined>((resolve, reject) => {
      const waiter = { wanted, lastOffered: 0, isMatching: false, resolve, reject };
      const giveUp = (): unknown => this.remove(waiter) && resolve(undefined);
      this.waiters.set(name, (this.waiters.get(name) ?? new Set<Waiter<Item>>()).add(waiter));
      this.waiterCount++;
      timeout = setTimeout(giveUp, this.endedFor === undefined ? timeoutMs : 0);
      signal?.addEventListener('abort', giveUp);
      if (signal?.aborted) giveUp();
      this.offerSoon(name);
    }).finally(() => clearTimeout(timeout));
    if (claimed) return claimed;
    if (this.endedFor !== undefined) throw WaitFailed.cutShort(this.endedFor, wanted.subject);
    throw new WaitFailed(wanted.report(timeoutMs, this.byName.of(name).filter(wanted.concerns).length), true);
  }

  /** No more items will come. The waits fail, and so does a later one that finds nothing among those that are left. */
  end(cause: string): void {
    this.endedFor ??= cause;
    for (const waiter of this.allWaiters) if (this.remove(waiter)) waiter.resolve(undefined);
  }

  private get allWaiters(): Waiter<Item>[] {
    return [...this.waiters.values()].flatMap((waiters) => [...waiters]);
  }

  /** Returns whether it was still waiting. */
  private remove(waiter: Waiter<Item>): boolean {
    const waiters = this.waiters.get(waiter.wanted.name);
    if (!waiters?.delete(waiter)) return false;
    if (waiters.size === 0) this.waiters.delete(waiter.wanted.name);
    this.waiterCount--;
    return true;
  }

  /** A test's own `match` must not run in the middle of a queue's step. */
  private offerSoon(name: string): void {
    if (!this.waiters.has(name) || this.namesToOffer.has(name)) return;
    this.namesToOffer.add(name);
    void Promise.resolve().then(() => {
      this.namesToOffer.delete(name);
      for (const waiter of this.waiters.get(name) ?? []) {
        if (!this.byName.has(name)) break;
        if (!waiter.isMatching) this.offerTo(waiter).catch((error) => this.remove(waiter) && waiter.reject(error));
      }
    });
  }

  /** With a synchronous `match` this is synchronous too, so a later wait never sees the item that this one claims. */
  private async offerTo(waiter: Waiter<Item>): Promise<void> {
    const { name, concerns, match = () => true } = waiter.wanted;
    while (this.waiters.get(name)?.has(waiter)) {
      const next = this.byName.after(name, waiter.lastOffered);
      if (!next) return;
      waiter.lastOffered = next.number;
      let isMatch = concerns(next.item) && match(next.item.message);
      if (typeof isMatch !== 'boolean') {
        waiter.isMatching = true;
        isMatch = await isMatch;
        waiter.isMatching = false;
      }
      // Another wait may have claimed it while `match` ran.
      if (isMatch && this.items.has(next.item) && this.remove(waiter)) {
        this.items.delete(next.item);
        waiter.resolve(next.item);
      }
    }
  }
}
