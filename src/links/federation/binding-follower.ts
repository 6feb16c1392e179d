import { identityOf } from '../../core/vhost/bindings.ts';
import { Sequence } from '../../runtime/one-at-a-time.ts';
import type { BindingDefinition } from '../../storage/catalog/definitions.ts';
import type { End } from '../ends/end.ts';

/** How many bindings are sent before the upstream's answer is awaited. */
const BATCH_SIZE = 200;
const MAX_REPEATED = 1000;

export interface FollowerOptions {
  readonly upstream: End;
  /** The upstream's binding for a local one, or undefined if it gets none. */
  translate(binding: BindingDefinition): BindingDefinition | undefined;
  /** Resolves when it is the turn of work on that many bindings. */
  reserve(count: number): Promise<void>;
  onError(error: unknown): void;
}

/**
 * Repeats a local exchange's bindings at the upstream. Local bindings with the same key and arguments share one there.
 * A removal is never sent before an addition that came earlier, so a key that is always bound here always is there.
 */
export class BindingFollower {
  /** For each binding at the upstream, how many local ones need it. */
  private readonly counts = new Map<string, { binding: BindingDefinition; count: number }>();
  private added: Set<BindingDefinition>;
  private removed = new Set<BindingDefinition>();
  private readonly rounds = new Sequence();
  private isRoundDue = false;

  constructor(
    private readonly options: FollowerOptions,
    bindings: BindingDefinition[],
  ) {
    this.added = new Set(bindings);
  }

  onBound(binding: BindingDefinition): void {
    this.added.add(binding);
    this.scheduleRound();
  }

  onUnbound(binding: BindingDefinition): void {
    if (!this.added.delete(binding)) this.removed.add(binding);
    this.scheduleRound();
  }

  /** Resolves when the upstream has the changes so far. */
  catchUp(): Promise<void> {
    return this.rounds.run(async () => {
      const { added, removed } = this;
      this.isRoundDue = false;
      this.added = new Set();
      this.removed = new Set();
      await this.send('bind', [...added]);
      await this.send('unbind', [...removed]);
    });
  }

  /** Sends again the bindings that were sent longest ago. That changes nothing at an upstream that still has them. */
  repeat(): Promise<void> {
    const { counts, options } = this;
    return this.rounds.run(async () => {
      const oldest = [...counts].slice(0, MAX_REPEATED);
      for (const [identity, entry] of oldest) {
        counts.delete(identity);
        counts.set(identity, entry);
      }
      await options.reserve(oldest.length);
      await options.upstream.changeBindings(
        'bind',
        oldest.map(([, { binding }]) => binding),
      );
    });
  }

  private scheduleRound(): void {
    if (this.isRoundDue) return;
    this.isRoundDue = true;
    this.catchUp().catch(this.options.onError);
  }

  private async send(change: 'bind' | 'unbind', bindings: BindingDefinition[]): Promise<void> {
    const { upstream, translate, reserve } = this.options;
    for (let start = 0; start < bindings.length; start += BATCH_SIZE) {
      const batch = bindings.slice(start, start + BATCH_SIZE);
      await reserve(batch.length);
      const translated = batch.flatMap((binding) => translate(binding) ?? []);
      const needed = translated.filter((binding) => this.count(binding, change === 'bind' ? 1 : -1));
      await upstream.changeBindings(change, needed);
    }
  }

  /** Returns whether that was the first local binding to need it, or the last. */
  private count(binding: BindingDefinition, step: 1 | -1): boolean {
    const identity = identityOf(binding);
    const before = this.counts.get(identity)?.count ?? 0;
    if (before + step === 0) return this.counts.delete(identity);
    this.counts.set(identity, { binding, count: before + step });
    return before === 0;
  }
}
