// Probes use a separate channel, so that inspecting a queue changes nothing that the program can see.
import { ReplyCode } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import type { Received, WireClient } from '../wire-client.ts';

const PROBE_CHANNEL = 99;
const opened = new WeakSet<WireClient>();

export type Reading = { ready: number; consumers: number } | 'gone' | 'locked';

export async function probeChannel(client: WireClient): Promise<number> {
  if (!opened.has(client)) await client.call(PROBE_CHANNEL, 'channel.open');
  opened.add(client);
  return PROBE_CHANNEL;
}

/** Declares the queues passively, in one write. The broker handles them in order. */
export async function probe(client: WireClient, queues: string[]): Promise<Reading[]> {
  if (queues.length === 0) return [];
  const channel = await probeChannel(client);
  client.socket.cork();
  for (const queue of queues) client.send(channel, 'queue.declare', { queue, passive: true });
  client.socket.uncork();

  const readings: Reading[] = [];
  while (readings.length < queues.length) {
    const { method }: Received = await client.take((received) => received.channel === channel);
    if (method.name === 'queue.declare-ok') {
      readings.push({ ready: method.messageCount, consumers: method.consumerCount });
      continue;
    }
    const code = method.name === 'channel.close' && method.replyCode;
    if (code !== ReplyCode.NOT_FOUND && code !== ReplyCode.RESOURCE_LOCKED) {
      throw new Error(`a passive declare was answered with ${JSON.stringify(method)}`);
    }
    client.send(channel, 'channel.close-ok');
    opened.delete(client);
    readings.push(code === ReplyCode.NOT_FOUND ? 'gone' : 'locked');
    readings.push(...(await probe(client, queues.slice(readings.length))));
  }
  return readings;
}
