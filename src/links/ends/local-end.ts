import Denque from 'denque';
import { Undecided, untilDecided } from '../../auth/undecided.ts';
import type { User } from '../../auth/user.ts';
import type { Broker } from '../../core/broker/broker.ts';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import type {
  ChannelOutput,
  ClientInfo,
  ConsumerOutput,
  Flushable,
  Requester,
  SessionAdapter,
} from '../../core/session/adapter.ts';
import type { Channel } from '../../core/session/channel.ts';
import type { Declaring, QueueStatus } from '../../core/session/declaring.ts';
import type { Session } from '../../core/session/session.ts';
import { summarizeAllowingTextCopyKeys } from '../../message/admission.ts';
import { EMPTY_TABLE, type FieldTable, field, tableOf } from '../../message/field.ts';
import { bodySize, type Message } from '../../message/message.ts';
import { withoutWillDelay } from '../../message/mqtt-facts.ts';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from '../../storage/catalog/definitions.ts';
import {
  CANCELLED,
  type End,
  type EndConsumer,
  type EndPublisher,
  type LinkMessage,
  undefinedIfMissing,
  withoutAckTimeout,
} from './end.ts';
import { LocalOutput } from './local-output.ts';

/** In the scheduler's units. */
const PUBLISH_UNITS = 3;
const MAX_UNSENT = 256;
/** No frame limits them here, and in a loop of links a header grows with each round. */
const MAX_PROPERTIES_BYTES = 256 * 1024;
const ANY_QUEUE = { durable: false, exclusive: false, autoDelete: false, arguments: EMPTY_TABLE };

/** An end in this broker: a session with one channel, which obeys the same rules and limits as any client's. */
export class LocalEnd implements End, SessionAdapter, ChannelOutput, Flushable {
  readonly hearsOfCancels = true;
  readonly isLink = true;
  readonly countsReturns = false;
  readonly mayHavePartitions = true;
  readonly info: ClientInfo;
  readonly output: LocalOutput;
  readonly uri: string;
  readonly vhost: string;
  readonly ended: Promise<Error | undefined>;
  publisher: EndPublisher | undefined = undefined;
  blockedFor: string | undefined = undefined;
  private resolveEnded = (_cause: Error | undefined): void => {};
  private failure: Error | undefined = undefined;
  private readonly requests = new Set<(error: Error) => void>();
  private readonly session: Session;
  private readonly channel: Channel;
  private consumer: EndConsumer | undefined = undefined;
  private consumerTag = '';
  // Publishes and acknowledgements wait here for a tick, because their caller may be in the middle of a queue's step.
  private readonly unsent = new Denque<{ message: LinkMessage; mandatory: boolean }>();
  private readonly unsentAcks = new Denque<{ tag: number; multiple: boolean }>();
  private publishCount = 0;
  /** The numbers of the unconfirmed publishes that were returned. */
  private readonly returned = new Denque<number>();

  /** Throws if the user may not enter the vhost. */
  constructor(
    private readonly broker: Broker,
    user: User,
    { shown, vhost }: Pick<AmqpUri, 'shown' | 'vhost'>,
    name: string,
  ) {
    const clientProperties = tableOf({ connection_name: field.string(name) });
    this.info = { peer: { name, isLoopback: true }, protocol: 'Direct 0-9-1', mechanism: '', clientProperties };
    this.uri = shown;
    this.vhost = vhost;
    this.ended = new Promise((resolve) => {
      this.resolveEnded = resolve;
    });
    this.output = new LocalOutput(broker.logger);
    this.session = broker.openSession(user, vhost, this);
    this.channel = this.session.openChannel(1, this);
    this.channel.startConfirming();
  }

  get clusterName(): string {
    return this.broker.federationName;
  }

  get hasRoom(): boolean {
    return this.session.acceptsInput && this.unsent.length < MAX_UNSENT;
  }

  get retriesPublishes(): boolean | undefined {
    return this.publisher?.retriesPublishes;
  }

  findQueue(name: string): Promise<QueueStatus | undefined> {
    return this.request<QueueStatus>((declaring, requester) =>
      declaring.declareQueue({ ...ANY_QUEUE, name, passive: true }, requester),
    ).catch(undefinedIfMissing);
  }

  async hasExchange(name: string): Promise<boolean> {
    const found = this.request<boolean>((declaring, { reply }) => {
      declaring.checkExchange(name);
      return void reply(true);
    });
    return (await found.catch(undefinedIfMissing)) ?? false;
  }

  declareQueue(definition: QueueDefinition): Promise<QueueStatus> {
    return this.request((declaring, requester) => declaring.declareQueue(definition, requester));
  }

  declareExchange(definition: ExchangeDefinition): Promise<void> {
    return this.request((declaring, requester) => declaring.declareExchange(definition, requester));
  }

  async deleteQueue(name: string): Promise<void> {
    const conditions = { ifUnused: false, ifEmpty: false };
    await this.request<number>((declaring, requester) => declaring.deleteQueue(name, conditions, requester));
  }

  deleteExchange(name: string): Promise<void> {
    return this.request((declaring, requester) => declaring.deleteExchange(name, false, requester));
  }

  bind(binding: BindingDefinition): Promise<void> {
    return this.request((declaring, requester) => declaring.bind(binding, requester));
  }

  unbind(binding: BindingDefinition): Promise<void> {
    return this.request((declaring, requester) => declaring.unbind(binding, requester));
  }

  async changeBindings(change: 'bind' | 'unbind', bindings: BindingDefinition[]): Promise<void> {
    await Promise.all(bindings.map((binding) => this[change](binding)));
  }

  async consume(consumer: EndConsumer): Promise<void> {
    const { consuming } = this.channel;
    const { queue, tag: consumerTag = '', noAck, prefetch } = consumer;
    this.consumer = consumer;
    this.consumerTag = await this.request<string>((_, { reply }) => {
      consuming.setPrefetch(prefetch, false);
      const request = { queue, consumerTag, noAck, exclusive: false, arguments: this.argumentsFor(consumer) };
      return void consuming.consume(request, reply);
    });
  }

  cancel(): Promise<void> {
    return this.request((_, { reply }) => void this.channel.consuming.cancel(this.consumerTag, reply));
  }

  setPaused(isPaused: boolean): void {
    this.output.setPaused(isPaused);
  }

  acknowledge(tag: number, multiple: boolean): void {
    if (this.unsentAcks.push({ tag, multiple }) === 1) this.output.beforeFlush(this);
  }

  publish(message: LinkMessage, mandatory: boolean): void {
    if (this.unsent.push({ message, mandatory }) === 1) this.output.beforeFlush(this);
  }

  async close(): Promise<void> {
    // The caller may be in the middle of a queue's step.
    await undefined;
    this.end(undefined);
  }

  // The core calls the rest.

  flush(): void {
    // A node that was paused must notice a lost lease before it moves a message.
    this.broker.clients.handoff?.checkLeases();
    try {
      this.sendAcks();
      while (this.session.acceptsInput && !this.unsent.isEmpty()) this.sendNext();
      this.session.flow.update();
    } catch (error) {
      if (error instanceof Undecided) this.session.flow.waitFor(error.answered);
      else this.end(error as Error);
    }
    if (this.hasRoom) this.publisher?.onRoom();
  }

  outputFor(): ConsumerOutput {
    return this;
  }

  deliver(tag: number, message: Message, redelivered: boolean): void {
    this.consumer?.onMessage(message, tag, redelivered);
  }

  returnMessage(): void {
    this.returned.push(this.publishCount + 1);
  }

  confirm(firstTag: number, lastTag: number, isAccepted: boolean): void {
    const outcome = isAccepted ? 'accepted' : 'refused';
    let nextTag = firstTag;
    while ((this.returned.peekFront() ?? Infinity) <= lastTag) {
      const tag = this.returned.shift() as number;
      if (tag > nextTag) this.publisher?.onConfirm(tag - nextTag, outcome);
      this.publisher?.onConfirm(1, 'unroutable');
      nextTag = tag + 1;
    }
    if (nextTag <= lastTag) this.publisher?.onConfirm(lastTag - nextTag + 1, outcome);
  }

  onConsumerCancelled(): void {
    this.output.beforeFlush({ flush: () => this.end(new Error(CANCELLED)) });
  }

  dismiss(error: Error): void {
    this.end(error);
  }

  fail(error: Error): void {
    this.end(error);
  }

  onBlocked(reason: string): void {
    this.blockedFor = reason;
  }

  onUnblocked(): void {
    this.blockedFor = undefined;
  }

  onFlowChanged(): void {
    this.output.beforeFlush(this);
  }

  private argumentsFor({ queue, arguments: given }: EndConsumer): FieldTable {
    const hasLimit = this.session.vhost.queues.get(queue)?.type.name === 'quorum';
    return hasLimit ? withoutAckTimeout(given) : given;
  }

  private sendAcks(): void {
    for (let next = this.unsentAcks.shift(); next; next = this.unsentAcks.shift()) {
      if (this.channel.isOpen) this.channel.settle(next.tag, next.multiple, 'ack');
    }
  }

  /** A message is not to blame for a link that stops, so its return does not count towards a delivery limit. */
  private releaseDeliveries(): void {
    const { deliveries } = this.channel;
    if (!deliveries.unanswered.some(({ queue }) => queue.settings.deliveryLimit < Infinity)) return;
    this.session.stopDeliveries();
    deliveries.settle(deliveries.claim(0, true), 'undo');
  }

  private sendNext(): void {
    const { flow, pendingDeaths } = this.session;
    const deaths = pendingDeaths.whenDone();
    if (deaths) {
      flow.waitFor(deaths);
      return;
    }
    const { message, mandatory } = this.unsent.peekFront() as { message: LinkMessage; mandatory: boolean };
    const { exchange, routingKey, bytes, bodyOffset, sections } = message;
    if (bodyOffset > MAX_PROPERTIES_BYTES)
      throw new Error(`a message's headers take more than ${MAX_PROPERTIES_BYTES} bytes. Links may form a loop`);
    const summary = summarizeAllowingTextCopyKeys(message);
    const mqtt = withoutWillDelay(message.mqtt);
    const bodyBytes = bodySize(message);
    const submission = { exchange, routingKey, bytes, bodyOffset, sections, mqtt, summary, bodyBytes };
    if (this.channel.publish(submission, mandatory) === 'later') return;
    this.unsent.shift();
    this.publishCount++;
    flow.spend(PUBLISH_UNITS + (bytes.length >> 11));
  }

  /** It starts a tick later, since its caller may be in the middle of a queue's step. */
  private async request<Result = void>(
    act: (declaring: Declaring, requester: Requester<Result> & { reply(result: Result): void }) => Pending,
  ): Promise<Result> {
    await undefined;
    let abandon = (_error: Error): void => {};
    return new Promise<Result>((reply, reject) => {
      abandon = reject;
      this.requests.add(reject);
      const attempt = (): Pending => {
        if (this.failure) throw this.failure;
        this.sendAcks();
        return act(this.session.declaring, { channel: this.channel, isWaiting: () => this.channel.isOpen, reply });
      };
      untilDecided(attempt).catch(reject);
    }).finally(() => this.requests.delete(abandon));
  }

  private end(cause: Error | undefined): void {
    if (this.failure) return;
    this.failure = cause ?? new Error('the link is closed');
    try {
      this.sendAcks();
      this.releaseDeliveries();
    } finally {
      this.unsent.clear();
      this.session.end();
      for (const reject of this.requests) reject(this.failure);
      this.resolveEnded(cause);
    }
  }
}
