// Client steps that fail the run if the broker refuses them.
import { type Fields, type Received, WireClient } from '../compat/wire-client.ts';
import type { MethodName, MethodOf } from '../src/protocols/amqp091/codec/generated/protocol.ts';

/** Connects and opens channel 1. */
export async function openClient(url: string): Promise<WireClient> {
  const client = await WireClient.open(url);
  await callExpectingOk(client, 1, 'channel.open');
  return client;
}

export async function callExpectingOk<Name extends MethodName>(
  client: WireClient,
  channel: number,
  name: Name,
  fields: Fields<Name> = {},
): Promise<Received['method']> {
  const { method } = await client.call(channel, name, fields);
  if (method.name !== `${name}-ok`) throw new Error(`${name} was answered with ${JSON.stringify(method)}`);
  return method;
}

export function takeDelivery(client: WireClient): Promise<Received<MethodOf<'basic.deliver'>>> {
  return client.take(({ method }) => method.name === 'basic.deliver') as Promise<Received<MethodOf<'basic.deliver'>>>;
}

export async function untilConfirmed(client: WireClient, lastTag: number): Promise<void> {
  await client.take(({ method }) => method.name === 'basic.ack' && method.deliveryTag === lastTag);
}
