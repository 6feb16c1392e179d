import type { User } from '../../auth/user.ts';
import type { Broker } from '../../core/broker/broker.ts';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { Verdict } from '../../core/queue/verdict.ts';
import type {
  ChannelOutput,
  ClientInfo,
  ConsumerOutput,
  Requester,
  SessionAdapter,
} from '../../core/session/adapter.ts';
import type { Channel } from '../../core/session/channel.ts';
import type { GetResult } from '../../core/session/consuming.ts';
import type { Declaring } from '../../core/session/declaring.ts';
import type { Session } from '../../core/session/session.ts';
import type { Submission } from '../../message/admission.ts';
import { EMPTY_TABLE, type FieldTable } from '../../message/field.ts';
import type { Message } from '../../message/message.ts';
import { consumerCancelled } from '../shared/client-errors.ts';
import { InProcessOutput } from './output.ts';
import { InProcessPublisher } from './publisher.ts';

const INFO: ClientInfo = {
  peer: { name: 'in-process', isLoopback: true },
  protocol: 'in-process',
  mechanism: '',
  clientProperties: EMPTY_TABLE,
};
const CONSUMER_TAG = 'leveret';

export interface InProcessConsumer {
  readonly prefetch: number;
  readonly arguments: FieldTable;
  /** Called in the middle of a queue's step, so it must only take note of the message. */
  onMessage(message: Message, deliveryTag: number, redelivered: boolean): void;
}

/** A session with one channel, as promises. The HTTP API and the embedded API use it. */
export class InProcessClient implements SessionAdapter, ChannelOutput {
  readonly hearsOfCancels = true;
  readonly info = INFO;
  readonly output: InProcessOutput;
  /** Why the broker has ended this client, if it has. */
  failure: Error | undefined = undefined;
  /** Each is called when the broker ends this client. */
  readonly onFailure = new Set<(error: Error) => void>();
  private readonly session: Session;
  private readonly channel: Channel;
  private readonly publisher: InProcessPublisher;
  private consumer: InProcessConsumer | undefined = undefined;

  /** Throws if the user may not enter the vhost. */
  constructor(broker: Broker, user: User, vhost: string) {
    this.output = new InProcessOutput(broker.logger);
    this.session = broker.openSession(user, vhost, this);
    this.channel = this.session.openChannel(1, this);
    this.publisher = new InProcessPublisher(this.session, this.channel);
  }

  /** Resolves when the message is confirmed. */
  publish(submission: Submission): Promise<{ routed: boolean }> {
    return this.publisher.publish(submission);
  }

  /** Resolves when the change is in force. `close` waits until it is stored. */
  declare(change: (declaring: Declaring, requester: Requester<unknown>) => Pending): Promise<void> {
    return this.unlessFailed(() => change(this.session.declaring, { isWaiting: () => this.channel.isOpen }));
  }

  /** Resolves with undefined if the queue is empty. */
  async get(queue: string, noAck: boolean): Promise<GetResult | undefined> {
    let result: GetResult | undefined;
    await this.unlessFailed(() =>
      this.channel.consuming.get(queue, noAck, (got) => {
        result = got;
      }),
    );
    return result;
  }

  /** Makes statistics show this client's gets as no-ack, and leave out its acks. */
  countAsNoAck(): void {
    this.channel.deliveries.countsAsNoAck = true;
  }

  /** A client has at most one consumer, and fails if the broker cancels it. */
  consume(queue: string, consumer: InProcessConsumer): void {
    const { consuming } = this.channel;
    this.consumer = consumer;
    consuming.setPrefetch(consumer.prefetch, false);
    consuming.consume({
      queue,
      consumerTag: CONSUMER_TAG,
      noAck: false,
      exclusive: false,
      arguments: consumer.arguments,
    });
  }

  /** Does nothing once the client has ended, because its deliveries are back in their queues by then. */
  settle(deliveryTag: number, multiple: boolean, verdict: Verdict): void {
    if (this.channel.isOpen) this.channel.settle(deliveryTag, multiple, verdict);
  }

  /** Requeues what is unacknowledged. Resolves when all that the client did is stored, and rejects if it cannot be. */
  close(): Promise<void> {
    return this.session.close();
  }

  /** As `close`, without the wait. */
  end(): void {
    this.session.end();
  }

  // The core calls the rest.

  outputFor(): ConsumerOutput {
    return this;
  }

  deliver(deliveryTag: number, message: Message, redelivered: boolean): void {
    this.consumer?.onMessage(message, deliveryTag, redelivered);
  }

  /** The result of `publish` says whether the message was routed. */
  returnMessage(): void {}

  confirm(firstTag: number, lastTag: number, isAccepted: boolean): void {
    this.publisher.confirm(lastTag - firstTag + 1, isAccepted);
  }

  onConsumerCancelled(): void {
    this.noteFailure(consumerCancelled());
    // The queue is in the middle of a step, so the deliveries go back a tick later.
    this.output.beforeFlush({ flush: () => this.session.end() });
  }

  dismiss(error: Error): void {
    this.fail(error);
  }

  fail(error: Error): void {
    this.session.end();
    this.noteFailure(error);
  }

  beforeDrain(): void {
    this.publisher.sendAll();
  }

  onBlocked(): void {}

  onUnblocked(): void {}

  onFlowChanged(): void {
    this.output.beforeFlush(this.publisher);
  }

  private noteFailure(error: Error): void {
    if (this.failure) return;
    this.failure = error;
    this.publisher.fail(error);
    for (const listener of this.onFailure) listener(error);
  }

  /** A read that an operation waits for never ends if its vhost is closed meanwhile. */
  private async unlessFailed(operation: () => Pending): Promise<void> {
    if (this.failure) throw this.failure;
    const pending = operation();
    if (!pending) return;
    await new Promise<void>((resolve, reject) => {
      this.onFailure.add(reject);
      pending.then(resolve, reject).finally(() => this.onFailure.delete(reject));
    });
  }
}
