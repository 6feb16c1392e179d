import type { Death } from '../../message/deaths.ts';
import type { FieldTable } from '../../message/field.ts';
import type { Message } from '../../message/message.ts';
import type { Advisor } from '../../runtime/advisor.ts';
import type { Clock } from '../../runtime/clock.ts';
import { Counter } from '../../runtime/counter.ts';
import type { QueueDefinition } from '../../storage/catalog/definitions.ts';
import { type Entry, Tally } from '../../storage/queues/entry.ts';
import type { Tap } from '../trace/trace.ts';
import { queueTypeOf } from './arguments.ts';
import type { BrowsedMessage } from './browse.ts';
import type { Consumer } from './consumers.ts';
import type { Pending, Recipient } from './delivery-loop.ts';
import type { Publisher, Size } from './length-limit.ts';
import { type AppliedPolicy, withPolicy } from './policy.ts';
import type { QueueType } from './queue-types.ts';
import { type QueueSettings, settingsOf } from './settings.ts';
import type { Verdict } from './settler.ts';
import type { Outcome, Sink } from './sink.ts';

/** What a queue needs from its vhost. */
export interface QueueHost {
  readonly clock: Clock;
  readonly tap: Tap;
  readonly advisor: Advisor | undefined;
  policyFor(queue: string, type: QueueType): AppliedPolicy;
  /** What a queue's counts add up to. */
  counterFor(type: QueueType): Counter | undefined;
  /** Only takes note: a queue in the middle of a step must not be published to. */
  noteDeath(death: Death): void;
  republishDead(): void;
  /** Keeps dead letters back until the steps are done. */
  asOneOperation<Result>(steps: () => Result): Result;
  removeQueue(queue: Queue): void;
}

/** Asks for one message. */
export interface GetRequest extends Recipient {
  /** It may give up while the head is read. */
  isWaiting(): boolean;
  onEmpty(): void;
}

/** What a consumer asks for. A prefetch of 0 is none. */
export interface ConsumerRequest extends Pick<Consumer, 'exclusive' | 'noAck'> {
  readonly prefetch: number;
  readonly arguments: FieldTable;
}

export interface DeleteConditions {
  readonly ifUnused: boolean;
  readonly ifEmpty: boolean;
}

/** What AMQP calls a queue, as its vhost and its clients see it: one that hands each message out once, or a stream. */
export abstract class Queue implements Sink {
  readonly name: string;
  readonly type: QueueType;
  /** Its parts share this, so a policy changes it in place. */
  readonly settings: QueueSettings;
  readonly counter: Counter;
  readonly unacked = new Tally();
  policy: AppliedPolicy;
  routedIn = 0;
  deleted = false;
  /** It is deleted, or its vhost is closing. */
  isStopped = false;

  /** `subject` names the queue in errors. */
  constructor(
    readonly definition: QueueDefinition,
    readonly subject: string,
    protected readonly host: QueueHost,
  ) {
    this.name = definition.name;
    this.type = queueTypeOf(definition.arguments, subject);
    this.counter = new Counter(host.counterFor(this.type));
    this.policy = host.policyFor(this.name, this.type);
    this.settings = this.settingsUnder(this.policy);
  }

  abstract readonly readyCount: number;
  abstract readonly readyBytes: number;
  /** What a restart would find. */
  abstract readonly durable: Size;
  abstract readonly subscribers: ReadonlySet<Consumer>;
  /** Only a queue with a single active consumer has one. */
  abstract readonly activeConsumer: Consumer | undefined;
  /** As `queue.declare-ok` has it. */
  abstract readonly reportedConsumerCount: number;

  get consumerCount(): number {
    return this.subscribers.size;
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

  /** 0, unless the queue has `x-max-priority`. */
  priorityOf(entry: Entry): number {
    return Math.min(entry.level, this.settings.maxPriority);
  }

  abstract publish(message: Message, nowMs: number, publisher: Publisher | undefined): Outcome;
  /** Throws if the consumer may not join. */
  abstract checkConsumer(request: ConsumerRequest): void;
  abstract addConsumer(consumer: Consumer, given: FieldTable): void;
  /** Call `advance` afterwards. */
  abstract removeConsumer(consumer: Consumer): void;
  /** The consumer may have room again. Call `advance` afterwards. */
  abstract unblock(consumer: Consumer): void;
  /** Ends a delivery. Call `advance` afterwards, once for any number of these. */
  abstract settle(entry: Entry, verdict: Verdict): void;
  /** Does all that is due: drops, expires, and delivers. */
  abstract advance(): void;
  /** Starts its clocks afresh, `x-expires` among them. */
  abstract noteUse(): void;
  /** Runs `act` when no expiry or drop is owed, so that counts are true: at once, unless something must be read. */
  abstract whenUpToDate(act: () => Pending): Pending;
  abstract get(request: GetRequest): Pending;
  /** Its messages, with no effect on it. */
  abstract browse(skip: number): AsyncGenerator<BrowsedMessage>;
  /** For use within `whenUpToDate`. Returns how many messages were ready. */
  abstract purge(): number;
  /** Throws unless they hold. Returns the count that `queue.delete-ok` is to have. */
  abstract checkDeletion(conditions: DeleteConditions): number;
  abstract delete(): void;
  /** The broker is closing: from here on nothing expires, and it does not go with its last consumer. */
  abstract stop(): void;
  /** Gives back the memory of one that has stopped. What it has not stored is dropped. */
  abstract unload(): void;

  protected abstract onNewSettings(before: QueueSettings): void;
}
