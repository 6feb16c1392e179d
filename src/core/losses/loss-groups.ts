import type { Loss, LossGroup } from './loss.ts';
import { EVICTED_SHARE, type LossBudget, type LossHolder } from './loss-budget.ts';
import type { LossReason } from './loss-reason.ts';

export const MAX_LOSSES = 10_000;
export const MAX_LOSS_BYTES = 2 * 1024 * 1024;
/** For each reason, how many queues and how many exchanges have a group. */
export const MAX_GROUPS = 1000;

/** A loss counts for at least this, so that the limit of bytes is also the limit of their number. */
const MIN_BYTES = Math.ceil(MAX_LOSS_BYTES / MAX_LOSSES);
const OVERHEAD_BYTES = 160;
/** What a group counts for in the broker's budget, apart from its losses. */
const groupBytesOf = (name: string): number => 2 * OVERHEAD_BYTES + name.length;

type ByName = Map<string, LossGroup>;

function bytesOf({ exchange = '', routingKey = '', messageId = '', correlationId = '', error = '' }: Loss): number {
  const text = exchange.length + routingKey.length + messageId.length + correlationId.length + error.length;
  return Math.max(MIN_BYTES, OVERHEAD_BYTES + text);
}

/**
 * Keeps losses within a limit. The largest groups make room, so a flood in one does not push out the few of another.
 *
 * Invariant: `bytes` is the sum of the groups' `bytes`, and at most `MAX_LOSS_BYTES` between calls.
 */
export class LossGroups implements LossHolder {
  /** The losses, and the groups themselves. */
  bookedBytes = 0;
  /** The time of the latest loss in a group that had to make room as a whole. */
  evictedUpToMs: number | undefined = undefined;
  private readonly ofQueues = new Map<LossReason, ByName>();
  private readonly ofExchanges = new Map<LossReason, ByName>();
  private bytes = 0;

  constructor(private readonly budget: LossBudget) {}

  get all(): LossGroup[] {
    return this.lists.flatMap((byName) => [...byName.values()]);
  }

  private get lists(): ByName[] {
    return [...this.ofQueues.values(), ...this.ofExchanges.values()];
  }

  ensure(reason: LossReason, place: LossGroup['place'], name: string): LossGroup {
    const byReason = place === 'queue' ? this.ofQueues : this.ofExchanges;
    const known = byReason.get(reason)?.get(name);
    if (known) return known;
    const byName: ByName = byReason.get(reason) ?? new Map();
    if (byName.size >= MAX_GROUPS) this.evictQuietest(byName);
    const group = { reason, place, name, losses: [], bytes: 0, count: 0, lastSeq: 0, evictedUpToMs: undefined };
    byReason.set(reason, byName.set(name, group));
    this.budget.book(this, groupBytesOf(name));
    return group;
  }

  add(group: LossGroup, loss: Loss): void {
    group.losses.push(loss);
    this.addBytes(group, bytesOf(loss));
    while (this.bytes > MAX_LOSS_BYTES) this.trimLargest();
    this.budget.makeRoom();
  }

  shrink(): void {
    if (2 * this.bytes > this.bookedBytes) this.trimLargest();
    else for (const byName of this.lists) this.evictQuietest(byName);
  }

  private trimLargest(): void {
    const { all } = this;
    const largest = all.reduce((most, { bytes }) => Math.max(most, bytes), 0);
    for (const group of all) {
      if (2 * group.bytes <= largest) continue;
      for (const loss of group.losses.splice(0, Math.ceil(EVICTED_SHARE * group.losses.length))) {
        this.addBytes(group, -bytesOf(loss));
        group.evictedUpToMs = loss.atMs;
      }
    }
  }

  private evictQuietest(byName: ByName): void {
    const quietestFirst = [...byName.values()].sort((a, b) => a.lastSeq - b.lastSeq);
    for (const group of quietestFirst.slice(0, Math.ceil(EVICTED_SHARE * byName.size))) {
      byName.delete(group.name);
      this.bytes -= group.bytes;
      this.budget.book(this, -group.bytes - groupBytesOf(group.name));
      this.evictedUpToMs = Math.max(this.evictedUpToMs ?? 0, group.losses.at(-1)?.atMs ?? group.evictedUpToMs ?? 0);
    }
  }

  private addBytes(group: LossGroup, bytes: number): void {
    group.bytes += bytes;
    this.bytes += bytes;
    this.budget.book(this, bytes);
  }
}
