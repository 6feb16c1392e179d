import { isDeepStrictEqual } from 'node:util';
import type { LinkParameter } from '../../core/broker/link-parameters.ts';
import { deliveredPartitionOf } from '../../core/stream/stream-headers.ts';
import { type Field, field, stringOf, tableOf } from '../../message/field.ts';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import { DeadlineTimer } from '../../runtime/clock.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Attempt } from '../attempt.ts';
import { Delivery, OFFSET_HEADER } from '../delivery.ts';
import { type End, type EndConsumer, isUriOf, type LinkMessage, MAX_PREFETCH, type Source } from '../ends/end.ts';
import { type ShovelDefinition, sourceKeyOf } from './definition.ts';

const SAVE_INTERVAL_MS = 5000;
/** A stream that has not delivered the message to resume at within this time does not have it. */
const RESUME_TIMEOUT_MS = 30_000;
const REPLACED = 'the stream no longer has the message at which the shovel stopped, so it is read from its start';
const PARTITIONED =
  'the source is a stream with partitions, so the shovel needs a group to resume in. Add an x-stream-group to src-consumer-args, and an x-stream-offset for the messages that are already there';

/** The oldest message that is not forwarded or, if there is none, the newest that is. */
interface MessageMark {
  readonly offset: number;
  readonly fingerprint: string;
  readonly isForwarded: boolean;
}

/** 0 seconds is the stream's start. Another time is on this broker's clock, and stands for an end that was not found. */
type Mark = MessageMark | { readonly seconds: number };

const START: Mark = { seconds: 0 };

interface Stored {
  readonly source: string;
  readonly mark: Mark;
}

/**
 * Consumes a shovel's source. A stream keeps no position for its readers, so for one this stores where the next attempt
 * is to resume. It resumes at a message that it knows, which shows that the stream has not been declared anew.
 */
export class StreamPosition implements Source {
  private readonly source: string;
  private readonly uris: readonly AmqpUri[];
  private saved: Mark | undefined;
  private mark: Mark | undefined;
  /** The message that must come first. */
  private awaited: MessageMark | undefined;
  private isTracking: boolean;
  private readonly unacknowledged = new Map<number, LinkMessage>();
  private newest: LinkMessage | undefined = undefined;
  /** Resolves once it is known whether the source is a stream and, if so, where the shovel began. */
  private examined: Promise<void> | undefined = undefined;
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
    this.uris = source.uris.filter((uri) => isUriOf(end, uri));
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
    const nowMs = attempt.broker.clocks.message.nowMs();
    const given = mark ? new Map(consumer.arguments).set(OFFSET_HEADER, startAt(mark, nowMs)) : consumer.arguments;
    let noteDelivery = (): void => {};
    const delivered = new Promise<void>((resolve) => {
      noteDelivery = resolve;
    });
    const onMessage: EndConsumer['onMessage'] = (message, tag, redelivered) => {
      if (!this.newest) noteDelivery();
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
    const isRelative = !mark && start !== undefined && start !== 'first';
    this.examined = this.examine(consumer, isRelative).catch((error) => attempt.fail(error));
    // A source that has delivered may be paused, and then answers late.
    await Promise.race([this.examined, delivered]);
  }

  /** A queue without its consumer would be taken for a stream. */
  async cancel(): Promise<void> {
    await this.examined;
    await this.end.cancel();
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
    if ((this.saved || this.saveTimer) && this.isOfPartition(message)) return this.refusePartitions();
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
    this.mark = START;
    this.attempt.fail(new Error(REPLACED));
    return false;
  }

  private isOfPartition(message: LinkMessage | undefined): boolean {
    return message !== undefined && this.end.mayHavePartitions && deliveredPartitionOf(message) !== undefined;
  }

  /** One offset cannot stand for several partitions. With the mark, each later attempt fails at its first delivery. */
  private refusePartitions(): false {
    this.unacknowledged.clear();
    this.newest = undefined;
    this.mark = START;
    this.attempt.fail(new Error(PARTITIONED));
    return false;
  }

  /** A start that `isRelative`, such as `next`, would mean a later message at the next attempt. */
  private async examine({ queue, arguments: given }: EndConsumer, isRelative: boolean): Promise<void> {
    const { attempt } = this;
    const now = { seconds: Math.floor(attempt.broker.clocks.message.nowMs() / 1000) };
    const status = this.saved ? undefined : await this.end.findQueue(queue);
    // A stream reports no consumers, and AMQP shows a queue's type in no other way.
    this.isTracking = this.saved !== undefined || status?.consumerCount === 0;
    if (!this.isTracking) {
      this.unacknowledged.clear();
      this.newest = undefined;
      return;
    }
    attempt.beforeClosing(() => this.save());
    const hasEarlier = isRelative && Boolean(status?.messageCount);
    const last = hasEarlier ? await this.lastOf(queue).catch(() => undefined) : undefined;
    if (attempt.isOver) return;
    if (this.isOfPartition(last ?? this.newest)) return void this.refusePartitions();
    // A filter may hide the last message, and the stream would then seem to have been replaced.
    if (hasEarlier) this.mark = last && !given.has('x-stream-filter') ? markOf(last, true) : now;
    else if (isRelative) this.mark = START;
    const save = (): void => void this.save().catch((error) => attempt.fail(error));
    this.saveTimer = new DeadlineTimer(attempt.broker.clocks.monotonic, save);
    attempt.onOver(() => this.saveTimer?.cancel());
    save();
    if (this.awaited) this.expectAwaited().catch((error) => attempt.fail(error));
  }

  private async expectAwaited(): Promise<void> {
    await this.attempt.sleep(RESUME_TIMEOUT_MS);
    if (this.awaited) this.startOver();
  }

  /**
   * AMQP does not tell where a stream ends, so a second connection reads its last batch. To stop reading too early only
   * makes a later attempt repeat messages.
   */
  private async lastOf(queue: string): Promise<LinkMessage | undefined> {
    const { attempt } = this;
    const reader = await attempt.open(this.uris);
    let last: LinkMessage | undefined;
    try {
      await new Promise<void>((resolve, reject) => {
        const onMessage = (message: LinkMessage): void => {
          last = message;
          resolve();
        };
        const given = tableOf({ [OFFSET_HEADER]: field.string('last') });
        // The prefetch must let the whole batch come.
        reader.consume({ queue, prefetch: MAX_PREFETCH, noAck: false, arguments: given, onMessage }).catch(reject);
        attempt.sleep(RESUME_TIMEOUT_MS).then(resolve, reject);
      });
      for (let seen: LinkMessage | undefined; seen !== last && !this.newest; await reader.findQueue(queue)) seen = last;
    } finally {
      await reader.close();
    }
    return last;
  }

  /** An idle shovel has no timer, which a test's clock would have to fire for every 5 s that it skips. */
  private saveSoon(): void {
    if (this.saveTimer?.isSet === false && !this.attempt.isOver) this.saveTimer.fireIn(SAVE_INTERVAL_MS);
  }

  private async save(): Promise<void> {
    const [oldest] = this.unacknowledged.values();
    const message = oldest ?? this.newest;
    if (message && !this.isOfPartition(message)) this.mark = markOf(message, !oldest);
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

/** A time is given as an age, which the source counts back from its own clock. 3 s cover rounding and the request. */
function startAt(mark: Mark, nowMs: number): Field {
  if ('offset' in mark) return field.long(mark.offset);
  if (mark.seconds === 0) return field.string('first');
  return field.string(`${Math.max(0, Math.floor(nowMs / 1000) - mark.seconds) + 3}s`);
}
