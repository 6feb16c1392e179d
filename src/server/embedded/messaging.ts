import { types } from 'node:util';
import Denque from 'denque';
import { OPERATOR } from '../../auth/user.ts';
import type { Broker } from '../../core/broker/broker.ts';
import { trustedCaller } from '../../core/vhost/caller.ts';
import { checkBodySize, draftMessage } from '../../message/admission.ts';
import type { Content } from '../../message/content.ts';
import { preconditionFailed } from '../../message/errors.ts';
import { PROPERTIES, type Properties } from '../../message/generated/properties.ts';
import { bodyOf, propertiesOf } from '../../message/message.ts';
import { exactPropertiesOf, propertiesFrom, tableFrom } from '../../message/plain.ts';
import { DIRECT_REPLY_TO } from '../../message/properties.ts';
import { checkShortString } from '../../message/text.ts';
import type { AmqpServer } from '../../protocols/amqp091/amqp-server.ts';
import { Client, type Incoming } from '../../protocols/amqp091/client/client.ts';
import { Refusal } from '../../protocols/amqp091/client/link.ts';
import { ReplyCode } from '../../protocols/amqp091/codec/generated/protocol.ts';
import { checkOptionNames } from '../../runtime/option-names.ts';
import type { ConsumeOptions, Delivery, Message, Messaging, PublishOptions } from './types.ts';

const DEFAULT_PREFETCH = 100;
const PUBLISH_OPTIONS = ['vhost', ...PROPERTIES.map(({ name }) => name)];

export function messageOf(content: Content & { exchange: string; routingKey: string }): Message {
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

/** A client in the broker's own process. It speaks AMQP through a pipe, so every rule is the same as on a socket. */
export class InProcessMessaging implements Messaging {
  /** By vhost. */
  private readonly publishers = new Map<string, Promise<Client>>();

  constructor(
    private readonly broker: Broker,
    private readonly amqp: AmqpServer,
  ) {}

  readonly publish: Messaging['publish'] = async (exchange, routingKey, given, options = {}) => {
    if (typeof given !== 'string' && !types.isUint8Array(given))
      throw new TypeError('The body must be a string or a Uint8Array.');
    const { vhost = this.broker.settings.defaultVhost } = options;
    // Copied before any waiting, so that the caller may change them at once.
    const [body, properties] = [Buffer.from(given), propertiesOfOptions(options)];
    // On the channel, a bad publish would take those of others down with it.
    this.broker.vhost(vhost).exchangeForPublishing(exchange, trustedCaller().access);
    checkBodySize(body.length, this.broker.settings.maxBodyBytes);
    draftMessage(exchange, checkShortString(routingKey, 'the routing key'), properties);
    if (properties.replyTo === DIRECT_REPLY_TO) throw preconditionFailed('direct reply-to needs an AMQP client');
    const client = await this.publisherFor(vhost);
    return { routed: await client.publish({ exchange, routingKey, properties, body }) };
  };

  readonly consume: Messaging['consume'] = (queue, options = {}) => this.deliveries(queue, options);

  private async *deliveries(queue: string, options: ConsumeOptions): AsyncGenerator<Delivery> {
    checkOptionNames(options, ['vhost', 'prefetch', 'arguments', 'signal']);
    const { vhost = this.broker.settings.defaultVhost, prefetch = DEFAULT_PREFETCH, signal } = options;
    if (!Number.isInteger(prefetch) || prefetch < 1 || prefetch > 65_535) {
      throw new TypeError("The option 'prefetch' must be a whole number from 1 to 65535.");
    }
    const client = await this.connect(vhost);
    const waiting = new Denque<Incoming<'basic.deliver'>>();
    let wake = (): void => {};
    const changed = (): Promise<void> =>
      new Promise((resolve) => {
        wake = resolve;
      });
    const onChange = (): void => wake();
    signal?.addEventListener('abort', onChange);
    void client.ended.then(onChange);
    try {
      await client.consume(checkShortString(queue, "the queue's name"), {
        prefetch,
        arguments: tableFrom(options.arguments ?? {}),
        onMessage: (message) => waiting.push(message) && wake(),
      });
      while (!signal?.aborted && !client.link.failure) {
        const next = waiting.shift();
        if (next) yield deliveryOf(client, next);
        else await changed();
      }
      const { failure } = client.link;
      if (failure && !(failure instanceof Refusal && failure.code === ReplyCode.CONNECTION_FORCED)) throw failure;
    } finally {
      signal?.removeEventListener('abort', onChange);
      await client.close().catch(() => {});
    }
  }

  private publisherFor(vhost: string): Promise<Client> {
    const known = this.publishers.get(vhost);
    if (known) return known;
    const opened = this.connect(vhost);
    const forget = (): void => void this.publishers.delete(vhost);
    this.publishers.set(vhost, opened);
    opened.then((client) => client.ended).then(forget, forget);
    return opened;
  }

  private async connect(vhost: string): Promise<Client> {
    return Client.over(this.amqp.connectAs(OPERATOR, vhost));
  }
}

function propertiesOfOptions(options: PublishOptions): Properties {
  checkOptionNames(options, PUBLISH_OPTIONS);
  return { deliveryMode: 2, ...propertiesFrom({ ...options }) };
}

function deliveryOf(client: Client, incoming: Incoming<'basic.deliver'>): Delivery {
  let isAnswered = false;
  const answer = (verdict: 'ack' | 'reject' | 'requeue') => (): void => {
    if (!isAnswered) client.settle(incoming.deliveryTag, verdict);
    isAnswered = true;
  };
  const { redelivered } = incoming;
  return Object.assign(messageOf(incoming), {
    redelivered,
    ack: answer('ack'),
    reject: answer('reject'),
    requeue: answer('requeue'),
  });
}
