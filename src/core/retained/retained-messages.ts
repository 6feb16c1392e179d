import { bodySize, type Message } from '../../message/message.ts';
import type { Clock } from '../../runtime/clock.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import type { RetainedLog } from '../../storage/queues/retained-log.ts';
import { wordsOf } from '../exchange/topic.ts';
import { TopicMatcher } from '../exchange/topic-matcher.ts';
import { Outcome, type Sink } from '../queue/sink.ts';
import { expiryOf, RetainedUsage } from './retained-usage.ts';

/** A publish adds at most one message that will expire. It looks for more, so those that nobody reads cannot pile up. */
const EXPIRY_POLLS_PER_PUBLISH = 4;

/** The last message that was published to each topic with MQTT's retain flag. A topic is a routing key here. */
export class RetainedMessages implements Sink {
  /** What the record of losses and the firehose call it. No queue can have this name. */
  readonly name = 'amq.retained';
  routedIn = 0;
  readonly usage = new RetainedUsage();
  /** Stored messages are counted at the first publish, so that a start need not read them. */
  private hasBegunCounting = false;
  /** The topics for which the count may read an outdated message. */
  private changedWhileCounting: Set<string> | undefined = undefined;
  private hasRefused = false;

  constructor(
    private readonly log: RetainedLog,
    private readonly clock: Clock,
  ) {}

  /** Adds this store to the route of a message that asks to be retained. A will does not while it waits for its delay. */
  addTo(sinks: readonly Sink[], { mqtt }: Message): readonly Sink[] {
    return mqtt?.retain && !mqtt.delayedWill ? [...sinks, this] : sinks;
  }

  /** An empty body removes the topic's message. */
  publish(message: Message): Outcome {
    if (!this.hasBegunCounting) inBackground(this.log.storage.logger, this.countStored());
    this.removeSomeExpired();
    if (bodySize(message) === 0) this.remove(message.routingKey);
    else if (this.usage.hasRoomFor(message)) this.put(message);
    else return this.refuse();
    return Outcome.storing;
  }

  /**
   * Yields the messages that a binding key matches, in pages that may be empty. It reads only the keys that start with
   * the words before the first wildcard. Expired messages are removed on the way.
   */
  async *matching(bindingKey: string): AsyncGenerator<Message[]> {
    const { log } = this;
    const { version } = log;
    const words = wordsOf(bindingKey);
    const firstWildcard = words.findIndex((word) => word === '*' || word === '#');
    if (firstWildcard < 0) {
      const message = await log.get(bindingKey);
      if (message) yield this.unexpired([message], version);
      return;
    }
    const matcher = new TopicMatcher<true>();
    matcher.set(bindingKey, true);
    for await (const page of log.pages(words.slice(0, firstWildcard).join('.'))) {
      yield this.unexpired(page, version).filter(({ routingKey }) => matcher.match(routingKey).length > 0);
    }
  }

  async clear(): Promise<void> {
    for await (const page of this.log.pages('')) for (const { routingKey } of page) this.remove(routingKey);
  }

  private put(message: Message): void {
    this.log.put(message);
    this.usage.set(message);
    this.changedWhileCounting?.add(message.routingKey);
  }

  private remove(routingKey: string): void {
    this.log.remove(routingKey);
    this.usage.delete(routingKey);
    this.changedWhileCounting?.add(routingKey);
  }

  private refuse(): Outcome {
    const { logger, vhost } = this.log.storage;
    if (!this.hasRefused)
      logger.warn({ vhost, ...this.usage.limits }, 'Retained messages are at their limit; further ones are refused');
    this.hasRefused = true;
    return Outcome.refused;
  }

  private async countStored(): Promise<void> {
    const changed = new Set<string>();
    this.hasBegunCounting = true;
    this.changedWhileCounting = changed;
    for await (const page of this.log.pages(''))
      for (const message of page) if (!changed.has(message.routingKey)) this.usage.set(message);
    this.changedWhileCounting = undefined;
  }

  private removeSomeExpired(): void {
    const nowMs = this.clock.nowMs();
    for (let polls = 0; polls < EXPIRY_POLLS_PER_PUBLISH; polls++) {
      const routingKey = this.usage.pollExpired(nowMs);
      if (routingKey !== undefined) this.remove(routingKey);
    }
  }

  /** If anything was retained since `versionAtRead`, an expired message may have a successor, and nothing is removed. */
  private unexpired(messages: Message[], versionAtRead: number): Message[] {
    const nowMs = this.clock.nowMs();
    const hasExpired = (message: Message): boolean => expiryOf(message) <= nowMs;
    if (this.log.version === versionAtRead)
      for (const { routingKey } of messages.filter(hasExpired)) this.remove(routingKey);
    return messages.filter((message) => !hasExpired(message));
  }
}
