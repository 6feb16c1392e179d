import type { Death } from '../../message/deaths.ts';
import type { FieldTable } from '../../message/field.ts';
import type { Message } from '../../message/message.ts';
import type { Advisor } from '../../runtime/advisor.ts';
import type { Clock } from '../../runtime/clock.ts';
import { Counter } from '../../runtime/counter.ts';
import type { QueueDefinition } from '../../storage/catalog/definitions.ts';
import { type Entry, Tally } from '../../storage/queues/entry.ts';
import { countedSize } from '../../storage/queues/segment-format.ts';
import type { Tap } from '../trace/tap.ts';
import type { Version } from '../version/versions.ts';
import { queueTypeOf } from './arguments.ts';
import type { Consumer } from './consumers.ts';
import type { Pending, Recipient } from './delivery-loop.ts';
import type { Publisher, Size } from './length-limit.ts';
import { type AppliedPolicy, withPolicy } from './policy.ts';
import type { QueueType } from './queue-types.ts';
import type { AnnotationLog } from './returns.ts';
import type { BrowsedMessage } from './scan.ts';
import { type QueueSettings, settingsOf } from './settings.ts';
import { Outcome, type Sink } from './sink.ts';
import type { Verdict } from './verdict.ts';

/** Follows one try to publish a dead letter that may not be dropped. */
export interface DeadLetterAttempt {
  readonly publisher: Publisher;
  /** The queues that have accepted it, in this try or an earlier one. They do not get it again. */
  readonly acceptedBy: Set<string>;
  /** `isDelivered` is true if it was routed somewhere, and every target has accepted it. */
  onEnd(isDelivered: boolean): void;
}

/** What a queue needs from its vhost. */
export interface QueueHost {
  readonly version: Version;
  readonly clock: Clock;
  readonly tap: Tap;
  readonly advisor: Advisor | undefined;
  policyFor(queue: string, type: QueueType): AppliedPolicy;
  /** The parent counter that the counts of a queue of this type are added to. */
  counterFor(type: QueueType): Counter | undefined;
  /** Only records the death, because a queue in the middle of a step must not be published to. */
  noteDeath(death: Death, attempt?: DeadLetterAttempt): void;
  republishDead(): void;
  /** Defers the republishing of dead letters until `steps` returns. */
  asOneOperation<Result>(steps: () => Result): Result;
  removeQueue(queue: Queue): void;
}

/** A request for one message, as in `basic.get`. */
export interface GetRequest extends Recipient {
  /** False if the client gave up while the head was being read. */
  isWaiting(): boolean;
  onEmpty(): void;
}

/** A consumer's options. A prefetch of 0 means unlimited. */
export interface ConsumerRequest extends Pick<Consumer, 'exclusive' | 'noAck'> {
  readonly prefetch: number;
  readonly arguments: FieldTable;
}

export interface DeleteConditions {
  readonly ifUnused: boolean;
  readonly ifEmpty: boolean;
}

/** An AMQP queue, as its vhost and clients see it: either a `WorkQueue` or a `Stream`. */
export abstract class Queue implements Sink {
  readonly name: string;
  readonly type: QueueType;
  /** The queue's components share this object, so a policy changes it in place. */
  readonly settings: QueueSettings;
  readonly counter: Counter;
  readonly unacked = new Tally();
  policy: AppliedPolicy;
  routedIn = 0;
  deleted = false;
  /** True once the queue is deleted or its vhost is closing. */
  isStopped = false;
  /** Called whenever the queue has delivered what it can for now. Most queues have neither of these two sets. */
  advanceListeners: Set<{ onAdvanced(): void }> | undefined = undefined;
  deletionListeners: Set<{ onQueueDeleted(): void }> | undefined = undefined;

  /** `subject` names the queue in errors. */
  constructor(
    public definition: QueueDefinition,
    readonly subject: string,
    protected readonly host: QueueHost,
  ) {
    this.name = definition.name;
    this.type = queueTypeOf(definition.arguments, host.version);
    this.counter = new Counter(host.counterFor(this.type));
    this.policy = host.policyFor(this.name, this.type);
    this.settings = this.settingsUnder(this.policy);
  }

  abstract readonly readyCount: number;
  abstract readonly readyBytes: number;
  /** The messages that would survive a restart. */
  abstract readonly durable: Size;
  abstract readonly subscribers: ReadonlySet<Consumer>;
  /** Only a queue with a single active consumer has one. */
  abstract readonly activeConsumer: Consumer | undefined;
  /** The consumer count for `queue.declare-ok`. */
  abstract readonly reportedConsumerCount: number;

  /** Its vhost's clock, which a test may have put ahead of the broker's. */
  get clock(): Clock {
    return this.host.clock;
  }

  /** The dead letters that wait for their target. They are neither ready nor unacknowledged. */
  get deadLetters(): Size {
    return { count: 0, bytes: 0 };
  }

  /** The returned messages that wait for a delayed retry. They are neither ready nor unacknowledged either. */
  get delayedCount(): number {
    return 0;
  }

  /** Undefined for a queue that ignores the annotations of a return. */
  get annotationLog(): AnnotationLog | undefined {
    return undefined;
  }

  get messageCount(): number {
    return this.readyCount + this.unacked.count + this.deadLetters.count + this.delayedCount;
  }

  get messageBytes(): number {
    return this.readyBytes + this.unacked.bytes;
  }

  /** If so, delivering the head takes no further memory. */
  get isHeadRequeued(): boolean {
    return false;
  }

  /** Whether one of the queue's consumers has yet to be given a message that is ready. */
  get hasWorkForConsumers(): boolean {
    return this.consumerCount > 0 && this.readyCount > 0;
  }

  get consumerCount(): number {
    return this.subscribers.size;
  }

  /** Undefined unless dead-letterings are pending. It resolves with whether they were carried out. */
  whenCaughtUp(): Promise<boolean> | undefined {
    return undefined;
  }

  settingsUnder({ definition }: AppliedPolicy): QueueSettings {
    return settingsOf(withPolicy(this.definition.arguments, definition, this.type), this.type);
  }

  /** Call `advance` afterwards. */
  applyPolicy(policy: AppliedPolicy, settings: QueueSettings): void {
    const before = { ...this.settings };
    this.policy = policy;
    Object.assign(this.settings, settings);
    this.onNewSettings(before);
  }

  /** What a message counts for in the queue's length limits. */
  sizeOf(message: Message): Size {
    return { count: 1, bytes: countedSize(message, this.type.countsProperties) };
  }

  /** Whether this much more fits within the length limits, so that nothing would be refused or pushed out. */
  hasRoomFor(_added: Size): boolean {
    return true;
  }

  /** Returns 0 unless the queue has `x-max-priority`. */
  priorityOf(entry: Entry): number {
    return Math.min(entry.level, this.settings.maxPriority);
  }

  abstract publish(message: Message, nowMs: number, publisher: Publisher | undefined, copies: number): Outcome;
  /** How many messages the consumer could get now, if it had room. */
  abstract availableTo(consumer: Consumer): number;
  /** Throws if the consumer may not join. */
  abstract checkConsumer(request: ConsumerRequest): void;
  abstract addConsumer(consumer: Consumer, given: FieldTable): void;
  /** Call `advance` afterwards. */
  abstract removeConsumer(consumer: Consumer): void;
  /** Tells the queue that the consumer may have room again. Call `advance` afterwards. */
  abstract unblock(consumer: Consumer): void;
  /** Ends a delivery. Call `advance` afterwards; one call covers any number of settlements. */
  abstract settle(entry: Entry, verdict: Verdict): void;
  /** Drops, expires and delivers whatever is due. */
  abstract advance(): void;
  /** Restarts the queue's timers, such as the one for `x-expires`. */
  abstract noteUse(): void;
  /**
   * Runs `act` once no expiry or drop is pending, so that counts are exact. That is at once, unless a read is needed.
   */
  abstract whenUpToDate(act: () => Pending): Pending;
  abstract get(request: GetRequest): Pending;
  /** Yields the messages without changing the queue. */
  abstract browse(skip: number): AsyncGenerator<BrowsedMessage>;
  /** Call within `whenUpToDate`. Returns how many messages were ready. */
  abstract purge(): number;
  /** For a test: drops every message that is not with a client, and keeps the consumers. Call within `whenUpToDate`. */
  abstract clear(): void;
  /** Throws unless the conditions hold. Returns the message count for `queue.delete-ok`. */
  abstract checkDeletion(conditions: DeleteConditions): number;
  abstract delete(): void;
  /** Stops expiry and auto-delete, because the broker is closing. */
  abstract stop(): void;
  /** Frees the memory of a stopped queue. Messages that are not stored are dropped. */
  abstract unload(): void;

  /** Records the loss of a message that a commit or a consumer hands to this queue after its deletion. */
  protected dropAfterDeletion(message: Message | undefined): Outcome {
    // The owner of an exclusive queue is no longer known, and no one else may see its messages.
    this.host.tap.arrivedAfterDeletion(this.name, this.definition.exclusive ? undefined : message);
    return Outcome.accepted;
  }

  protected noteAdvance(): void {
    if (this.advanceListeners) for (const listener of this.advanceListeners) listener.onAdvanced();
  }

  protected abstract onNewSettings(before: QueueSettings): void;
}
