import type { Message } from 'amqplib';
import { clientFor, textOf } from '../../support/stage.ts';

export const asStream = (more: object = {}) => ({ arguments: { 'x-queue-type': 'stream', ...more } });
export const keyed = (key: string) => ({ headers: { 'x-partition-key': key } });
export const offsetOf = (message: Message): number => message.properties.headers?.['x-stream-offset'];
export const partitionOf = (message: Message): number => message.properties.headers?.['x-stream-partition'];

export const FROM_FIRST = { 'x-stream-offset': 'first' };
export const inGroup = (name: string) => ({ ...FROM_FIRST, 'x-stream-group': name });

interface Stage {
  readonly url: string;
  advance(ms: number): Promise<void>;
}

/** Starts a consumer of the stream `events` on its own connection. It acknowledges nothing by itself. */
export async function readerOf(broker: Stage, given: object = FROM_FIRST, prefetch = 1000) {
  const client = await clientFor(broker.url);
  const arrived: Message[] = [];
  await client.prefetch(prefetch);
  const { consumerTag } = await client.consume('events', (message) => message && arrived.push(message), {
    arguments: given,
  });
  /** Waits until the broker has handled all that this client sent, and the client has received every reply. */
  const sync = async () => {
    await client.checkExchange('amq.direct');
    await broker.advance(0);
    await client.checkExchange('amq.direct');
  };
  /** Returns the deliveries since the last call. */
  const news = async () => {
    await sync();
    return arrived.splice(0);
  };
  return Object.assign(client, { consumerTag, sync, news, texts: async () => (await news()).map(textOf) });
}
