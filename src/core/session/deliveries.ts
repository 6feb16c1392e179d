import { preconditionFailed } from '../../message/errors.ts';
import { type Clock, DeadlineTimer, steadyClockOf } from '../../runtime/clock.ts';
import { Count } from '../../runtime/counter.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { Queue } from '../queue/queue.ts';
import { isLeaving, isRejection, type Verdict } from '../queue/verdict.ts';
import type { Flushable } from './adapter.ts';
import type { ChannelContext } from './context.ts';
import { Outstanding, type Tagged } from './outstanding.ts';

/** The consumer whose prefetch a delivery counts against. */
export interface Recipient {
  readonly tag: string;
  /** The consumer's own `x-consumer-timeout`, which overrides its queue's. */
  readonly ackTimeoutMs: number | undefined;
  /** Its position among the channel's consumers, oldest first. */
  readonly ordinal: number;
  /** Whether no other consumer competes with it, for messages or for a shared prefetch. */
  readonly isOnlyConsumer: boolean;
  /** Called when one of its deliveries has ended. It must not make a queue advance. */
  onSettled(): void;
  /** Cancels the consumer, and tells its client. */
  evict(): void;
}

export interface Delivery extends Tagged {
  readonly queue: Queue;
  readonly entry: Entry;
  /** Undefined for a get. */
  readonly recipient: Recipient | undefined;
  readonly deliveredAtMs: number;
  /** The same moment on the clock that times it out. */
  readonly steadyAtMs: number;
  /** Noted because the message may be paged out by the time that it is annotated. */
  readonly propertiesBytes: number;
}

/** Finding the next deadline reads every delivery, so after a timeout the next search waits 1 ms for every this many. */
const DELIVERIES_PER_RECHECK_MS = 100;

/** A channel's delivery tags, and the deliveries that its client has yet to answer. */
export class Deliveries implements Flushable {
  /** For an HTTP get that removes messages. Statistics show it as no-ack, though it acks once its answer is sent. */
  countsAsNoAck = false;
  /** Runs when deliveries have ended and their queues have advanced. */
  afterSettling = (): void => {};
  private lastTag = 0;
  private readonly outstanding = new Outstanding<Delivery>();
  /** The highest tag that a timeout or a test has taken back. An answer to it, or to an earlier one, may still come. */
  private lastReclaimedTag = 0;
  /** A consumer gets no time to answer while its machine sleeps, so a jump of the wall clock does not count. */
  private readonly steadyClock: Clock;
  private readonly timeout: DeadlineTimer;
  /** The queue that has yet to advance after a run of acks. */
  private queueToAdvance: Queue | undefined = undefined;

  constructor(private readonly channel: ChannelContext) {
    this.steadyClock = steadyClockOf(channel.session.vhost.clock);
    this.timeout = new DeadlineTimer(this.steadyClock, () => this.checkDeadlines());
    channel.session.vhost.policyRollout.listeners.add(this);
  }

  get unackedCount(): number {
    return this.outstanding.size;
  }

  /** Oldest first. */
  get unanswered(): readonly Delivery[] {
    return this.outstanding.all;
  }

  /** Adds to the statistics of both the channel and the queue. */
  count(queue: Queue, what: number, redelivered = false): void {
    this.channel.counter.add(what);
    queue.counter.add(what);
    this.channel.session.protocolCounts?.countersByQueueType.get(queue.type.name)?.add(what);
    if (redelivered) this.count(queue, Count.redeliver);
  }

  /** The tag for a delivery that needs no answer. */
  nextTag(): number {
    return ++this.lastTag;
  }

  /** The tag for a direct reply. */
  replyTag(): number {
    return this.channel.session.vhost.version.routesDirectReplies ? this.nextTag() : this.lastTag + 1;
  }

  /** Records a delivery that needs an answer, and returns its tag. */
  add(queue: Queue, entry: Entry, recipient: Recipient | undefined): number {
    const tag = this.nextTag();
    const delivery = {
      tag,
      taken: false,
      queue,
      entry,
      recipient,
      deliveredAtMs: this.channel.session.vhost.clock.nowMs(),
      steadyAtMs: this.steadyClock.nowMs(),
      propertiesBytes: entry.message?.bodyOffset ?? 0,
    };
    this.outstanding.add(delivery);
    this.timeout.fireBy(this.deadlineOf(delivery));
    return tag;
  }

  /** Takes out the deliveries that an acknowledgement names. Each can be claimed once. */
  claim(tag: number, multiple: boolean): Delivery[] {
    const claimed = multiple && tag === 0 ? this.outstanding.takeAll() : this.outstanding.take(tag, multiple);
    if (claimed) return claimed;
    if (tag === 0 || tag > this.lastReclaimedTag) throw preconditionFailed(`unknown delivery tag ${tag}`);
    return multiple ? this.outstanding.takeUpTo(tag) : [];
  }

  /** As `claim`, for a range in which not every tag need be outstanding. */
  claimRange(firstTag: number, lastTag: number): Delivery[] {
    return this.outstanding.takeBetween(firstTag, lastTag);
  }

  /** Returns one consumer's deliveries to their queue. */
  abandon(recipient: Recipient): void {
    const held = this.outstanding.all.filter((delivery) => delivery.recipient === recipient);
    for (const { tag } of held) this.outstanding.take(tag, false);
    this.settle(held, 'detach');
  }

  /** As `claim` of one tag, with those of the earlier ones that are outstanding. */
  claimWith(tag: number, earlierTags: readonly number[]): Delivery[] {
    const named = this.claim(tag, false);
    if (earlierTags.length === 0) return named;
    const claimed: Delivery[] = [];
    for (const earlier of earlierTags) claimed.push(...(this.outstanding.take(earlier, false) ?? []));
    return claimed.concat(named);
  }

  /** For a test: removes the outstanding messages from their queues, and gives their consumers room again. */
  discardAll(): void {
    const discarded = this.outstanding.takeAll();
    this.lastReclaimedTag = Math.max(this.lastReclaimedTag, discarded.at(-1)?.tag ?? 0);
    for (const { queue, entry, recipient } of discarded) {
      recipient?.onSettled();
      queue.settle(entry, 'ack');
    }
    this.advanceQueues(discarded);
  }

  /** Makes claimed deliveries outstanding again, under the same tags. */
  unclaim(deliveries: Delivery[]): void {
    this.outstanding.putBack(deliveries);
    for (const delivery of deliveries) this.timeout.fireBy(this.deadlineOf(delivery));
  }

  /** A policy's `consumer-timeout` holds for what is outstanding already. */
  onNewPolicies(): void {
    this.checkDeadlines();
  }

  settle(deliveries: Delivery[], verdict: Verdict): void {
    const isRefusal = verdict !== 'ack' && !isLeaving(verdict);
    for (const step of isRefusal ? stepsOf(deliveries) : [deliveries]) {
      this.settleInQueues(step, verdict);
      this.advanceQueues(step);
    }
    this.notePendingDeaths(deliveries, verdict);
  }

  /** As `settle`. For a queue's only consumer, the queue advances once for a whole run of acks, which is faster. */
  acknowledge(deliveries: Delivery[]): void {
    const [only] = deliveries;
    const queue = deliveries.length === 1 && only?.recipient?.isOnlyConsumer ? only.queue : undefined;
    if (queue !== this.queueToAdvance) {
      this.flush();
      this.queueToAdvance = queue;
      if (queue) this.channel.session.output.beforeFlush(this);
    }
    this.end(deliveries, 'ack');
    if (!queue) this.advanceQueues(deliveries);
  }

  /** Ends a run of acks, so that the consumer gets what it now has room for. */
  flush(): void {
    const { queueToAdvance } = this;
    this.queueToAdvance = undefined;
    queueToAdvance?.advance();
  }

  /** The first half of `settle`: it changes the queues, and delivers nothing yet. */
  end(deliveries: Delivery[], verdict: Verdict): void {
    this.settleInQueues(deliveries, verdict);
    this.notePendingDeaths(deliveries, verdict);
  }

  /** The second half of `settle`: consumers get what they now have room for. */
  advanceQueues(deliveries: Delivery[]): void {
    // These deliveries come before the dead letters arrive, as in RabbitMQ.
    this.channel.session.vhost.dispatcher.asOneOperation(() => {
      let advanced: Queue | undefined;
      for (const { queue } of deliveries) {
        if (queue !== advanced) queue.advance();
        advanced = queue;
      }
      this.afterSettling();
    });
  }

  abandonAll(verdict: Verdict): void {
    this.timeout.cancel();
    this.channel.session.vhost.policyRollout.listeners.delete(this);
    // RabbitMQ returns them consumer by consumer, and a quorum queue keeps that order.
    const order = this.channel.session.vhost.version.abandonsInOrderOfTags ? byConsumerTag : byConsumerAge;
    this.settle(this.outstanding.takeAll().sort(order), verdict);
  }

  private settleInQueues(deliveries: Delivery[], verdict: Verdict): void {
    const { observer, scheduler } = this.channel.session.vhost;
    // Messages that are rejected together are dead-lettered highest priority first.
    if (isRejection(verdict)) deliveries.sort((a, b) => b.queue.priorityOf(b.entry) - a.queue.priorityOf(a.entry));
    for (const { queue, entry, recipient } of deliveries) {
      recipient?.onSettled();
      if (verdict === 'ack' && !this.countsAsNoAck) this.count(queue, Count.ack);
      observer?.onSettled(queue, entry, verdict);
      queue.settle(entry, verdict);
    }
    scheduler.spend(deliveries.length);
  }

  private notePendingDeaths(deliveries: Delivery[], verdict: Verdict): void {
    if (verdict === 'ack') return;
    for (const queue of new Set(deliveries.map(({ queue }) => queue))) this.channel.session.pendingDeaths.note(queue);
  }

  private timeoutMsOf({ recipient, queue }: Delivery): number {
    if (queue.type.onAckTimeout === 'nothing') return Infinity;
    return recipient?.ackTimeoutMs ?? queue.settings.ackTimeoutMs ?? this.channel.session.limits.ackTimeoutMs;
  }

  private deadlineOf(delivery: Delivery): number {
    return delivery.steadyAtMs + this.timeoutMsOf(delivery);
  }

  private checkDeadlines(): void {
    let first: Delivery | undefined;
    for (const delivery of this.outstanding.all) {
      if (!first || this.deadlineOf(delivery) < this.deadlineOf(first)) first = delivery;
    }
    if (!first) return;
    if (this.deadlineOf(first) > this.steadyClock.nowMs()) this.timeout.fireBy(this.deadlineOf(first));
    else this.timeOut(first);
  }

  /** Requeues what is overdue, and cancels the consumers that held it. Returns false if the client cannot be told. */
  private reclaimOverdue(): boolean {
    const nowMs = this.steadyClock.nowMs();
    const overdue = this.outstanding.all.filter((delivery) => this.deadlineOf(delivery) <= nowMs);
    for (const { tag, recipient } of overdue) {
      this.outstanding.take(tag, false);
      this.lastReclaimedTag = Math.max(this.lastReclaimedTag, tag);
      recipient?.evict();
    }
    this.settle(overdue, 'release');
    const { size } = this.outstanding;
    if (size > 0) this.timeout.fireBy(nowMs + Math.ceil(size / DELIVERIES_PER_RECHECK_MS));
    return this.channel.output.hearsOfCancels && overdue.every(({ recipient }) => recipient);
  }

  private timeOut(delivery: Delivery): void {
    const { logger, info, vhost, access } = this.channel.session;
    const timeoutMs = this.timeoutMsOf(delivery);
    const holder = { queue: delivery.queue.name, consumer: delivery.recipient?.tag, user: access.user.name };
    logger.warn(
      { peer: info.peer.name, vhost: vhost.name, ...holder, timeoutMs },
      'A delivery was not acknowledged in time',
    );
    if (delivery.queue.type.onAckTimeout === 'cancel-consumer' && this.reclaimOverdue()) return;
    this.channel.output.fail(
      preconditionFailed(
        `delivery acknowledgement on channel ${this.channel.number} timed out. Timeout value used: ${timeoutMs} ms. This timeout value can be configured, see consumers doc guide to learn more`,
      ),
    );
  }
}

/** Gets come last. */
function byConsumerAge({ recipient: a }: Delivery, { recipient: b }: Delivery): number {
  return (a?.ordinal ?? Number.MAX_SAFE_INTEGER) - (b?.ordinal ?? Number.MAX_SAFE_INTEGER);
}

/** Gets come first. */
function byConsumerTag({ recipient: a }: Delivery, { recipient: b }: Delivery): number {
  const [first, second] = [a?.tag ?? '', b?.tag ?? ''];
  return Number(first > second) - Number(first < second);
}

/** As in RabbitMQ, gets go first and one by one, so a waiting consumer can take each before a length limit drops it. */
function stepsOf(deliveries: Delivery[]): Delivery[][] {
  const gets = deliveries.filter(({ recipient }) => !recipient);
  if (gets.length === 0) return [deliveries];
  return [...gets.map((get) => [get]), deliveries.filter(({ recipient }) => recipient)];
}
