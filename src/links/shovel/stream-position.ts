import { isDeepStrictEqual } from 'node:util';
import type { LinkParameter } from '../../core/broker/link-parameters.ts';
import { deliveredPartitionOf } from '../../core/stream/stream-headers.ts';
import { type Field, field, stringOf } from '../../message/field.ts';
import { DeadlineTimer } from '../../runtime/clock.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Attempt } from '../attempt.ts';
import { Delivery, OFFSET_HEADER } from '../delivery.ts';
import type { End, EndConsumer, LinkMessage } from '../ends/end.ts';
import type { ForwardSource } from '../forwarder.ts';
import { type ShovelDefinition, sourceKeyOf } from './definition.ts';

const SAVE_INTERVAL_MS = 5000;
/** A stream that has not delivered the message to resume at within this time does not have it. */
const RESUME_TIMEOUT_MS = 30_000;
/** Covers the rounding to seconds, and the time that a request takes to reach the source. */
const AGE_MARGIN_SECONDS = 3;
const REPLACED = 'the stream no longer has the message at which the shovel stopped, so it is read from its start';

/** The oldest message that is not forwarded or, if there is none, the newest that is. */
interface MessageMark {
  readonly offset: number;
  readonly fingerprint: string;
  readonly isForwarded: boolean;
}

/** Until a shovel has seen a message, it resumes at a time on this broker's clock. 0 is the stream's start. */
type Mark = MessageMark | { readonly seconds: number };

interface Stored {
  readonly source: string;
  readonly mark: Mark;
}

/**
 * Consumes a shovel's source. A stream keeps no position for its readers, so for one this stores where the next attempt
 * is to resume. It resumes at a message that it knows, which shows that the stream has not been declared anew.
 */
export class StreamPosition implements ForwardSource {
  private readonly source: string;
  private saved: Mark | undefined;
  private mark: Mark | undefined;
  /** The message that must come first. */
  private awaited: MessageMark | undefined;
  private isTracking: boolean;
  private readonly unacknowledged = new Map<number, LinkMessage>();
  private newest: LinkMessage | undefined = undefined;
  /** Made once the source is known to be a stream. */
  private saveTimer: DeadlineTimer | undefined = undefined;

  constructor(
    private readonly attempt: Attempt,
    private readonly parameter: LinkParameter,
    definition: ShovelDefinition,
    private readonly end: End,
  ) {
    const { source, consumerArguments, deleteAfter } = definition;
    this.source = sourceKeyOf(definition);
    // A group has its own position, and `queue-length` counts the whole stream at each attempt.
    this.isTracking =
      source.queue !== undefined && !consumerArguments.has('x-stream-group') && deleteAfter !== 'queue-length';
    const stored = attempt.broker.linkParameters.positionOf(parameter) as Stored | undefined;
    this.mark = this.saved = this.isTracking && stored?.source === this.source ? stored.mark : undefined;
    this.awaited = this.mark && 'offset' in this.mark ? this.mark : undefined;
  }

  get countsReturns(): boolean {
    return this.end.countsReturns;
  }

  async consume(consumer: EndConsumer): Promise<void> {
    const { attempt, end, mark } = this;
    if (!this.isTracking) return end.consume(consumer);
    // The first delivery may end the attempt, before the stream has answered anything.
    if (mark) attempt.beforeClosing(() => this.save());
    const seconds = Math.floor(attempt.broker.clocks.message.nowMs() / 1000);
    const given = mark ? new Map(consumer.arguments).set(OFFSET_HEADER, startAt(mark, seconds)) : consumer.arguments;
    const onMessage: EndConsumer['onMessage'] = (message, tag, redelivered) => {
      if (this.admit(message, tag)) consumer.onMessage(message, tag, redelivered);
    };
    await end.consume({ ...consumer, arguments: given, onMessage }).catch(async (error) => {
      // Only a stream takes an offset, so another kind of queue has its name now.
      if (mark && errorText(error).includes(OFFSET_HEADER)) {
        this.mark = undefined;
        await this.save();
      }
      throw error;
    });
    const start = given.has(OFFSET_HEADER) ? stringOf(given.get(OFFSET_HEADER)) : 'next';
    if (start === 'next' || start === 'last') this.mark ??= { seconds };
    // A source that is paused answers late, so the shovel does not wait for this.
    this.startSaving(consumer.queue).catch((error) => attempt.fail(error));
  }

  setPaused(isPaused: boolean): void {
    this.end.setPaused(isPaused);
  }

  acknowledge(tag: number, multiple: boolean): void {
    const { unacknowledged } = this;
    this.end.acknowledge(tag, multiple);
    this.saveSoon();
    if (!unacknowledged.delete(tag) || !multiple) return;
    for (const earlier of unacknowledged.keys()) {
      if (earlier > tag) break;
      unacknowledged.delete(earlier);
    }
  }

  /** Returns whether the delivery is to be forwarded. */
  private admit(message: LinkMessage, tag: number): boolean {
    const { awaited } = this;
    if (!this.isTracking) return true;
    if (awaited) {
      if (this.attempt.isOver) return false;
      const { offset, fingerprint } = markOf(message, false);
      // A later offset is the oldest that retention has left.
      if (offset <= awaited.offset && fingerprint !== awaited.fingerprint) return this.startOver();
      this.awaited = undefined;
      if (offset === awaited.offset && awaited.isForwarded) {
        this.end.acknowledge(tag, false);
        return false;
      }
    }
    this.unacknowledged.set(tag, message);
    this.newest = message;
    this.saveSoon();
    return true;
  }

  private startOver(): false {
    this.mark = { seconds: 0 };
    this.attempt.fail(new Error(REPLACED));
    return false;
  }

  private async startSaving(queue: string): Promise<void> {
    const { attempt } = this;
    // A stream reports no consumers, and AMQP shows a queue's type in no other way.
    this.isTracking = this.saved !== undefined || (await this.end.findQueue(queue))?.consumerCount === 0;
    if (!this.isTracking) {
      this.unacknowledged.clear();
      this.newest = undefined;
      return;
    }
    attempt.beforeClosing(() => this.save());
    if (attempt.isOver) return;
    const save = (): void => void this.save().catch((error) => attempt.fail(error));
    this.saveTimer = new DeadlineTimer(attempt.broker.clocks.monotonic, save);
    attempt.onOver(() => this.saveTimer?.cancel());
    save();
    if (this.awaited) await attempt.sleep(RESUME_TIMEOUT_MS);
    if (this.awaited) this.startOver();
  }

  /** An idle shovel has no timer, which a test's clock would have to fire for every 5 s that it skips. */
  private saveSoon(): void {
    if (this.saveTimer?.isSet === false && !this.attempt.isOver) this.saveTimer.fireIn(SAVE_INTERVAL_MS);
  }

  private async save(): Promise<void> {
    const [oldest] = this.unacknowledged.values();
    const message = oldest ?? this.newest;
    // One offset cannot stand for several partitions, so such a stream is read again from where the shovel began.
    if (message && deliveredPartitionOf(message) === undefined) this.mark = markOf(message, !oldest);
    if (!isDeepStrictEqual(this.mark, this.saved)) await this.store();
  }

  private store(): Promise<void> {
    const { attempt, parameter, source, mark } = this;
    const { linkParameters } = attempt.broker;
    return attempt.changeCatalog(async () => {
      // The position goes with its parameter, and a new shovel of the same name must not get it.
      if (this.saved && linkParameters.positionOf(parameter) === undefined) return;
      linkParameters.setPosition(parameter, mark && ({ source, mark } satisfies Stored));
      this.saved = mark;
    });
  }
}

function markOf(message: LinkMessage, isForwarded: boolean): MessageMark {
  const delivery = new Delivery(message, 0, false, 'stream');
  return { offset: delivery.offset, fingerprint: delivery.fingerprint(), isForwarded };
}

/** A time is given as an age, which the source counts back from its own clock. The two clocks may then differ. */
function startAt(mark: Mark, nowSeconds: number): Field {
  if ('offset' in mark) return field.long(mark.offset);
  if (mark.seconds === 0) return field.string('first');
  return field.string(`${Math.max(0, nowSeconds - mark.seconds) + AGE_MARGIN_SECONDS}s`);
}
