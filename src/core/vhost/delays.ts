import { MAX_TTL_MS } from '../../message/admission.ts';
import { type Field, field, integerOf } from '../../message/field.ts';
import { headersOf, type Message, withHeader } from '../../message/message.ts';
import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import { CoalescedJob, Sequence } from '../../runtime/one-at-a-time.ts';
import type { DelayLog } from '../../storage/queues/delay-log.ts';
import type { Routable } from '../exchange/router.ts';
import { Outcome, type Sink } from '../queue/sink.ts';
import type { Tap } from '../trace/tap.ts';

const DELAY_HEADER = 'x-delay';

/** Where an `x-delayed-message` exchange keeps messages until they are due. In memory there is one timer. */
export class Delays implements Sink {
  readonly name = '';
  routedIn = 0;
  private readonly timer: DeadlineTimer;
  private readonly releasing: CoalescedJob;
  /** A release and a clearing must not overlap, or a message could be released after it was cleared. */
  private readonly removals = new Sequence();
  /** A stopped exchange releases nothing, but still stores what it is given. */
  private stopped = false;
  private deleted = false;

  constructor(
    private readonly exchange: string,
    private readonly log: DelayLog,
    private readonly clock: Clock,
    private readonly tap: Tap,
    private readonly route: (message: Message) => readonly Sink[],
    private readonly enqueue: (message: Message, sinks: readonly Sink[]) => void,
  ) {
    this.releasing = new CoalescedJob(log.storage.logger, () => this.removals.run(() => this.releasePage()));
    this.timer = new DeadlineTimer(clock, () => this.releaseDue());
  }

  holdsBack({ headers }: Routable): boolean {
    return delayOf(headers.get(DELAY_HEADER)) > 0;
  }

  publish(message: Message, nowMs: number): Outcome {
    if (this.deleted) {
      this.tap.delayedDeleted(this.exchange, 1);
      return Outcome.accepted;
    }
    const delayMs = delayOf(headersOf(message).get(DELAY_HEADER));
    // The header is negated, so that it still shows the delay but no longer asks for one.
    const stored = withHeader(message, DELAY_HEADER, field.long(-delayMs));
    this.tap.trace?.delayed(message, stored, delayMs, this.route(stored));
    this.log.add(stored, nowMs + delayMs);
    if (!this.stopped) this.timer.fireBy(nowMs + delayMs);
    return Outcome.storing;
  }

  releaseDue(): void {
    this.releasing.request();
  }

  browse(...where: Parameters<DelayLog['browse']>): ReturnType<DelayLog['browse']> {
    return this.log.browse(...where);
  }

  count(limit: number): Promise<number> {
    return this.log.count(limit);
  }

  clear(): Promise<void> {
    return this.removals.run(() => this.log.clear());
  }

  stop(): void {
    this.stopped = true;
    this.timer.cancel();
    this.log.stop();
  }

  delete(): void {
    this.deleted = true;
    this.stop();
    this.log.destroy((count) => this.tap.delayedDeleted(this.exchange, count));
  }

  private async releasePage(): Promise<void> {
    if (this.stopped) return;
    const nextDueMs = await this.log.releaseDue(this.clock.nowMs(), (message) => {
      const sinks = this.route(message);
      this.tap.trace?.released(message, sinks);
      if (sinks.length === 0) this.tap.unroutable(message, 'no-route-after-delay');
      this.enqueue(message, sinks);
    });
    if (nextDueMs === undefined || this.stopped) return;
    if (nextDueMs <= this.clock.nowMs()) this.releaseDue();
    else this.timer.fireBy(nextDueMs);
  }
}

/** The header may be any kind of number, or a string of digits. Anything else means no delay. */
function delayOf(header: Field | undefined): number {
  const isNumeric =
    header?.type === 'f' || header?.type === 'd' || (header?.type === 'S' && /^\d+$/.test(header.value));
  const delayMs = isNumeric ? Math.trunc(Number(header.value)) : (integerOf(header) ?? 0);
  return delayMs > 0 ? Math.min(delayMs, MAX_TTL_MS) : 0;
}
