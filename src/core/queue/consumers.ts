import Denque from 'denque';
import type { Message } from '../../message/message.ts';
import type { Entry } from '../../storage/queues/entry.ts';

/** Whoever takes messages from a queue. None of these calls may reach back into a queue. */
export interface Consumer {
  readonly tag: string;
  readonly priority: number;
  readonly exclusive: boolean;
  readonly noAck: boolean;
  readonly unacked: number;
  /** The queue's own note of it. It starts as `resting`. */
  standing: 'inLine' | 'resting' | 'gone';
  /** After a no, the consumer gets nothing until it calls the queue's `rejoin`. */
  hasRoom(): boolean;
  /** Unless the consumer is no-ack, there is an entry, and it must one day be handed to the queue's `settle`. */
  deliver(message: Message, redelivered: boolean, entry: Entry | undefined): void;
  onQueueDeleted(): void;
}

export interface TurnRules {
  /** Whether a consumer loses its place as soon as it is full, and not only if it still is when its turn comes. */
  readonly restsWhenFull: boolean;
  /** Whether a higher priority displaces the single active consumer, once that has nothing unacknowledged. */
  readonly preemptsActive: boolean;
}

interface Rank {
  readonly priority: number;
  readonly line: Denque<Consumer>;
}

/** Whose turn it is: round robin within a priority, and a lower priority only while all above are full. */
export class Consumers {
  /** In order of subscription. */
  readonly all = new Set<Consumer>();
  active: Consumer | undefined = undefined;
  /** Highest priority first. */
  private ranks: Rank[] = [];
  private inLine = 0;
  private successor: Consumer | undefined = undefined;

  constructor(
    private readonly singleActive: boolean,
    private readonly rules: TurnRules,
  ) {}

  /** False only if `next` would surely find nobody. */
  get mayHaveRoom(): boolean {
    return this.inLine > 0;
  }

  add(consumer: Consumer): void {
    this.all.add(consumer);
    if (this.singleActive) this.elect();
    this.rejoin(consumer);
  }

  remove(consumer: Consumer): void {
    this.all.delete(consumer);
    if (consumer.standing === 'inLine') {
      const { line } = this.rankOf(consumer);
      line.removeOne(line.toArray().indexOf(consumer));
      this.rest(consumer);
    }
    consumer.standing = 'gone';
    this.ranks = this.ranks.filter(({ line }) => !line.isEmpty());
    if (consumer === this.active) this.active = undefined;
    if (this.singleActive) this.elect();
  }

  rejoin(consumer: Consumer): void {
    if (consumer.standing !== 'resting') return;
    consumer.standing = 'inLine';
    this.inLine++;
    this.rankOf(consumer).line.push(consumer);
  }

  /** Takes a turn. Call `served` once the consumer has its message. */
  next(): Consumer | undefined {
    if (this.singleActive) return this.nextActive();
    for (const { line } of this.ranks) {
      for (let consumer = line.shift(); consumer; consumer = line.shift()) {
        if (consumer.hasRoom()) {
          line.push(consumer);
          return consumer;
        }
        this.rest(consumer);
      }
    }
    return undefined;
  }

  served(consumer: Consumer): void {
    if (!this.rules.restsWhenFull || this.singleActive || consumer.hasRoom()) return;
    this.rankOf(consumer).line.pop();
    this.rest(consumer);
  }

  private rest(consumer: Consumer): void {
    consumer.standing = 'resting';
    this.inLine--;
  }

  private nextActive(): Consumer | undefined {
    if (this.successor) {
      if (this.active?.unacked) return undefined;
      this.active = this.successor;
      this.successor = undefined;
    }
    return this.active?.hasRoom() ? this.active : undefined;
  }

  private elect(): void {
    let best = this.active;
    for (const consumer of this.all) if (!best || consumer.priority > best.priority) best = consumer;
    if (!this.active || (this.rules.preemptsActive && this.active.unacked === 0)) this.active = best;
    this.successor = this.rules.preemptsActive && best !== this.active ? best : undefined;
  }

  private rankOf({ priority }: Consumer): Rank {
    for (const rank of this.ranks) if (rank.priority === priority) return rank;
    const rank = { priority, line: new Denque<Consumer>() };
    this.ranks = [...this.ranks, rank].sort((a, b) => b.priority - a.priority);
    return rank;
  }
}
