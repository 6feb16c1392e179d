import Denque from 'denque';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { Verdict } from '../../core/queue/verdict.ts';
import type { ConsumerOutput } from '../../core/session/adapter.ts';
import { notAllowed } from '../../message/errors.ts';
import { EMPTY_TABLE } from '../../message/field.ts';
import type { Message } from '../../message/message.ts';
import type { StompContext } from './context.ts';
import { checkUsable, type Destination, destinationHeaderOf, parseDestination, TEMP_QUEUE } from './destination.ts';
import { badValue, StompError } from './errors.ts';
import type { Frame, Headers } from './frame-parser.ts';
import { asksForDurable, consumerArgumentsOf, flagOf, numberOf } from './headers.ts';
import { MessageEncoder } from './message-encoder.ts';
import type { Queues } from './queues.ts';
import type { Transactions } from './transactions.ts';

const ACK_MODES = ['auto', 'client', 'client-individual'];
const SEPARATOR = '@@';
/** An id is repeated in each delivery. */
const MAX_ID_LENGTH = 1024;

/** How a frame names a subscription: by its id, or without one by its destination. */
interface Name {
  readonly id: string | undefined;
  readonly consumerTag: string;
  readonly description: string;
}

class Subscription implements ConsumerOutput {
  /** The tags that a cumulative ACK would cover, in order. Only for the mode `client`. */
  readonly unanswered: Denque<number> | undefined;
  private readonly encoder: MessageEncoder;

  constructor(
    { frames, version, sessionId }: StompContext,
    readonly name: Name,
    readonly destination: Destination | undefined,
    ackMode: string,
  ) {
    this.unanswered = ackMode === 'client' ? new Denque() : undefined;
    this.encoder = new MessageEncoder(frames, {
      subscription: name.id,
      idPrefix: name.consumerTag + SEPARATOR + sessionId + SEPARATOR,
      hasAckHeader: ackMode !== 'auto' && version === '1.2',
    });
  }

  deliver(deliveryTag: number, message: Message, redelivered: boolean): void {
    this.unanswered?.push(deliveryTag);
    this.encoder.write(deliveryTag, message, redelivered);
  }
}

/** One client's subscriptions and temporary queues, and its answers to their deliveries. */
export class Subscriptions {
  private readonly byTag = new Map<string, Subscription>();
  /** By the name that the client uses, the queue's own. */
  private readonly temporaryQueues = new Map<string, string>();

  constructor(
    private readonly context: StompContext,
    private readonly queues: Queues,
    private readonly transactions: Transactions,
  ) {}

  outputFor(consumerTag: string): ConsumerOutput {
    return this.byTag.get(consumerTag) as Subscription;
  }

  subscribe(headers: Headers, reply: () => void): Pending {
    const { channel, settings } = this.context;
    checkIdIfDurable(headers);
    const text = destinationHeaderOf('SUBSCRIBE', headers.get('destination'));
    const destination = parseDestination(text, settings.topicExchange);
    checkUsable(destination, text, 'SUBSCRIBE');
    const [name, ackMode, count] = [
      nameIn(headers, 'SUBSCRIBE'),
      headers.get('ack') ?? 'auto',
      headers.get('prefetch-count'),
    ];
    if (!ACK_MODES.includes(ackMode)) throw badValue('ack', ACK_MODES.join(' or '));
    const prefetch = count === undefined ? undefined : numberOf('prefetch-count', count, 0, 65_535);
    const request = {
      consumerTag: name.consumerTag,
      noAck: ackMode === 'auto',
      exclusive: false,
      arguments: consumerArgumentsOf(headers),
    };
    if (this.byTag.has(name.consumerTag)) {
      const detail = `A subscription identified by '${name.consumerTag}' already exists.`;
      return void this.context.refuse('Duplicated subscription identifier', notAllowed(detail));
    }
    return this.queues.withSource(destination, headers, (queue) => {
      // As in RabbitMQ, a prefetch also holds for later subscriptions that give none.
      if (prefetch !== undefined) channel.consuming.setPrefetch(prefetch, false);
      this.byTag.set(name.consumerTag, new Subscription(this.context, name, destination, ackMode));
      channel.consuming.consume({ ...request, queue }, reply);
    });
  }

  unsubscribe(headers: Headers, reply: () => void): Pending {
    checkIdIfDurable(headers);
    const { consumerTag, description } = nameIn(headers, 'UNSUBSCRIBE');
    const destination = this.byTag.get(consumerTag)?.destination;
    if (!destination) {
      const detail = `UNSUBSCRIBE must refer to an existing subscription.\nSubscription to "${description}" not found.\n`;
      throw new StompError('No subscription found', detail);
    }
    this.byTag.delete(consumerTag);
    this.context.channel.consuming.cancel(consumerTag);
    if (destination.kind === 'topic' && asksForDurable(headers))
      return this.queues.deleteDurable(destination, headers, reply);
    return void reply();
  }

  /** Returns the name of the queue behind `/temp-queue/NAME`, which the client is then subscribed to. */
  ensureTemporary(given: string): string {
    const queue = this.temporaryQueues.get(given) ?? this.queues.declareTemporary();
    const { consuming } = this.context.channel;
    const name = nameOfId(TEMP_QUEUE + given);
    const { consumerTag } = name;
    this.temporaryQueues.set(given, queue);
    if (consuming.subscriptions.has(consumerTag)) return queue;
    this.byTag.set(consumerTag, new Subscription(this.context, name, undefined, 'auto'));
    consuming.consume({ queue, consumerTag, noAck: true, exclusive: false, arguments: EMPTY_TABLE });
    return queue;
  }

  /** Carries out an ACK or a NACK. */
  answer({ command, headers }: Frame): void {
    const { channel, version, settings } = this.context;
    const header = version === '1.2' ? 'id' : 'message-id';
    const id = headers.get(header);
    if (id === undefined) throw new StompError('Missing header', `"${command}" must include the "${header}" header\n`);
    const tagAt = id.lastIndexOf(SEPARATOR);
    const sessionAt = tagAt < 2 ? -1 : id.lastIndexOf(SEPARATOR, tagAt - 2);
    const tag = Number(id.slice(tagAt + 2));
    if (sessionAt < 0 || !Number.isSafeInteger(tag) || tag < 1) {
      throw new StompError('Invalid header', `"${command}" must include a valid "${header}" header\n`);
    }
    const subscription = this.byTag.get(id.slice(0, sessionAt));
    // An id from an earlier connection has a tag that now belongs to another message.
    if (!subscription || id.slice(sessionAt + 2, tagAt) !== this.context.sessionId) {
      throw new StompError('Subscription not found', `Message with id "${id}" has no subscription`);
    }
    const requeues = command === 'NACK' && (flagOf(headers.get('requeue')) ?? settings.requeuesOnNack);
    const verdict: Verdict = command === 'ACK' ? 'ack' : requeues ? 'release' : 'discard';
    const transaction = this.transactions.join(headers);
    const { unanswered } = subscription;
    if (!unanswered) {
      channel.settle(tag, false, verdict);
      return;
    }
    const earlier: number[] = [];
    while ((unanswered.peekFront() ?? Infinity) < tag) earlier.push(unanswered.shift() as number);
    if (unanswered.peekFront() === tag) unanswered.shift();
    channel.settleWith(tag, earlier, verdict);
    transaction?.noteAnswered(unanswered, [...earlier, tag]);
  }

  onCancelled(consumerTag: string): void {
    const name = this.byTag.get(consumerTag)?.name;
    if (!name) return;
    this.byTag.delete(consumerTag);
    if (name.id?.startsWith(TEMP_QUEUE)) this.temporaryQueues.delete(name.id.slice(TEMP_QUEUE.length));
    const detail = `The server has canceled a subscription.\nNo more messages will be delivered for "${name.description}".\n`;
    this.context.frames.error('Server cancelled subscription', detail, {
      subscription: name.id ?? consumerTag.slice(2),
    });
  }
}

const nameOfId = (id: string): Name => ({ id, consumerTag: `T_${id}`, description: `id='${id}'` });

function nameIn(headers: Headers, command: string): Name {
  const [id, destination] = [headers.get('id'), headers.get('destination')];
  if (id?.startsWith(TEMP_QUEUE))
    throw new StompError('Invalid id', `${command} 'id' may not start with ${TEMP_QUEUE}\n`);
  if (id !== undefined && id.length > MAX_ID_LENGTH)
    throw badValue('id', `made of at most ${MAX_ID_LENGTH} characters`);
  if (id !== undefined) return nameOfId(id);
  if (destination !== undefined)
    return { id, consumerTag: `Q_${destination}`, description: `destination='${destination}'` };
  throw new StompError('Missing destination or id', `${command} must include a 'destination' or 'id' header`);
}

function checkIdIfDurable(headers: Headers): void {
  if (!asksForDurable(headers) || headers.has('id')) return;
  throw new StompError('Missing Header', "Header 'id' is required for durable subscriptions");
}
