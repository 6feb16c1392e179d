import Denque from 'denque';
import type { Size } from '../core/queue/length-limit.ts';
import { BrokerError } from '../message/errors.ts';
import { bodySize } from '../message/message.ts';
import { type Clock, DeadlineTimer } from '../runtime/clock.ts';
import { errorText } from '../runtime/startup-error.ts';
import { Backoff } from './backoff.ts';
import { hasCountedReturns } from './delivery.ts';
import type { End, EndPublisher, LinkMessage, PublishOutcome, Source } from './ends/end.ts';

export const ACK_MODES = ['no-ack', 'on-publish', 'on-confirm'] as const;
export type AckMode = (typeof ACK_MODES)[number];

/** A link's source is paused while the link holds this much, or while it holds any and all links hold `MAX_TOTAL_BYTES`. */
const MAX_HELD_BYTES = 8 * 1024 * 1024;
const MAX_TOTAL_BYTES = 64 * 1024 * 1024;
/** What a held message takes beside its bytes. */
const OVERHEAD_BYTES = 256;
const REFUSED_WAIT_MS = { first: 10, ceiling: 1000 };
const UNROUTABLE_WAIT_MS = { first: 500, ceiling: 5000 };

/** What all the links of a broker hold. */
export interface LinkMemory {
  heldBytes: number;
}

export interface ForwardOptions {
  readonly source: Source;
  readonly ackMode: AckMode;
  /** Whether a message that reaches no queue is kept and tried again. It holds only with `on-confirm`. */
  readonly keepsUnroutable: boolean;
  /** How many messages to forward. Later deliveries stay unacknowledged. */
  readonly limit?: number | undefined;
  /** Returns what to publish, or undefined to acknowledge the delivery and publish nothing. */
  convert(message: LinkMessage, redelivered: boolean): LinkMessage | undefined;
  /** Whether so many publishes may be unanswered. Call `onRoom` when that may have become true. */
  mayPublish?(unanswered: Size): boolean;
  /** Called when `limit` messages are forwarded. */
  onLimit?(): void;
  /** Called for each run of messages that were kept because they reached no queue. */
  onUnroutable?(): void;
}

interface Held {
  readonly message: LinkMessage;
  readonly tag: number;
  /** Whether the destination has turned it down once, so that later messages may have overtaken it. */
  isLate: boolean;
  /** Whether its next return may be one too many. A remote queue does not tell its limit, so any second one may be. */
  readonly isAtRisk: boolean;
}

/**
 * Moves one consumer's messages to a destination. With `on-confirm` a message is held until the destination has taken
 * it. One that is turned down is published again from here and not requeued, since each requeue would count towards
 * its queue's delivery limit.
 *
 * Each held message is in exactly one of `waiting`, `inFlight`, `refused` and `unroutable`. While none is late, they
 * are confirmed in the order of their tags, so that one acknowledgement can cover many.
 */
export class Forwarder implements EndPublisher {
  /** How many messages the destination has answered for good. */
  forwardedCount = 0;
  takenCount = 0;
  /** How many held messages their queue might drop if it got them back. */
  atRiskCount = 0;
  /** Why messages are held back, while the destination turns them down. */
  obstacle: Exclude<PublishOutcome, 'accepted'> | undefined = undefined;
  /** Why a message could not be converted. It stays unacknowledged, and others pass it. */
  unreadable: string | undefined = undefined;
  private destination: End | undefined = undefined;
  private readonly waiting = new Denque<Held>();
  private readonly inFlight = new Denque<Held>();
  private readonly refused: Held[] = [];
  private readonly unroutable: Held[] = [];
  private lateCount = 0;
  private heldBytes = 0;
  private inFlightBodyBytes = 0;
  /** For `on-publish`, so that a message which is published again is not acknowledged twice. */
  private acknowledgedTag = 0;
  /** How many publishes may be unanswered. It starts again from 1 after a refusal or a failure, and then grows. */
  private window = Infinity;
  private state: 'open' | 'draining' | 'closed' = 'open';
  private onDrained: (() => void) | undefined = undefined;
  private readonly refusedBackoff = new Backoff(REFUSED_WAIT_MS.first, REFUSED_WAIT_MS.ceiling);
  private readonly unroutableBackoff = new Backoff(UNROUTABLE_WAIT_MS.first, UNROUTABLE_WAIT_MS.ceiling);
  private readonly refusedTimer: DeadlineTimer;
  private readonly unroutableTimer: DeadlineTimer;

  constructor(
    private readonly options: ForwardOptions,
    clock: Clock,
    private readonly onError: (error: unknown) => void,
    private readonly memory: LinkMemory = { heldBytes: 0 },
  ) {
    this.refusedTimer = new DeadlineTimer(clock, () => this.send());
    this.unroutableTimer = new DeadlineTimer(clock, () => {
      this.putBack(this.unroutable);
      this.send();
    });
  }

  /** The messages that are taken from the source and not on their way. */
  get pendingCount(): number {
    return this.waiting.length + this.refused.length + this.unroutable.length;
  }

  /** Whether a message that the destination has not taken keeps all others at the source. */
  get isHeldUpByOne(): boolean {
    const isStuck = this.pendingCount > 0 || this.lateCount > 0 || this.unreadable !== undefined;
    return isStuck && this.options.source.waitsForOne === true;
  }

  get retriesPublishes(): boolean {
    return this.options.ackMode === 'on-confirm';
  }

  /** What an earlier destination has left unanswered goes to this one. */
  setDestination(destination: End | undefined): void {
    if (this.destination) this.destination.publisher = undefined;
    this.destination = destination;
    if (destination) destination.publisher = this;
    void destination?.ended.then(() => this.destination === destination && this.setDestination(undefined));
    const unanswered = this.inFlight.toArray();
    // One of them may be what ended the destination. Those before it must get their confirms, or they would multiply.
    if (unanswered.length > 0) this.window = 1;
    this.inFlight.clear();
    this.inFlightBodyBytes = 0;
    this.unroutableTimer.cancel();
    for (const held of [unanswered, this.refused, this.unroutable]) this.putBack(held);
    this.send();
  }

  /** For the source's consumer. */
  readonly onMessage = (delivered: LinkMessage, tag: number, redelivered: boolean): void => {
    const { source, ackMode, limit = Infinity } = this.options;
    if (this.state === 'closed') return;
    // What needs no acknowledgement has left its queue for good, so it is passed on in any case.
    if ((this.takenCount >= limit || this.state === 'draining') && ackMode !== 'no-ack') return;
    try {
      const message = this.options.convert(delivered, redelivered);
      if (!message) {
        if (ackMode !== 'no-ack') source.acknowledge(tag, false);
        return;
      }
      const isAtRisk = source.countsReturns && redelivered && hasCountedReturns(delivered);
      if (isAtRisk) this.atRiskCount++;
      this.takenCount++;
      this.waiting.push({ message, tag, isLate: false, isAtRisk });
      this.hold(message.bytes.length + OVERHEAD_BYTES);
      this.send();
    } catch (error) {
      // A new attempt would fail at the same message, and use up the deliveries of all those behind it.
      if (error instanceof BrokerError && ackMode === 'on-confirm') {
        this.unreadable = errorText(error);
        return;
      }
      // No later acknowledgement may cover this message.
      this.close();
      this.onError(error);
    }
  };

  onConfirm(count: number, outcome: PublishOutcome): void {
    if (outcome === 'accepted' || !this.retriesPublishes) this.release(count);
    else this.keep(count, outcome);
    this.send();
  }

  onRoom(): void {
    this.send();
  }

  /** Takes no more, and resolves when what was published is answered. */
  drain(): Promise<void> {
    return new Promise((resolve) => {
      if (this.state === 'open') this.state = 'draining';
      this.onDrained = resolve;
      this.send();
    });
  }

  /** Lets go of the held messages. The source requeues them when it closes. */
  close(): void {
    this.state = 'closed';
    this.setDestination(undefined);
    this.refusedTimer.cancel();
    this.waiting.clear();
    this.atRiskCount = 0;
    this.memory.heldBytes -= this.heldBytes;
    this.heldBytes = 0;
  }

  private send(): void {
    const { destination, waiting, inFlight, refused } = this;
    const { source, ackMode, keepsUnroutable, mayPublish } = this.options;
    const maySend = this.state === 'open' || (this.state === 'draining' && ackMode === 'no-ack');
    if (refused.length > 0 && inFlight.isEmpty() && !this.refusedTimer.isSet) this.putBack(refused);
    let lastTag = 0;
    while (maySend && refused.length === 0 && inFlight.length < this.window && destination?.hasRoom) {
      const held = waiting.peekFront();
      if (!held) break;
      const bytes = this.inFlightBodyBytes + bodySize(held.message);
      if (mayPublish && !mayPublish({ count: inFlight.length + 1, bytes })) break;
      waiting.shift();
      inFlight.push(held);
      this.inFlightBodyBytes = bytes;
      destination.publish(held.message, keepsUnroutable && ackMode === 'on-confirm');
      if (held.tag > this.acknowledgedTag) lastTag = held.tag;
    }
    if (ackMode === 'on-publish' && lastTag > 0) {
      this.acknowledgedTag = lastTag;
      source.acknowledge(lastTag, true);
    }
    if (inFlight.isEmpty() && (!maySend || !destination || waiting.isEmpty())) this.onDrained?.();
  }

  private release(count: number): void {
    const { source, ackMode, limit, onLimit } = this.options;
    const isInOrder = this.lateCount === 0 && this.unreadable === undefined;
    let bytes = 0;
    for (let left = count; left > 0; left--) {
      const { message, tag, isLate, isAtRisk } = this.takeAnswered();
      bytes += message.bytes.length + OVERHEAD_BYTES;
      if (isLate) this.lateCount--;
      if (isAtRisk) this.atRiskCount--;
      if (ackMode === 'on-confirm' && (!isInOrder || left === 1)) source.acknowledge(tag, isInOrder);
    }
    this.hold(-bytes);
    this.forwardedCount += count;
    if (this.refused.length === 0) {
      this.window += count;
      this.refusedBackoff.reset();
    }
    if (this.lateCount === 0) {
      this.obstacle = undefined;
      this.unroutableBackoff.reset();
    }
    if (limit !== undefined && this.forwardedCount >= limit) onLimit?.();
  }

  private keep(count: number, outcome: 'refused' | 'unroutable'): void {
    for (let left = count; left > 0; left--) {
      const held = this.takeAnswered();
      if (!held.isLate) this.lateCount++;
      held.isLate = true;
      this[outcome].push(held);
    }
    this.obstacle = outcome;
    if (outcome === 'refused') {
      this.window = 1;
      if (!this.refusedTimer.isSet) this.refusedTimer.fireIn(this.refusedBackoff.nextMs());
    } else {
      if (!this.unroutableTimer.isSet) this.unroutableTimer.fireIn(this.unroutableBackoff.nextMs());
      this.options.onUnroutable?.();
    }
  }

  private takeAnswered(): Held {
    const held = this.inFlight.shift() as Held;
    this.inFlightBodyBytes -= bodySize(held.message);
    return held;
  }

  /** Moves the messages to the front of those that wait. */
  private putBack(messages: Held[]): void {
    for (let held = messages.pop(); held; held = messages.pop()) this.waiting.unshift(held);
  }

  private hold(bytes: number): void {
    this.heldBytes += bytes;
    this.memory.heldBytes += bytes;
    const isShort = this.heldBytes > 0 && this.memory.heldBytes >= MAX_TOTAL_BYTES;
    const { source, limit = Infinity } = this.options;
    source.setPaused(this.takenCount >= limit || isShort || this.heldBytes >= MAX_HELD_BYTES);
  }
}
