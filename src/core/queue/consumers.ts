import Denque from 'denque';
import type { Message } from '../../message/message.ts';
import type { Entry } from '../../storage/queues/entry.ts';

/** Receives messages from a queue. None of these methods may call back into a queue. */
export interface Consumer {
  readonly tag: string;
  readonly priority: number;
  readonly exclusive: boolean;
  readonly noAck: boolean;
  readonly prefetch: number;
  readonly unacked: number;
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
  /** Whether, within a priority, the waiting consumer with the largest prefetch becomes active, rather than the oldest. */
  readonly electsLargestPrefetch: boolean;
}

interface PriorityGroup {
  readonly priority: number;
  readonly rotation: Denque<Consumer>;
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

  constructor(
    private readonly singleActive: boolean,
    private readonly rules: SchedulingRules,
  ) {}

  /** False only if `next` is certain to find no consumer. */
  get mayHaveRoom(): boolean {
    return this.eligibleCount > 0;
  }

  add(consumer: Consumer): void {
    this.all.add(consumer);
    if (this.singleActive) this.elect();
    this.unblock(consumer);
  }

  remove(consumer: Consumer): void {
    this.all.delete(consumer);
    if (consumer.state === 'eligible') {
      const { rotation } = this.ensureGroup(consumer);
      rotation.removeOne(rotation.toArray().indexOf(consumer));
      this.block(consumer);
    }
    consumer.state = 'removed';
    this.groups = this.groups.filter(({ rotation }) => !rotation.isEmpty());
    if (consumer === this.active) this.active = undefined;
    if (this.singleActive) this.elect();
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

  private elect(): void {
    let best = this.active;
    for (const consumer of this.all) if (!best || this.outranks(consumer, best)) best = consumer;
    if (!this.active || (this.rules.preemptsActive && this.active.unacked === 0)) this.active = best;
    this.successor = this.rules.preemptsActive && best !== this.active ? best : undefined;
  }

  private outranks(consumer: Consumer, other: Consumer): boolean {
    if (consumer.priority !== other.priority) return consumer.priority > other.priority;
    return this.rules.electsLargestPrefetch && other !== this.active && consumer.prefetch > other.prefetch;
  }

  private ensureGroup({ priority }: Consumer): PriorityGroup {
    for (const group of this.groups) if (group.priority === priority) return group;
    const group = { priority, rotation: new Denque<Consumer>() };
    this.groups = [...this.groups, group].sort((a, b) => b.priority - a.priority);
    return group;
  }
}
