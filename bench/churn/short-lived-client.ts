// One short-lived client. Every name is new, so whatever the broker keeps under a name shows as growth.
import { randomBytes } from 'node:crypto';
import type { WireClient } from '../../compat/wire-client.ts';
import { callExpectingOk, openClient, takeDelivery, untilConfirmed } from '../client.ts';

/** Each kind of queue is used on its own channel. */
const QUEUE_KINDS = [
  { kind: 'durable', durable: true },
  { kind: 'exclusive', exclusive: true },
  { kind: 'auto-delete', durable: true, autoDelete: true },
];
const CHANNELS_PER_CLIENT = QUEUE_KINDS.length;

const MESSAGES = 4;
const ACKED = 2;
const BODY_BYTES = 2048;

/** Ways to disconnect, all of which leave messages unacknowledged. */
const DISCONNECTS: ((client: WireClient) => unknown)[] = [
  async (client) => {
    for (let channel = 1; channel <= CHANNELS_PER_CLIENT; channel++)
      await callExpectingOk(client, channel, 'channel.close');
    await client.close();
  },
  (client) => client.close(),
  (client) => client.socket.destroy(),
  (client) => client.socket.resetAndDestroy(),
];

export async function runShortLivedClient(url: string, number: number): Promise<void> {
  const client = await openClient(url);
  const exchange = `visit-${number}`;
  await callExpectingOk(client, 1, 'exchange.declare', { exchange, type: 'topic', durable: true, autoDelete: true });
  for (const [index, { kind, ...settings }] of QUEUE_KINDS.entries()) {
    const channel = index + 1;
    const queue = `${kind}-${number}`;
    if (channel > 1) await callExpectingOk(client, channel, 'channel.open');
    await callExpectingOk(client, channel, 'queue.declare', { queue, ...settings });
    await callExpectingOk(client, channel, 'queue.bind', { queue, exchange, routingKey: `${queue}.#` });
    await callExpectingOk(client, channel, 'queue.bind', { queue, exchange: 'amq.topic', routingKey: `*.${queue}` });
    await passMessages(client, channel, exchange, queue);
  }
  await DISCONNECTS[number % DISCONNECTS.length]?.(client);
  await collectLeftovers(url, `durable-${number}`);
}

async function passMessages(client: WireClient, channel: number, exchange: string, queue: string): Promise<void> {
  await callExpectingOk(client, channel, 'confirm.select');
  for (let index = 0; index < MESSAGES; index++) {
    client.publish(channel, { exchange, routingKey: `${queue}.${index}` }, randomBytes(BODY_BYTES), {
      deliveryMode: 2,
    });
  }
  await untilConfirmed(client, MESSAGES);
  await callExpectingOk(client, channel, 'basic.consume', { queue });
  for (let index = 0; index < MESSAGES; index++) await takeDelivery(client);
  client.send(channel, 'basic.ack', { deliveryTag: ACKED, multiple: true });
}

/** A second client receives what the first left unacknowledged, and deletes the one queue that outlives them. */
async function collectLeftovers(url: string, queue: string): Promise<void> {
  const client = await openClient(url);
  await callExpectingOk(client, 1, 'basic.consume', { queue });
  for (let index = ACKED; index < MESSAGES; index++) {
    const { method } = await takeDelivery(client);
    if (!method.redelivered) throw new Error(`a message from ${queue} came again without being marked`);
  }
  await callExpectingOk(client, 1, 'queue.delete', { queue });
  await client.close();
}
