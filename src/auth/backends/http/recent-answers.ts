import type { Clock } from '../../../runtime/clock.ts';
import { Undecided } from '../../undecided.ts';

/** An answer that is in use is asked for again after this long, and a login that is idle this long forgets all. */
const RENEW_AFTER_MS = 5000;
/** No answer is used for longer, even if the service cannot be reached to renew it. */
const MAX_AGE_MS = 60_000;
const MAX_ANSWERS = 4096;

interface Entry {
  readonly isAllowed: boolean;
  readonly expiresAtMs: number;
  renewAtMs: number;
}

/** Resolves with undefined if the service fails. It never rejects. */
export type Question = () => Promise<boolean | undefined>;

/**
 * What the service has lately said to one login, so that a permission check need not wait. Answers are renewed in the
 * background: a steady publisher waits only before its first message to each exchange, or with each topic key.
 */
export class RecentAnswers {
  /** The oldest first. */
  private readonly entries = new Map<string, Entry>();
  private readonly asking = new Map<string, Promise<void>>();
  private activeAtMs = 0;

  constructor(private readonly clock: Clock) {}

  /** Returns undefined if there is no answer, or one that is due to be renewed. Then call `askOrRenew`. */
  fresh(key: string): boolean | undefined {
    const nowMs = this.clock.nowMs();
    if (nowMs - this.activeAtMs >= RENEW_AFTER_MS) this.entries.clear();
    this.activeAtMs = nowMs;
    const entry = this.entries.get(key);
    return entry && nowMs < entry.renewAtMs ? entry.isAllowed : undefined;
  }

  /** Returns the earlier answer, or throws `Undecided` if there is none that may be used. */
  askOrRenew(key: string, question: Question): boolean {
    const nowMs = this.clock.nowMs();
    const answered = this.asking.get(key) ?? this.ask(key, question);
    const entry = this.entries.get(key);
    if (!entry || nowMs >= entry.expiresAtMs) throw new Undecided(answered);
    entry.renewAtMs = Math.min(nowMs + RENEW_AFTER_MS, entry.expiresAtMs);
    return entry.isAllowed;
  }

  forgetRefusals(): void {
    for (const [key, { isAllowed }] of this.entries) if (!isAllowed) this.entries.delete(key);
  }

  forgetAll(): void {
    this.entries.clear();
  }

  private ask(key: string, question: Question): Promise<void> {
    const answered = question().then((isAllowed) => {
      this.asking.delete(key);
      this.keep(key, isAllowed);
    });
    this.asking.set(key, answered);
    return answered;
  }

  private keep(key: string, isAllowed: boolean | undefined): void {
    const { entries } = this;
    const nowMs = this.clock.nowMs();
    const hasEarlier = nowMs < (entries.get(key)?.expiresAtMs ?? -Infinity);
    // An operation has waited for this answer, and must still find the others that it needs.
    if (!hasEarlier) this.activeAtMs = nowMs;
    if (hasEarlier && isAllowed === undefined) return;
    entries.delete(key);
    if (entries.size >= MAX_ANSWERS) entries.delete(entries.keys().next().value as string);
    entries.set(key, {
      isAllowed: isAllowed === true,
      renewAtMs: nowMs + RENEW_AFTER_MS,
      expiresAtMs: nowMs + MAX_AGE_MS,
    });
  }
}
