import { bodySize, type Message } from '../../message/message.ts';
import type { Clock } from '../../runtime/clock.ts';
import type { RetainedLog } from '../../storage/queues/retained-log.ts';
import { wordsOf } from '../exchange/topic.ts';
import { TopicMatcher } from '../exchange/topic-matcher.ts';
import { Outcome, type Sink } from '../queue/sink.ts';

/** The last message that was published to each topic with MQTT's retain flag. A topic is a routing key here. */
export class RetainedMessages implements Sink {
  /** What the record of losses and the firehose call it. No queue can have this name. */
  readonly name = 'amq.retained';
  routedIn = 0;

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
    if (bodySize(message) > 0) this.log.put(message);
    else this.log.remove(message.routingKey);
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
    for await (const page of this.log.pages('')) for (const { routingKey } of page) this.log.remove(routingKey);
  }

  /** If anything was retained since `versionAtRead`, an expired message may have a successor, and nothing is removed. */
  private unexpired(messages: Message[], versionAtRead: number): Message[] {
    const nowMs = this.clock.nowMs();
    const hasExpired = ({ arrivedAtMs, ttlMs = Infinity }: Message): boolean => arrivedAtMs + ttlMs <= nowMs;
    if (this.log.version === versionAtRead)
      for (const { routingKey } of messages.filter(hasExpired)) this.log.remove(routingKey);
    return messages.filter((message) => !hasExpired(message));
  }
}
