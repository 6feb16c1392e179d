import type { Submission } from '../../message/admission.ts';
import { connectionForced, preconditionFailed } from '../../message/errors.ts';
import type { FieldTable } from '../../message/field.ts';
import { Counter } from '../../runtime/counter.ts';
import type { Pending } from '../queue/delivery-loop.ts';
import { annotate } from '../queue/returns.ts';
import { asFailure, type Verdict } from '../queue/verdict.ts';
import type { ChannelOutput } from './adapter.ts';
import { adviseOnReturns } from './advice.ts';
import { Consuming } from './consuming.ts';
import { type ChannelContext, type SessionContext, whenSynced } from './context.ts';
import { Deliveries, type Delivery } from './deliveries.ts';
import { ProtocolChannelCounter } from './protocol-counts.ts';
import { Publishing, type PublishResult } from './publishing.ts';
import { Transaction } from './transaction.ts';

/**
 * One ordered flow of a session's publishes, deliveries and acknowledgements.
 *
 * An operation that returns a promise is waiting for the store, and the adapter starts no other on this channel until
 * it settles. Where an operation takes `reply`, the deliveries that it causes come after that call.
 */
export class Channel implements ChannelContext {
  readonly counter: Counter;
  readonly deliveries: Deliveries;
  readonly consuming: Consuming;
  readonly publishing: Publishing;
  isOpen = true;
  /** While there is one, publishes and acknowledgements join it. */
  transaction: Transaction | undefined = undefined;
  /** The transactions that hold anything. A STOMP client may have several. */
  readonly uncommitted = new Set<Transaction>();

  constructor(
    readonly session: SessionContext,
    readonly number: number,
    readonly output: ChannelOutput,
    private readonly onClosed: () => void,
  ) {
    const { vhost, protocolCounts } = session;
    this.counter = protocolCounts
      ? new ProtocolChannelCounter(vhost.counter, protocolCounts)
      : new Counter(vhost.counter);
    this.deliveries = new Deliveries(this);
    this.consuming = new Consuming(this, this.deliveries);
    this.publishing = new Publishing(this, this.consuming);
  }

  /** Whether the client consumes, waits for confirms, or holds a delivery. */
  get expectsOutput(): boolean {
    const { consuming, publishing, deliveries } = this;
    const consumes = consuming.subscriptions.size > 0 || consuming.replyAddress !== undefined;
    return consumes || publishing.isConfirming || deliveries.unackedCount > 0;
  }

  /** An error concerns only this publish, which gets no confirm. */
  publish(submission: Submission, mandatory: boolean): PublishResult {
    if (!this.isOpen) throw connectionForced('the channel is closed');
    this.deliveries.flush();
    const result = this.publishing.publish(submission, mandatory, this.transaction);
    this.session.noteChange();
    return result;
  }

  /** With `multiple`, it settles every delivery up to the tag, and a tag of 0 means all. */
  settle(tag: number, multiple: boolean, given: Verdict): void {
    if (given !== 'ack') this.deliveries.flush();
    this.settleClaimed(this.deliveries.claim(tag, multiple), given);
  }

  /** Settles a delivery together with those of the earlier ones that are still outstanding. */
  settleWith(tag: number, earlierTags: readonly number[], given: Verdict): void {
    if (given !== 'ack') this.deliveries.flush();
    this.settleClaimed(this.deliveries.claimWith(tag, earlierTags), given);
  }

  /**
   * Settles those deliveries in a range that are outstanding, for a client that says whether a delivery has failed.
   * A quorum queue adds the annotations to their messages' headers. If it cannot keep them, nothing is settled.
   */
  settleRange(firstTag: number, lastTag: number, verdict: Verdict, annotations?: FieldTable): void {
    const { deliveries } = this;
    if (verdict !== 'ack') deliveries.flush();
    const claimed = deliveries.claimRange(firstTag, lastTag);
    if (claimed.length === 0) return;
    try {
      if (annotations) annotate(claimed, annotations, verdict);
    } catch (refusal) {
      deliveries.unclaim(claimed);
      throw refusal;
    }
    if (verdict === 'ack') deliveries.acknowledge(claimed);
    else deliveries.settle(claimed, verdict);
    this.session.noteChange();
  }

  /** Requeues every unacknowledged delivery, outside any transaction. */
  requeueAll(): void {
    this.deliveries.settle(this.deliveries.claim(0, true), this.verdictFor('release'));
  }

  /** Sends the deliveries and confirms that are due. Call it before any request that gets a reply. */
  flush(): void {
    this.deliveries.flush();
    this.publishing.flushConfirms();
  }

  startConfirming(): void {
    if (this.transaction) throw preconditionFailed('cannot switch from tx to confirm mode');
    this.publishing.startConfirming();
  }

  startTransactions(): void {
    if (this.publishing.isConfirming) throw preconditionFailed('cannot switch from confirm to tx mode');
    this.transaction ??= this.createTransaction();
  }

  /**
   * For an adapter with several transactions. It must set `transaction` for each operation, and roll all back before
   * `close`.
   */
  createTransaction(): Transaction {
    const { limits, intake } = this.session;
    return new Transaction(this.deliveries, limits.maxTransactionBytes, intake, this.uncommitted);
  }

  commit(reply: () => void): Pending {
    const transaction = this.currentTransaction();
    const { vhost, flow } = this.session;
    const { dispatcher, journal, scheduler } = vhost;
    const hasPublishes = transaction.publishCount > 0;
    const commit = (): ReturnType<Transaction['commit']> => {
      const committed = transaction.commit((routed) => this.publishing.enqueue(routed));
      // Deliveries normally follow the reply. They go first if the commit's dead letters could take their place.
      if (dispatcher.holdsDeadLetters) this.deliveries.advanceQueues(committed.ended);
      return committed;
    };
    if (hasPublishes) flow.beforePublishing();
    // The commit's dead letters arrive in its batch, but any deaths that those cause in turn may wait.
    const { allAccepted, ended } = dispatcher.asOneOperation(() => scheduler.atomically(commit));
    if (hasPublishes) flow.afterPublishing();
    this.session.noteChange();
    const deliverMore = (): void => this.deliveries.advanceQueues(ended);
    const pending = allAccepted ? whenSynced(journal, reply) : undefined;
    if (pending) return pending.then(deliverMore);
    deliverMore();
    if (!allAccepted) throw preconditionFailed('partial tx completion');
    return undefined;
  }

  rollback(): void {
    this.currentTransaction().rollback();
  }

  /** Sends the confirms that are due, cancels the consumers, and returns their deliveries to the queues. */
  close(verdict: Verdict = 'abandon'): void {
    if (!this.isOpen) return;
    // Closed first, or a waiting get could be served with a message that the channel returns below.
    this.isOpen = false;
    this.onClosed();
    this.deliveries.flush();
    this.publishing.close();
    this.transaction?.rollback();
    const queues = this.consuming.close();
    this.deliveries.abandonAll(verdict);
    for (const queue of queues) queue.advance();
  }

  private settleClaimed(claimed: Delivery[], given: Verdict): void {
    const { deliveries } = this;
    const verdict = this.verdictFor(given);
    const { advisor, version } = this.session.vhost;
    if (advisor) adviseOnReturns(advisor, claimed, given, version);
    if (this.transaction) this.transaction.addSettlement(claimed, verdict);
    else if (verdict === 'ack') deliveries.acknowledge(claimed);
    else deliveries.settle(claimed, verdict);
    this.session.noteChange();
  }

  private verdictFor(given: Verdict): Verdict {
    return this.session.vhost.version.everyReturnIsFailure ? asFailure(given) : given;
  }

  private currentTransaction(): Transaction {
    if (!this.transaction) throw preconditionFailed('channel is not transactional');
    return this.transaction;
  }
}
