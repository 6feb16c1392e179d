import { preconditionFailed } from '../../message/errors.ts';
import type { Message } from '../../message/message.ts';
import { memoryCost } from '../../storage/queues/entry.ts';
import { COPY_BYTES } from '../../storage/queues/store-entries.ts';
import { Outcome, type Sink } from '../queue/sink.ts';
import type { Verdict } from '../queue/verdict.ts';
import type { Deliveries, Delivery } from './deliveries.ts';
import type { Intake } from './intake.ts';

export interface Routed {
  readonly message: Message;
  readonly mandatory: boolean;
  readonly sinks: readonly Sink[];
}

const byTag = (a: Delivery, b: Delivery): number => a.tag - b.tag;

/** What a transactional channel has asked for since its last commit. */
export class Transaction {
  private publishes: Routed[] = [];
  private settlements: { claimed: Delivery[]; verdict: Verdict }[] = [];
  private bytes = 0;

  constructor(
    private readonly deliveries: Deliveries,
    private readonly maxBytes: number,
    private readonly intake: Intake,
    /** It is in this set while it holds anything. */
    private readonly uncommitted: Set<Transaction>,
  ) {}

  get publishCount(): number {
    return this.publishes.length;
  }

  get settlementCount(): number {
    return this.settlements.reduce((sum, { claimed }) => sum + claimed.length, 0);
  }

  /** The deliveries whose answers wait for the commit. */
  get answered(): Delivery[] {
    return this.settlements.flatMap(({ claimed }) => claimed);
  }

  addPublish(routed: Routed): void {
    this.bytes += memoryCost(routed.message) + COPY_BYTES * Math.max(0, routed.sinks.length - 1);
    if (this.bytes > this.maxBytes) {
      throw preconditionFailed(`transaction holds more than ${this.maxBytes} bytes of uncommitted messages`);
    }
    const { intake } = this;
    if (intake.uncommittedCount >= intake.maxUncommittedCount) {
      throw preconditionFailed(
        `open transactions hold ${intake.uncommittedCount} messages, and the heap has room for no more`,
      );
    }
    intake.uncommittedCount++;
    this.uncommitted.add(this);
    this.publishes.push(routed);
  }

  addSettlement(claimed: Delivery[], verdict: Verdict): void {
    const last = this.settlements.at(-1);
    this.uncommitted.add(this);
    if (last?.verdict === verdict) for (const delivery of claimed) last.claimed.push(delivery);
    else if (claimed.length > 0) this.settlements.push({ claimed, verdict });
  }

  /** It is synchronous, and so is stored in one batch. The caller advances the queues of the deliveries in `ended`. */
  commit(enqueue: (routed: Routed) => Outcome): { allAccepted: boolean; ended: Delivery[] } {
    const { publishes, settlements } = this;
    this.clear();
    const outcomes = publishes.map((routed) => enqueue(routed));
    let ended: Delivery[] = [];
    // Each run of equal answers takes effect in delivery order, and consumers are served before the next run.
    for (const { claimed, verdict } of settlements) {
      this.deliveries.advanceQueues(ended);
      ended = claimed.sort(byTag);
      this.deliveries.end(ended, verdict);
    }
    return { allAccepted: !outcomes.includes(Outcome.refused), ended };
  }

  rollback(): void {
    Transaction.rollbackAll([this]);
  }

  /** The transactions must be of one channel. Putting deliveries back sorts them all, so it is done only once. */
  static rollbackAll(transactions: readonly Transaction[]): void {
    transactions[0]?.deliveries.unclaim(transactions.flatMap(({ answered }) => answered));
    for (const transaction of transactions) transaction.clear();
  }

  private clear(): void {
    this.intake.uncommittedCount -= this.publishes.length;
    this.publishes = [];
    this.settlements = [];
    this.bytes = 0;
    this.uncommitted.delete(this);
  }
}
