// The queues that are migrated, what is published to them, and the check of what a broker then holds.
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { type ConsumeMessage, connect, type Options } from 'amqplib';

export interface Shape {
  readonly name: string;
  readonly arguments: Record<string, unknown>;
  /** The numbers of the messages, in the order of delivery. */
  order?(numbers: number[]): number[];
}

const EXCHANGE = 'orders';
const priorityOf = (number: number) => number % 4;

export const SHAPES: Shape[] = [
  { name: 'classic', arguments: {} },
  {
    name: 'priority',
    arguments: { 'x-max-priority': 3 },
    order: (numbers) => numbers.sort((a, b) => priorityOf(b) - priorityOf(a) || a - b),
  },
  { name: 'quorum', arguments: { 'x-queue-type': 'quorum' } },
  { name: 'single-active', arguments: { 'x-queue-type': 'quorum', 'x-single-active-consumer': true } },
  { name: 'stream', arguments: { 'x-queue-type': 'stream' } },
];

export const isStream = (shape: Shape) => shape.arguments['x-queue-type'] === 'stream';

const keyOf = (shape: Shape, number: number) => `${shape.name}.${number % 7}`;

/** Bytes that are not UTF-8, of many sizes, with a large one now and then. */
const bodyOf = (number: number) =>
  Buffer.alloc(number % 1000 === 999 ? 200_000 : number % 300, Buffer.of(255, number, 0));

function propertiesOf(number: number): Options.Publish {
  return {
    messageId: String(number),
    deliveryMode: 2,
    priority: priorityOf(number),
    userId: 'guest',
    contentType: 'application/octet-stream',
    timestamp: 1_700_000_000 + number,
    headers: { number, text: `ü${number}`, CC: ['nowhere'] },
  };
}

export async function fill(url: string, shape: Shape, count: number): Promise<void> {
  const connection = await connect(url);
  const channel = await connection.createConfirmChannel();
  await channel.assertExchange(EXCHANGE, 'topic');
  await channel.assertQueue(shape.name, { arguments: shape.arguments });
  await channel.bindQueue(shape.name, EXCHANGE, `${shape.name}.*`);
  for (let number = 0; number < count; number++) {
    channel.publish(EXCHANGE, keyOf(shape, number), bodyOf(number), propertiesOf(number));
    if (number % 1000 === 999) await channel.waitForConfirms();
  }
  await channel.waitForConfirms();
  await connection.close();
}

/** Consumes the whole queue, and throws at the first message that is not the next one, as it was published. */
export async function audit(url: string, shape: Shape, count: number, addedHeaders: string[] = []): Promise<void> {
  const numbers = Array.from({ length: count }, (_, number) => number);
  const order = shape.order?.(numbers) ?? numbers;
  const added = isStream(shape) ? ['x-stream-offset'] : addedHeaders;
  const connection = await connect(url);
  const channel = await connection.createChannel();
  try {
    assert.equal((await channel.checkQueue(shape.name)).messageCount, count, 'the count');
    await channel.prefetch(1000);
    await new Promise<void>((resolve, reject) => {
      let index = 0;
      const onMessage = (message: ConsumeMessage | null) => {
        const number = order[index++] as number;
        const [got, wanted] = [message && viewOf(message, added), expectedOf(shape, number)];
        if (!isDeepStrictEqual(got, wanted) || !message?.content.equals(bodyOf(number)))
          return reject(new Error(`message ${index} is ${JSON.stringify(got)}, not ${JSON.stringify(wanted)}`));
        channel.ack(message);
        if (index === count) resolve();
      };
      const given = isStream(shape) ? { 'x-stream-offset': 'first' } : {};
      channel.consume(shape.name, onMessage, { arguments: given }).catch(reject);
    });
  } finally {
    await channel.close();
    await connection.close();
  }
}

function expectedOf(shape: Shape, number: number) {
  return { exchange: EXCHANGE, routingKey: keyOf(shape, number), ...propertiesOf(number) };
}

function viewOf({ fields: { exchange, routingKey }, properties }: ConsumeMessage, added: string[]) {
  const given = Object.entries(properties).filter(([, value]) => value !== undefined);
  const headers = Object.entries(properties.headers ?? {}).filter(([name]) => !added.includes(name));
  return { exchange, routingKey, ...Object.fromEntries(given), headers: Object.fromEntries(headers) };
}
