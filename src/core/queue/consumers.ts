import Denque from 'denque';
import TinyQueue from 'tinyqueue';
import type { Message } from '../../message/message.ts';
import type { Entry } from '../../storage/queues/entry.ts';

export interface Selector {
  takes(message: Message): boolean;
}

/** Receives messages from a queue. None of these methods may call back into a queue. */
export interface Consumer {
  readonly tag: string;
  readonly priority: number;
  readonly exclusive: boolean;
  readonly noAck: boolean;
  readonly prefetch: number;
  readonly unacked: number;
  /** What one of the broker's own links holds at a crash does not count towards a delivery limit. */
  readonly isLink?: boolean | undefined;
  /** A stream skips the messages that this does not take, as it does for `x-stream-filter`. */
  readonly selector?: Selector | undefined;
  /** Maintained by the queue. A new consumer starts as `blocked`. */
  state: 'eligible' | 'blocked' | 'removed';
  /** Returns whether the consumer can take a message. If not, it gets none until it calls the queue's `unblock`. */
  tryReserve(): boolean;
  /** `entry` is undefined for a no-ack consumer. Otherwise it must eventually be passed to the queue's `settle`. */
  deliver(message: Message, redelivered: boolean, entry: Entry | undefined): void;
  onQueueDeleted(): void;
}

export interface SchedulingRules {
  /** Whether a consumer leaves the rotation as soon as it is full, rather than when its next turn finds it full. */
  readonly blocksWhenFull: boolean;
  /** Whether a higher priority displaces the single active consumer, once that consumer has nothing unacknowledged. */
  readonly preemptsActive: boolean;
  /**
   * Whether, within a priority, the waiting consumer with the largest prefetch becomes active, rather than the oldest.
   */
  readonly electsLargestPrefetch: boolean;
}

interface PriorityGroup {
  readonly priority: number;
  /** A removed consumer stays here until its turn comes, or until half of the rotation is removed. */
  rotation: Denque<Consumer>;
  removedCount: number;
}

interface Candidate {
  readonly consumer: Consumer;
  readonly arrival: number;
}

/** Picks the next consumer: round robin within a priority, and a lower priority only while all higher ones are full. */
export class Consumers {
  /** In order of subscription. */
  readonly all = new Set<Consumer>();
  active: Consumer | undefined = undefined;
  /** Highest priority first. */
  private groups: PriorityGroup[] = [];
  private eligibleCount = 0;
  private successor: Consumer | undefined = undefined;
  /** With a single active consumer: all consumers, best first. Removed ones are dropped lazily. */
  private candidates: TinyQueue<Candidate> | undefined = undefined;
  private arrivals = 0;

  constructor(
    private readonly singleActive: boolean,
    private readonly rules: SchedulingRules,
  ) {}

  /** False only if `next` is certain to find no consumer. */
  get mayHaveRoom(): boolean {
    return this.eligibleCount > 0;
  }

  /** For statistics, while messages are ready. A single active consumer stays eligible even when it is full. */
  get hasSpareRoom(): boolean {
    return this.mayHaveRoom && !this.singleActive;
  }

  /** False for a consumer that waits to become the single active one, or is giving way to another. */
  mayBeServed(consumer: Consumer): boolean {
    if (!this.singleActive) return true;
    return this.successor ? consumer === this.successor && !this.active?.unacked : consumer === this.active;
  }

  /** Whether a consumer of at least that priority is not known to be full. */
  hasRoomAtPriority(lowest: number): boolean {
    if (this.singleActive) return this.active !== undefined && this.active.priority >= lowest;
    for (const { priority, rotation } of this.groups) {
      if (priority < lowest) break;
      for (let index = 0; index < rotation.length; index++)
        if (rotation.peekAt(index)?.state === 'eligible') return true;
    }
    return false;
  }

  add(consumer: Consumer): void {
    this.all.add(consumer);
    if (this.singleActive) {
      this.candidates ??= this.candidatesOf([]);
      this.candidates.push({ consumer, arrival: this.arrivals++ });
      this.elect(this.candidates);
    }
    this.unblock(consumer);
  }

  remove(consumer: Consumer): void {
    this.all.delete(consumer);
    const wasEligible = consumer.state === 'eligible';
    consumer.state = 'removed';
    if (wasEligible) this.eligibleCount--;
    this.compact(this.ensureGroup(consumer), Number(wasEligible));
    if (consumer === this.active) this.active = undefined;
    if (this.candidates) this.elect(this.candidates);
  }

  unblock(consumer: Consumer): void {
    if (consumer.state !== 'blocked') return;
    consumer.state = 'eligible';
    this.eligibleCount++;
    this.ensureGroup(consumer).rotation.push(consumer);
  }

  /** Picks a consumer and advances the rotation. Call `served` once the consumer has its message. */
  next(): Consumer | undefined {
    if (this.singleActive) return this.nextActive();
    for (const { rotation } of this.groups) {
      for (let consumer = rotation.shift(); consumer; consumer = rotation.shift()) {
        if (consumer.state === 'removed') continue;
        if (consumer.tryReserve()) {
          rotation.push(consumer);
          return consumer;
        }
        this.block(consumer);
      }
    }
    return undefined;
  }

  served(consumer: Consumer): void {
    if (!this.rules.blocksWhenFull || this.singleActive || consumer.tryReserve()) return;
    this.ensureGroup(consumer).rotation.pop();
    this.block(consumer);
  }

  private block(consumer: Consumer): void {
    consumer.state = 'blocked';
    this.eligibleCount--;
  }

  private nextActive(): Consumer | undefined {
    if (this.successor) {
      if (this.active?.unacked) return undefined;
      this.active = this.successor;
      this.successor = undefined;
    }
    return this.active?.tryReserve() ? this.active : undefined;
  }

  private elect(candidates: TinyQueue<Candidate>): void {
    const isPresent = (candidate: Candidate): boolean => this.all.has(candidate.consumer);
    while (candidates.length > 0 && !isPresent(candidates.peek() as Candidate)) candidates.pop();
    if (candidates.length > 2 * this.all.size) this.candidates = this.candidatesOf(candidates.data.filter(isPresent));
    const first = candidates.peek()?.consumer;
    const best = first && this.active && first.priority <= this.active.priority ? this.active : first;
    if (!this.active || (this.rules.preemptsActive && this.active.unacked === 0)) this.active = best;
    this.successor = this.rules.preemptsActive && best !== this.active ? best : undefined;
  }

  private candidatesOf(candidates: Candidate[]): TinyQueue<Candidate> {
    const byPrefetch = (a: Consumer, b: Consumer): number =>
      this.rules.electsLargestPrefetch ? b.prefetch - a.prefetch : 0;
    return new TinyQueue(
      candidates,
      (a, b) =>
        b.consumer.priority - a.consumer.priority || byPrefetch(a.consumer, b.consumer) || a.arrival - b.arrival,
    );
  }

  private compact(group: PriorityGroup, newlyRemoved: number): void {
    group.removedCount += newlyRemoved;
    if (2 * group.removedCount < group.rotation.length) return;
    group.rotation = new Denque(group.rotation.toArray().filter(({ state }) => state !== 'removed'));
    group.removedCount = 0;
    if (group.rotation.isEmpty()) this.groups = this.groups.filter((other) => other !== group);
  }

  private ensureGroup({ priority }: Consumer): PriorityGroup {
    for (const group of this.groups) if (group.priority === priority) return group;
    const group = { priority, rotation: new Denque<Consumer>(), removedCount: 0 };
    this.groups = [...this.groups, group].sort((a, b) => b.priority - a.priority);
    return group;
  }
}
