// The API in which scenarios are written. Each call adds a step to the script and returns the client, for chaining.
import { methodSpecs } from '../../../spec/spec.ts';
import { VERSION_NAMES, type VersionName } from '../../../src/core/version/versions.ts';
import type { Properties } from '../../../src/message/generated/properties.ts';
import type { MethodName } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';
import { type Fields, method, type Received, type WireClient } from '../../wire-client.ts';
import { showBytes, showMethod } from './notation.ts';
import type { Peer } from './peer.ts';
import type { Difference } from './transcript.ts';
import { type Table, toTable } from './values.ts';

export interface Step {
  label: string;
  /** May return observations of its own, beside those that the connections report. */
  act(): Promise<string[] | undefined>;
  differences?: Partial<Record<VersionName, Difference>>;
}

/** A method's flags and its arguments together, as in `{ durable: true, 'x-expires': 1000 }`. */
export type Options = Table;

export interface PublishOptions extends Omit<Properties, 'headers'> {
  headers?: Table;
  mandatory?: true;
  immediate?: true;
  /** Publishes this many copies without pausing. */
  times?: number;
}

const MAX_DRAINED = 50;
const SPECS = new Map(methodSpecs.map((spec) => [spec.name, spec]));

/** One channel of one connection. */
export class Client {
  constructor(
    private readonly script: Step[],
    private readonly peer: Peer,
    private readonly number = 1,
  ) {}

  /** Another channel of the same connection. */
  channel(number: number): Client {
    return new Client(this.script, this.peer, number);
  }

  queue(queue: string, options?: Options): this {
    return this.call('queue.declare', { queue }, options);
  }

  quorumQueue(queue: string, options?: Options): this {
    return this.queue(queue, { durable: true, 'x-queue-type': 'quorum', ...options });
  }

  /** A passive declare, which answers with the queue's counts. */
  inspect(queue: string): this {
    return this.queue(queue, { passive: true });
  }

  purge(queue: string, options?: Options): this {
    return this.call('queue.purge', { queue }, options);
  }

  deleteQueue(queue: string, options?: Options): this {
    return this.call('queue.delete', { queue }, options);
  }

  exchange(exchange: string, type: string, options?: Options): this {
    return this.call('exchange.declare', { exchange, type }, options);
  }

  inspectExchange(exchange: string): this {
    return this.exchange(exchange, '', { passive: true });
  }

  deleteExchange(exchange: string, options?: Options): this {
    return this.call('exchange.delete', { exchange }, options);
  }

  bind(queue: string, exchange: string, routingKey = '', options?: Options): this {
    return this.call('queue.bind', { queue, exchange, routingKey }, options);
  }

  unbind(queue: string, exchange: string, routingKey = '', options?: Options): this {
    return this.call('queue.unbind', { queue, exchange, routingKey }, options);
  }

  bindExchange(destination: string, source: string, routingKey = '', options?: Options): this {
    return this.call('exchange.bind', { destination, source, routingKey }, options);
  }

  unbindExchange(destination: string, source: string, routingKey = '', options?: Options): this {
    return this.call('exchange.unbind', { destination, source, routingKey }, options);
  }

  publish(exchange: string, routingKey: string, body: string | Buffer, options: PublishOptions = {}): this {
    const { mandatory = false, immediate = false, headers, times = 1, ...rest } = options;
    const fields = { exchange, routingKey, mandatory, immediate };
    const properties = { ...rest, headers: headers && toTable(headers) };
    const label = showMethod(method('basic.publish', fields), properties, Buffer.from(body));
    return this.step(times > 1 ? `${label}, ${times} times` : label, async () => {
      const wire = await this.peer.channel(this.number);
      const named = this.peer.normaliser.withRealNames(fields);
      for (let count = 0; count < times; count++) wire.publish(this.number, named, body, properties);
      await this.peer.awaitConfirm(this.number, times);
    });
  }

  /** Publishes through the default exchange. */
  send(queue: string, body: string | Buffer, options?: PublishOptions): this {
    return this.publish('', queue, body, options);
  }

  fill(queue: string, ...bodies: string[]): this {
    for (const body of bodies) this.send(queue, body);
    return this;
  }

  get(queue: string, options?: Options): this {
    return this.call('basic.get', { queue }, options);
  }

  /** Gets without acknowledgement until the queue is empty. */
  drain(queue: string): this {
    return this.step(`drains ${queue}`, async () => {
      const wire = await this.peer.channel(this.number);
      const replies: Received[] = [];
      do replies.push(await wire.call(this.number, 'basic.get', { queue, noAck: true }));
      while (replies.at(-1)?.method.name === 'basic.get-ok' && replies.length < MAX_DRAINED);
      wire.inbox.push(...replies.filter((reply, index) => index === 0 || reply.method.name !== 'basic.get-empty'));
    });
  }

  /** Purges the queues, and reports one name for each message that they held. */
  whoReceived(queues: string[]): this {
    return this.observe('purges the queues', async (wire, channel) => {
      const receivers: string[] = [];
      for (const queue of queues) {
        wire.send(channel, 'queue.purge', { queue });
        const { method: purged } = await wire.expect(channel, 'queue.purge-ok');
        receivers.push(...new Array<string>(purged.messageCount).fill(queue));
      }
      return `received by ${receivers.join(' | ') || 'none'}`;
    });
  }

  consume(queue: string, consumerTag: string, options?: Options): this {
    return this.call('basic.consume', { queue, consumerTag }, options);
  }

  cancel(consumerTag: string, options?: Options): this {
    return this.call('basic.cancel', { consumerTag }, options);
  }

  prefetch(prefetchCount: number, options?: Options): this {
    return this.call('basic.qos', { prefetchCount }, options);
  }

  ack(deliveryTag: number, options?: Options): this {
    return this.call('basic.ack', { deliveryTag }, options);
  }

  nack(deliveryTag: number, options?: Options): this {
    return this.call('basic.nack', { deliveryTag }, options);
  }

  reject(deliveryTag: number, options?: Options): this {
    return this.call('basic.reject', { deliveryTag }, options);
  }

  requeue(deliveryTag: number): this {
    return this.nack(deliveryTag, { requeue: true });
  }

  recover(): this {
    return this.call('basic.recover', { requeue: true });
  }

  confirms(): this {
    return this.call('confirm.select');
  }

  transactions(): this {
    return this.call('tx.select');
  }

  commit(): this {
    return this.call('tx.commit');
  }

  rollback(): this {
    return this.call('tx.rollback');
  }

  close(): this {
    return this.call('channel.close', { replyCode: 200 });
  }

  disconnect(): this {
    this.channel(0).call('connection.close', { replyCode: 200 });
    return this;
  }

  hangUp(): this {
    return this.step('hangs up', () => this.peer.leave());
  }

  /** Sends any method, and waits for its reply if it has one. */
  call<Name extends MethodName>(name: Name, given: Fields<Name> = {}, options: Options = {}): this {
    const fields = { ...given, ...fieldsOf(name, options) };
    const isAnswered = SPECS.has(`${name}-ok`) && !options.nowait;
    return this.step(showMethod(method(name, fields)), async () => {
      if (isAnswered) return this.peer.call(this.number, name, fields);
      (await this.peer.channel(this.number)).send(this.number, name, this.peer.normaliser.withRealNames(fields));
    });
  }

  /** Opens the channel now, for a scenario that goes on to write raw frames. */
  open(): this {
    return this.step('opens', async () => void (await this.peer.channel(this.number)));
  }

  /** Writes one method frame, whatever state the channel is in, and waits for nothing. */
  method<Name extends MethodName>(name: Name, fields: Fields<Name> = {}): this {
    return this.raw(showMethod(method(name, fields)), (wire) => wire.send(this.number, name, fields));
  }

  frame(label: string, type: number, payload?: Buffer, end?: number): this {
    return this.raw(`writes ${label}`, (wire) => wire.sendFrame(type, this.number, payload, end));
  }

  bytes(latin1: string): this {
    const bytes = Buffer.from(latin1, 'latin1');
    return this.raw(`writes ${showBytes(bytes)}`, (wire) => wire.socket.write(bytes));
  }

  raw(label: string, write: (wire: WireClient) => void): this {
    return this.step(label, async () => {
      this.peer.isRaw = true;
      write(await this.peer.connection());
    });
  }

  /** Adds a step that uses the wire client directly and returns a summary of what it saw. */
  observe(label: string, inspect: (wire: WireClient, channel: number) => Promise<string> | string): this {
    const act = async (): Promise<string[]> => [await inspect(await this.peer.channel(this.number), this.number)];
    this.script.push({ label: `${this.peer.name}${this.number} ${label}`, act });
    return this;
  }

  /** Declares that Leveret deliberately answers the last step differently. */
  onLeveret(reason: string, ...observed: string[]): this {
    return this.onLeveretAs(VERSION_NAMES, reason, ...observed);
  }

  /** As `onLeveret`, for only some of the versions that Leveret imitates. */
  onLeveretAs(versions: readonly VersionName[], reason: string, ...observed: string[]): this {
    const step = this.script.at(-1);
    if (!step) throw new Error('a difference must follow the step that shows it');
    for (const version of versions) step.differences = { ...step.differences, [version]: { reason, observed } };
    return this;
  }

  private step(label: string, act: () => Promise<void>): this {
    this.script.push({ label: `${this.peer.name}${this.number} ${label}`, act: () => act().then(() => undefined) });
    return this;
  }
}

function fieldsOf(name: MethodName, options: Options): object {
  const fields = SPECS.get(name)?.fields.map((spec) => spec.name) ?? [];
  const flags = Object.entries(options).filter(([key]) => fields.includes(key));
  const rest = Object.entries(options).filter(([key]) => !fields.includes(key));
  if (rest.length === 0) return Object.fromEntries(flags);
  if (!fields.includes('arguments')) throw new Error(`${name} has no field ${rest.map(([key]) => key)}`);
  return { ...Object.fromEntries(flags), arguments: toTable(Object.fromEntries(rest)) };
}
