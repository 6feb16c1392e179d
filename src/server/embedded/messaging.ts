import { types } from 'node:util';
import Denque from 'denque';
import { OPERATOR } from '../../auth/user.ts';
import type { Broker } from '../../core/broker/broker.ts';
import type { Verdict } from '../../core/queue/verdict.ts';
import { submissionOf } from '../../message/admission.ts';
import type { Content } from '../../message/content.ts';
import { BrokerError, preconditionFailed } from '../../message/errors.ts';
import { PROPERTIES, type Properties } from '../../message/generated/properties.ts';
import { bodyOf, propertiesOf } from '../../message/message.ts';
import { exactPropertiesOf, propertiesFrom, tableFrom } from '../../message/plain.ts';
import { DIRECT_REPLY_TO } from '../../message/properties.ts';
import { checkShortString } from '../../message/text.ts';
import { inAmqpTerms } from '../../protocols/amqp091/codec/protocol-error.ts';
import { InProcessClient } from '../../protocols/in-process/client.ts';
import { checkOptionNames } from '../../runtime/option-names.ts';
import { nextTurn } from '../../runtime/real-time.ts';
import type { ConsumeOptions, Delivery, Message, Messaging, PublishOptions } from './types.ts';

const DEFAULT_PREFETCH = 100;
/** A loop over messages that are in memory never waits for I/O, and would otherwise starve every socket. */
const DELIVERIES_PER_TURN = 256;
const PUBLISH_OPTIONS = ['vhost', ...PROPERTIES.map(({ name }) => name)];

type RoutedContent = Content & { readonly exchange: string; readonly routingKey: string };

export function messageOf(content: RoutedContent): Message {
  const body = Buffer.from(bodyOf(content));
  return {
    exchange: content.exchange,
    routingKey: content.routingKey,
    properties: exactPropertiesOf(propertiesOf(content)),
    body,
    get text() {
      return body.toString();
    },
  };
}

/** The embedded API's `publish` and `consume`. They have every right, and obey the same rules as any client. */
export class InProcessMessaging implements Messaging {
  /** By vhost. */
  private readonly publishers = new Map<string, InProcessClient>();

  constructor(private readonly broker: Broker) {}

  readonly publish: Messaging['publish'] = (exchange, routingKey, given, options = {}) => {
    try {
      if (typeof given !== 'string' && !types.isUint8Array(given))
        throw new TypeError('The body must be a string or a Uint8Array.');
      const properties = propertiesOfOptions(options);
      if (properties.replyTo === DIRECT_REPLY_TO) throw preconditionFailed('direct reply-to needs an AMQP client');
      const body = typeof given === 'string' ? Buffer.from(given) : given;
      // The submission is a copy, so the caller may change its body at once.
      const submission = submissionOf(exchange, checkShortString(routingKey, 'the routing key'), properties, body);
      return this.publisherFor(options.vhost ?? this.broker.settings.defaultVhost).publish(submission);
    } catch (error) {
      return Promise.reject(error);
    }
  };

  readonly consume: Messaging['consume'] = (queue, options = {}) => this.deliveries(queue, options);

  private async *deliveries(queue: string, options: ConsumeOptions): AsyncGenerator<Delivery> {
    checkOptionNames(options, ['vhost', 'prefetch', 'arguments', 'signal']);
    const { vhost = this.broker.settings.defaultVhost, prefetch = DEFAULT_PREFETCH, signal } = options;
    if (!Number.isInteger(prefetch) || prefetch < 1 || prefetch > 65_535) {
      throw new TypeError("The option 'prefetch' must be a whole number from 1 to 65535.");
    }
    const waiting = new Denque<() => Delivery>();
    let wake = (): void => {};
    const changed = (): Promise<void> =>
      new Promise((resolve) => {
        wake = resolve;
      });
    const onChange = (): void => wake();
    let opened: InProcessClient | undefined;
    try {
      const client = new InProcessClient(this.broker, OPERATOR, vhost);
      opened = client;
      client.onFailure.add(onChange);
      signal?.addEventListener('abort', onChange);
      client.consume(checkShortString(queue, "the queue's name"), {
        prefetch,
        arguments: tableFrom(options.arguments ?? {}),
        onMessage: (message, tag, redelivered) => {
          waiting.push(() => deliveryOf(message, redelivered, (verdict) => client.settle(tag, false, verdict)));
          wake();
        },
      });
      for (let count = 1; !signal?.aborted && !client.failure; count++) {
        const next = waiting.shift();
        if (next) yield next();
        else await changed();
        if (count % DELIVERIES_PER_TURN === 0) await nextTurn();
      }
      const { failure } = client;
      if (failure && !(failure instanceof BrokerError && failure.kind === 'CONNECTION_FORCED')) throw failure;
    } catch (thrown) {
      throw inAmqpTerms(thrown);
    } finally {
      signal?.removeEventListener('abort', onChange);
      await opened?.close().catch(() => {});
    }
  }

  private publisherFor(vhost: string): InProcessClient {
    const known = this.publishers.get(vhost);
    if (known) return known;
    const client = new InProcessClient(this.broker, OPERATOR, vhost);
    client.onFailure.add(() => this.publishers.delete(vhost));
    this.publishers.set(vhost, client);
    return client;
  }
}

function propertiesOfOptions(options: PublishOptions): Properties {
  checkOptionNames(options, PUBLISH_OPTIONS);
  return { deliveryMode: 2, ...propertiesFrom({ ...options }) };
}

function deliveryOf(message: RoutedContent, redelivered: boolean, settle: (verdict: Verdict) => void): Delivery {
  let isAnswered = false;
  const answer = (verdict: Verdict) => (): void => {
    if (!isAnswered) settle(verdict);
    isAnswered = true;
  };
  return Object.assign(messageOf(message), {
    redelivered,
    ack: answer('ack'),
    reject: answer('reject'),
    requeue: answer('requeue'),
  });
}
