import { Undecided } from '../../auth/undecided.ts';
import { admit, checkBodySize, type Submission } from '../../message/admission.ts';
import { BrokerError, preconditionFailed } from '../../message/errors.ts';
import { type Message, propertiesOf, withProperties } from '../../message/message.ts';
import { Count } from '../../runtime/counter.ts';
import { Outcome, type Sink } from '../queue/sink.ts';
import { isReplySink } from '../vhost/direct-replies.ts';
import type { Exchange } from '../vhost/exchange.ts';
import { adviseOnBodySize } from './advice.ts';
import { Confirms } from './confirms.ts';
import type { ChannelContext } from './context.ts';
import { tracePublish } from './firehose.ts';
import { intercepted } from './interceptors.ts';
import type { Routed, Transaction } from './transaction.ts';

/** A message for more queues than this is not taken while the journal is overloaded. */
const MAX_NARROW_COPIES = 64;

/** Stands for no sinks, where a direct reply was sent before routing. That counts as unroutable, though it is not lost. */
const SENT_AS_REPLY: readonly Sink[] = [];

/** Decides where a channel's messages go. */
export interface Routing {
  route(exchange: Exchange, message: Message): readonly Sink[];
}

/** `later` means that nothing was done. The session is then yielding, and the publish must be repeated afterwards. */
export type PublishResult = 'routed' | 'unroutable' | 'later';

/** Checks, routes and enqueues a channel's publishes, and returns or confirms them. */
export class Publishing {
  /** The vhost's dispatcher, unless the protocol has rules of its own to add. */
  routing: Routing;
  private confirms: Confirms | undefined = undefined;

  constructor(
    private readonly channel: ChannelContext,
    private readonly replies: { readonly replyAddress: string | undefined },
  ) {
    this.routing = channel.session.vhost.dispatcher;
  }

  get isConfirming(): boolean {
    return this.confirms !== undefined;
  }

  get retriesPublishes(): boolean {
    return this.channel.output.retriesPublishes === true;
  }

  get unconfirmedCount(): number {
    return this.confirms?.pendingCount ?? 0;
  }

  startConfirming(): void {
    this.confirms ??= new Confirms(this.channel);
  }

  flushConfirms(): void {
    this.confirms?.flush();
  }

  publish(submission: Submission, mandatory: boolean, transaction: Transaction | undefined): PublishResult {
    try {
      return this.checkAndRoute(submission, mandatory, transaction);
    } catch (error) {
      if (error instanceof BrokerError && !(error instanceof Undecided)) this.noteFailure(submission, error);
      throw error;
    }
  }

  /** For the publishes of a transaction that commits. */
  enqueue({ message, sinks, mandatory }: Routed): Outcome {
    return this.dispatch(message, sinks, mandatory, this.channel.session.vhost.clock.nowMs());
  }

  close(): void {
    this.confirms?.close();
  }

  private checkAndRoute(
    submission: Submission,
    mandatory: boolean,
    transaction: Transaction | undefined,
  ): PublishResult {
    const { vhost, limits, access, flow } = this.channel.session;
    const { summary } = submission;
    flow.beforePublishing();
    checkBodySize(submission.bodyBytes, limits.maxBodyBytes);
    const exchange = vhost.exchangeForPublishing(submission.exchange, access);
    const replyTo = summary.wantsDirectReply ? this.replyAddress() : undefined;
    const nowMs = vhost.clock.nowMs();
    if (summary.userId !== undefined && vhost.version.checksUserIdFirst) this.checkUserId(summary.userId);
    const admitted = admit(submission, nowMs);
    if (access.user.hasTopicPermissions) exchange.checkTopics(admitted, access);
    if (summary.userId !== undefined) this.checkUserId(summary.userId);
    const stamped = limits.interceptors ? intercepted(admitted, limits.interceptors, limits.nodeName) : admitted;
    const message = replyTo ? withProperties(stamped, { ...propertiesOf(stamped), replyTo }) : stamped;
    const reached = this.routing.route(exchange, message);
    if (reached.length > MAX_NARROW_COPIES && vhost.journal.overloaded && !vhost.scheduler.isAtomic) {
      flow.waitForRoom();
      return 'later';
    }
    const sinks = vhost.version.routesDirectReplies ? reached : sendReplies(message, reached);
    if (vhost.advisor) adviseOnBodySize(vhost.advisor, submission, limits.maxBodyBytes, vhost.version);
    vhost.budget.noteAllocation(message.bytes.length);
    this.channel.counter.add(Count.publish);
    this.channel.counter.add(Count.publish_out, sinks.length);
    exchange.counter.add(Count.publish_in);
    exchange.counter.add(Count.publish_out, sinks.length);
    if (transaction) {
      transaction.addPublish({ message, sinks, mandatory });
    } else {
      const confirms = this.confirms && !submission.skipsConfirm ? this.confirms : undefined;
      const isNacked = confirms && this.takeInjectedNack(message);
      const outcome = isNacked ? Outcome.refused : this.dispatch(message, sinks, mandatory, nowMs);
      confirms?.record(outcome);
      flow.afterPublishing();
    }
    return sinks.length > 0 ? 'routed' : 'unroutable';
  }

  private dispatch(message: Message, sinks: readonly Sink[], mandatory: boolean, nowMs: number): Outcome {
    const { vhost, access, pendingDeaths } = this.channel.session;
    vhost.tap.trace?.published(message, access.user.name, sinks);
    if (vhost.profile.tracing) tracePublish(this.channel, message, sinks);
    if (sinks.length === 0) this.onUnroutable(message, mandatory, sinks === SENT_AS_REPLY);
    const outcome = vhost.dispatcher.enqueue(message, sinks, nowMs, this);
    if (outcome === Outcome.refused) for (const sink of sinks) pendingDeaths.note(sink);
    return outcome;
  }

  private onUnroutable(message: Message, mandatory: boolean, wasSentAsReply: boolean): void {
    const { vhost } = this.channel.session;
    const fate = mandatory ? Count.return_unroutable : Count.drop_unroutable;
    this.channel.counter.add(fate);
    vhost.exchanges.get(message.exchange)?.counter.add(fate);
    const isKept = mandatory && this.retriesPublishes;
    if (!wasSentAsReply) vhost.tap.unroutable(message, mandatory ? 'returned' : 'no-route', isKept);
    if (!mandatory) return;
    this.flushConfirms();
    this.channel.output.returnMessage(message);
  }

  private noteFailure(submission: Submission, { detail }: BrokerError): void {
    const { vhost, access } = this.channel.session;
    vhost.tap.failed(submission, access.user.name, detail);
  }

  /** Uses up one of the nacks that a test has asked for, if any are left. */
  private takeInjectedNack(message: Message): boolean {
    const { confirmFaults, vhost } = this.channel.session;
    if (!confirmFaults?.takeNack()) return false;
    vhost.tap.nackedOnPurpose(message);
    return true;
  }

  private checkUserId(userId: string): void {
    const { user } = this.channel.session.access;
    if (userId === user.name || user.hasTag('impersonator')) return;
    throw preconditionFailed(`user_id property set to '${userId}' but authenticated user was '${user.name}'`);
  }

  private replyAddress(): string {
    if (!this.replies.replyAddress) throw preconditionFailed('fast reply consumer does not exist');
    return this.replies.replyAddress;
  }
}

/** Sends the message to the reply addresses among the sinks, and returns the other sinks. */
function sendReplies(message: Message, sinks: readonly Sink[]): readonly Sink[] {
  if (message.exchange !== '' || !sinks.some(isReplySink)) return sinks;
  for (const sink of sinks.filter(isReplySink)) sink.publish(message, message.arrivedAtMs, undefined, 1);
  return sinks.every(isReplySink) ? SENT_AS_REPLY : sinks.filter((sink) => !isReplySink(sink));
}
