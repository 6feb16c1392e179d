import type { Change, Engine, KeyRange, KeyValue, PageLimit, Snapshot } from '../../storage/engine.ts';

/** An engine that tells when it has work, so that a clock can wait for what a timer has set off. It can also lose writes. */
export class BusyEngine implements Engine {
  /** How many reads and writes there have been. */
  started = 0;
  /** Set during a crash. Changes to the keys that it returns are dropped. */
  lostRanges: (() => KeyRange[]) | undefined = undefined;
  private readonly running = new Set<Promise<unknown>>();

  constructor(private readonly inner: Engine) {}

  get damaged(): Engine['damaged'] {
    return this.inner.damaged;
  }

  get(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    return this.watch(this.inner.get(keys));
  }

  read(range: KeyRange, limit: PageLimit): Promise<KeyValue[]> {
    return this.watch(this.inner.read(range, limit));
  }

  write(changes: Change[]): Promise<void> {
    const lostRanges = this.lostRanges?.() ?? [];
    const isLost = ({ key }: Change): boolean =>
      lostRanges.some(({ gte, lt }) => key.compare(gte) >= 0 && key.compare(lt) < 0);
    return this.watch(this.inner.write(changes.filter((change) => !isLost(change))));
  }

  compact(range: KeyRange, maxBytes?: number): Promise<boolean> {
    return this.inner.compact(range, maxBytes);
  }

  snapshot(): Promise<Snapshot> {
    return this.inner.snapshot();
  }

  close(): Promise<void> {
    return this.inner.close();
  }

  /** Resolves when the reads and writes that are under way now have ended. */
  async finished(): Promise<void> {
    await Promise.allSettled(this.running);
  }

  private watch<Result>(work: Promise<Result>): Promise<Result> {
    this.started++;
    this.running.add(work);
    return work.finally(() => this.running.delete(work));
  }
}
