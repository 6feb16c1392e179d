// One operation at a time through amqplib with its default options, which leave Nagle's algorithm on. Prints JSON.
import { randomBytes, randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Channel, type ChannelModel, connect } from 'amqplib';
import { startMeter } from '../../src/cli/perf/meter.ts';
import type { DEFAULTS_WORKLOADS } from './plan.ts';

type Operation = () => Promise<void>;

const SMALL = randomBytes(16);
const PAGE = randomBytes(4096);
const REFILL_MESSAGES = 500;

const [url = '', workload = '', ...numbers] = process.argv.slice(2);
const [brokerPid, warmUpSeconds = 0, seconds = 0] = numbers.map(Number);
const connections: ChannelModel[] = [];

const PREPARE: Record<(typeof DEFAULTS_WORKLOADS)[number], () => Promise<Operation>> = {
  /** Both sides ack what they get, and publish a turn later. */
  async rpc() {
    const [client, server] = [await (await open()).createChannel(), await (await open()).createChannel()];
    const [requests, replies] = [await declare(server), await declare(client)];
    let onReply = (): void => {};
    await server.consume(requests, async (request) => {
      if (!request) return;
      server.ack(request);
      await nextTurn();
      server.sendToQueue(request.properties.replyTo, request.content);
    });
    await client.consume(replies, (reply) => {
      if (reply) client.ack(reply);
      onReply();
    });
    return async () => {
      await nextTurn();
      await new Promise<void>((resolve) => {
        onReply = resolve;
        client.sendToQueue(requests, SMALL, { replyTo: replies });
      });
    };
  },

  async 'confirmed 4 KiB'() {
    const channel = await (await open()).createConfirmChannel();
    const queue = await declare(channel);
    return () => {
      channel.sendToQueue(queue, PAGE, { persistent: true });
      return channel.waitForConfirms();
    };
  },

  async 'get and ack'() {
    const channel = await (await open()).createChannel();
    const queue = await declare(channel);
    const refill = (): void => {
      for (let count = 0; count < REFILL_MESSAGES; count++) channel.sendToQueue(queue, SMALL);
    };
    refill();
    return async () => {
      const message = await channel.get(queue);
      if (!message) throw new Error('the queue is empty');
      channel.ack(message);
      if (message.fields.messageCount === 0) refill();
      await nextTurn();
    };
  },
};

const declared: [Channel, string][] = [];
const operation = await PREPARE[workload as keyof typeof PREPARE]();
await repeatFor(warmUpSeconds);
const stopMeter = startMeter(brokerPid);
const throughput = stopMeter(await repeatFor(seconds));
for (const [channel, queue] of declared) await channel.deleteQueue(queue);
await Promise.all(connections.map((connection) => connection.close()));
console.log(JSON.stringify({ ...throughput, window: 1 }));

async function open(): Promise<ChannelModel> {
  const connection = await connect(url);
  connections.push(connection);
  return connection;
}

async function declare(channel: Channel): Promise<string> {
  const { queue } = await channel.assertQueue(`perf-${randomUUID().slice(0, 8)}`, { durable: true });
  declared.push([channel, queue]);
  return queue;
}

async function repeatFor(durationSeconds: number): Promise<number> {
  const endMs = performance.now() + durationSeconds * 1000;
  let count = 0;
  for (; performance.now() < endMs; count++) await operation();
  return count;
}
