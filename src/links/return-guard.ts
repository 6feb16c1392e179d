import type { PositionName } from '../core/broker/link-parameters.ts';
import { bodyOf } from '../message/message.ts';
import { CoalescedJob, Sequence } from '../runtime/one-at-a-time.ts';
import type { Attempt } from './attempt.ts';
import { Delivery, hasCountedReturns } from './delivery.ts';
import type { EndConsumer, LinkMessage, Source } from './ends/end.ts';
import { MAX_BODY_BYTES } from './ends/remote-end.ts';
import type { AckMode } from './forwarder.ts';

/** No delivery has this tag. */
const COPY_TAG = 0;
/** The largest body by default, and room for its properties. Above 380 MiB, Base64 would not fit in a string. */
const MAX_COPY_BYTES = MAX_BODY_BYTES + 4 * 1024 * 1024;

/** The record exists while the source may have messages that the link has returned. */
interface Stored {
  readonly source: string;
  /** Its bytes are in Base64. */
  readonly copy?: Omit<LinkMessage, 'bytes' | 'sections' | 'mqtt'> & { readonly bytes: string };
}

interface GuardOptions {
  readonly ackMode: AckMode;
  /** Identifies the source, so that a link which is given another does not forward the copy. */
  readonly key: string;
  /** Where the record is stored. */
  readonly place: PositionName;
}

export function guardReturns(attempt: Attempt, source: Source, { ackMode, key, place }: GuardOptions): Source {
  return source.countsReturns && ackMode === 'on-confirm' ? new ReturnGuard(attempt, source, key, place) : source;
}

/**
 * Keeps a link's restarts from using up a remote quorum queue's delivery limit. Each restart returns the whole prefetch,
 * including messages that the link has not read yet, so copies of what it holds would not be enough.
 *
 * - An attempt that gets a returned message stores that fact, until it has forwarded a message that was never returned.
 *   The queue delivers its returned messages first, so none is left by then.
 * - An attempt that starts with that fact stored takes one message at a time, and stores a copy of it.
 * - An attempt that starts with a copy consumes only once the destination has taken it.
 *
 * So a message is returned at most twice without a copy, and once with one.
 */
class ReturnGuard implements Source {
  readonly countsReturns = true;
  private hasReturns: boolean;
  private isOneAtATime: boolean;
  private lastReturnedTag = COPY_TAG;
  /** The one unacknowledged message, while they are taken one at a time. */
  private held: LinkMessage | undefined = undefined;
  /** An earlier attempt's copy, until it is passed to the consumer. */
  private unsentCopy: LinkMessage | undefined;
  /** The same copy, until its original has come. */
  private unmatchedCopy: LinkMessage | undefined;
  private wanted: EndConsumer | undefined = undefined;
  private isConsuming = false;
  private readonly changes = new Sequence();
  private readonly saving: CoalescedJob;

  constructor(
    private readonly attempt: Attempt,
    private readonly source: Source,
    private readonly key: string,
    private readonly place: PositionName,
  ) {
    const stored = attempt.broker.linkParameters.positionOf(place) as Stored | undefined;
    this.hasReturns = this.isOneAtATime = stored?.source === key;
    const copy = this.hasReturns ? stored?.copy : undefined;
    this.unsentCopy = this.unmatchedCopy = copy && { ...copy, bytes: Buffer.from(copy.bytes, 'base64') };
    // Ending the attempt for a failed write would cost a return.
    const save = (): Promise<void> => this.save();
    this.saving = new CoalescedJob(attempt.broker.logger, () => save().catch((error) => attempt.recover(error, save)));
  }

  get waitsForOne(): boolean {
    return this.held !== undefined;
  }

  consume(consumer: EndConsumer): Promise<void> {
    const { unsentCopy } = this;
    this.wanted = consumer;
    if (unsentCopy) {
      this.held = unsentCopy;
      this.unsentCopy = undefined;
      consumer.onMessage(unsentCopy, COPY_TAG, true);
    }
    return this.changes.run(() => this.start());
  }

  cancel(): Promise<void> {
    this.wanted = undefined;
    return this.changes.run(() => this.stop());
  }

  setPaused(isPaused: boolean): void {
    this.source.setPaused(isPaused);
  }

  acknowledge(tag: number, multiple: boolean): void {
    if (tag !== COPY_TAG) this.source.acknowledge(tag, multiple);
    if (!this.hasReturns) return;
    const { attempt, isOneAtATime } = this;
    const isPastReturns = tag > this.lastReturnedTag && (multiple || isOneAtATime);
    if (!isOneAtATime && !isPastReturns) return;
    this.held = undefined;
    if (isPastReturns) this.hasReturns = this.isOneAtATime = false;
    this.saving.request();
    if (!isOneAtATime) return;
    // A consumer's prefetch cannot be changed.
    const resume = (): Promise<void> => (isPastReturns ? this.stop().then(() => this.start()) : this.start());
    this.changes.run(resume).catch((error) => attempt.fail(error));
  }

  private async start(): Promise<void> {
    const { wanted } = this;
    if (!wanted || this.isConsuming || this.held || this.attempt.isOver) return;
    this.isConsuming = true;
    const onMessage: EndConsumer['onMessage'] = (message, tag, redelivered) => {
      if (this.admit(message, tag, redelivered)) wanted.onMessage(message, tag, redelivered);
    };
    await this.source.consume({ ...wanted, prefetch: this.isOneAtATime ? 1 : wanted.prefetch, onMessage });
  }

  private async stop(): Promise<void> {
    if (!this.isConsuming) return;
    this.isConsuming = false;
    await this.source.cancel();
  }

  /** Returns whether the delivery is to be forwarded. The original of a forwarded copy is only acknowledged. */
  private admit(message: LinkMessage, tag: number, redelivered: boolean): boolean {
    if (redelivered && hasCountedReturns(message)) {
      this.lastReturnedTag = tag;
      if (this.unmatchedCopy && isOriginalOf(this.unmatchedCopy, message)) {
        this.unmatchedCopy = undefined;
        this.source.acknowledge(tag, false);
        return false;
      }
      if (!this.hasReturns) {
        this.hasReturns = true;
        this.saving.request();
      }
    }
    if (this.isOneAtATime) {
      this.held = message;
      this.saving.request();
    }
    return true;
  }

  private save(): Promise<void> {
    return this.attempt.changeCatalog(async () => {
      const stored: Stored = { source: this.key, copy: this.held && copyOf(this.held) };
      this.attempt.broker.linkParameters.setPosition(this.place, this.hasReturns ? stored : undefined);
    });
  }
}

function copyOf({ exchange, routingKey, bytes, bodyOffset }: LinkMessage): Stored['copy'] {
  if (bytes.length > MAX_COPY_BYTES) return undefined;
  return { exchange, routingKey, bodyOffset, bytes: bytes.toString('base64') };
}

/** The queue may have dropped the original at its limit. An equal message that has more returns shows that it has not. */
function isOriginalOf(copy: LinkMessage, message: LinkMessage): boolean {
  if (!bodyOf(copy).equals(bodyOf(message))) return false;
  const [before, now] = [new Delivery(copy, 0, true, 'quorum'), new Delivery(message, 0, true, 'quorum')];
  return now.returns > before.returns && now.fingerprint() === before.fingerprint();
}
