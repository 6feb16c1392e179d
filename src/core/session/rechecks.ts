import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import { groupBy } from '../../runtime/multimap.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Channel } from './channel.ts';
import type { Subscription } from './subscription.ts';

/** A round's questions are spread over this time, or over more if `MIN_GAP_MS` requires it. */
const ROUND_MS = 30_000;
const MIN_GAP_MS = 10;
/** Leaves most sockets to the service for the operations that wait for an answer. */
const MAX_QUESTIONS_AT_ONCE = 8;
/** A consumer outlasts a short failure. A lasting one must end it, since a service may fail for a user it has deleted. */
const MAX_FAILING_MS = 300_000;

interface RecheckedSession {
  readonly channels: Iterable<Channel>;
}

interface Consumer {
  readonly channel: Channel;
  readonly subscription: Subscription;
}

/**
 * Asks a login service again and again whether its users' consumers may still read their queues, because the service
 * tells no one of a change. Consumers for whom the question is the same share one request in each round.
 */
export class Rechecks {
  private readonly sessions = new Set<RecheckedSession>();
  private readonly timer: DeadlineTimer;
  private readonly failingSinceMs = new WeakMap<Subscription, number>();
  /** What is left of this round, with the next group last. */
  private due: Consumer[][] = [];
  private gapMs = ROUND_MS;
  private askingCount = 0;
  private hasLoggedInRound = false;

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {
    this.timer = new DeadlineTimer(clock, () => this.askNext());
  }

  add(session: RecheckedSession): void {
    this.sessions.add(session);
    if (!this.timer.isSet) this.timer.fireIn(ROUND_MS);
  }

  delete(session: RecheckedSession): void {
    if (!this.sessions.delete(session) || this.sessions.size > 0) return;
    this.timer.cancel();
    this.due = [];
  }

  private askNext(): void {
    if (this.due.length === 0) this.startRound();
    this.timer.fireIn(this.gapMs);
    if (this.askingCount < MAX_QUESTIONS_AT_ONCE) inBackground(this.logger, this.recheck(this.due.pop() ?? []));
  }

  private startRound(): void {
    this.due = [...groupBy(consumersOf(this.sessions), questionOf).values()].reverse();
    this.gapMs = Math.max(MIN_GAP_MS, ROUND_MS / Math.max(1, this.due.length));
    this.hasLoggedInRound = false;
  }

  private async recheck(group: Consumer[]): Promise<void> {
    const asker = group.find(isActive);
    if (!asker) return;
    const isAllowed = await this.ask(asker);
    for (const consumer of group) if (isActive(consumer)) this.apply(consumer, isAllowed);
  }

  /** Resolves with undefined if the service fails. */
  private async ask({ channel, subscription }: Consumer): Promise<boolean | undefined> {
    const { access } = channel.session;
    this.askingCount++;
    try {
      return await access.askAgain('read', 'queue', subscription.queue.name);
    } catch (error) {
      if (!this.hasLoggedInRound)
        this.logger.warn({ user: access.user.name, cause: errorText(error) }, 'A consumer could not be checked again');
      this.hasLoggedInRound = true;
      return undefined;
    } finally {
      this.askingCount--;
    }
  }

  private apply({ channel, subscription }: Consumer, isAllowed: boolean | undefined): void {
    if (isAllowed) {
      this.failingSinceMs.delete(subscription);
      return;
    }
    const nowMs = this.clock.nowMs();
    const sinceMs = this.failingSinceMs.get(subscription) ?? nowMs;
    if (isAllowed === undefined && nowMs - sinceMs < MAX_FAILING_MS) this.failingSinceMs.set(subscription, sinceMs);
    else channel.output.fail(channel.session.access.revoke('read', 'queue', subscription.queue.name));
  }
}

function isActive({ channel, subscription }: Consumer): boolean {
  return channel.consuming.subscriptions.get(subscription.tag) === subscription;
}

function* consumersOf(sessions: Iterable<RecheckedSession>): Generator<Consumer> {
  for (const { channels } of sessions) {
    for (const channel of channels) {
      for (const subscription of channel.consuming.subscriptions.values()) yield { channel, subscription };
    }
  }
}

/** All that the service is told about a consumer. */
function questionOf({ channel, subscription }: Consumer): string {
  const { user, vhost, client } = channel.session.access;
  return JSON.stringify([user.name, user.account.tags, vhost, client?.id, subscription.queue.name]);
}
