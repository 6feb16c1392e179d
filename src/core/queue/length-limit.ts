import { bodySize, type Message } from '../../message/message.ts';

export interface Size {
  readonly count: number;
  readonly bytes: number;
}

/** Identifies a publisher, such as a channel. The broker's own republishing has none. */
export type Publisher = object & {
  /** Whether it publishes again what is refused, which is then no loss. */
  readonly retriesPublishes?: boolean;
};

export function exceeds(ready: Size, limit: Size): boolean {
  return ready.count > limit.count || (limit.bytes !== Infinity && ready.bytes > limit.bytes);
}

/** Decides which publishes a full queue refuses. */
export interface LengthLimiter {
  tryAdmit(message: Message, publisher: Publisher | undefined): boolean;
  /** What `tryAdmit` would decide for a new publisher. It changes nothing. */
  wouldRefuse(bodyBytes: number): boolean;
  /** Call when the queue's size may have changed. */
  observe(): void;
}

/** Refuses exactly the messages that would exceed the limit. */
export class ExactLimiter implements LengthLimiter {
  constructor(
    private readonly ready: Size,
    private readonly limit: Size,
  ) {}

  tryAdmit(message: Message): boolean {
    return !this.wouldRefuse(bodySize(message));
  }

  wouldRefuse(bodyBytes: number): boolean {
    return exceeds({ count: this.ready.count + 1, bytes: this.ready.bytes + bodyBytes }, this.limit);
  }

  observe(): void {
    // `tryAdmit` reads the current size, so there is nothing to track.
  }
}

const RESUME_SHARE = 0.8;

/**
 * Follows quorum queues, which refuse their known publishers from when the queue exceeds the limit until it is back at
 * 80% of it. A publisher first seen after the queue fell below its limit is not refused.
 */
export class HysteresisLimiter implements LengthLimiter {
  private readonly arrivals = new WeakMap<Publisher, number>();
  private arrived = 0;
  private stopped = 0;
  private readonly resumeAt: Size;

  constructor(
    private readonly ready: Size,
    private readonly limit: Size,
  ) {
    this.resumeAt = { count: limit.count * RESUME_SHARE, bytes: limit.bytes * RESUME_SHARE };
  }

  tryAdmit(_message: Message, publisher: Publisher | undefined): boolean {
    if (!publisher) return true;
    if (!this.arrivals.has(publisher)) this.arrivals.set(publisher, this.arrived++);
    this.observe();
    return (this.arrivals.get(publisher) as number) >= this.stopped;
  }

  wouldRefuse(): boolean {
    return exceeds(this.ready, this.limit);
  }

  observe(): void {
    if (this.wouldRefuse()) this.stopped = this.arrived;
    else if (!exceeds(this.ready, this.resumeAt)) this.stopped = 0;
  }
}

/** A size that follows two others as they change. */
export function sumOfSizes(first: Size, second: () => Size | undefined): Size {
  return {
    get count() {
      return first.count + (second()?.count ?? 0);
    },
    get bytes() {
      return first.bytes + (second()?.bytes ?? 0);
    },
  };
}
