import type { Duplex } from 'node:stream';
import { Client } from '../protocols/amqp091/client/client.ts';
import { dialerFor } from '../protocols/amqp091/client/dial-uri.ts';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { amqpUriOf } from './amqp-uri.ts';
import { isAmqpUrl, parseBrokerUrl, URL_FORMS } from './broker-options.ts';

/** Connects to an AMQP port directly, or to an HTTP port by WebSocket. */
export async function dialBroker(address: string, vhost = '/'): Promise<Client> {
  const url = parseBrokerUrl(address);
  if (!url) throw new InvalidInput(`the URL must be like ${URL_FORMS}`);
  const uri = amqpUriOf(url, vhost);
  if (!isAmqpUrl(url)) return Client.over(await openWebSocket(url), uri);
  const dial = await dialerFor(uri);
  return Client.over(dial(), uri);
}

async function openWebSocket({ protocol, host, pathname }: URL): Promise<Duplex> {
  const { createWebSocketStream, WebSocket } = await import('ws');
  // The limit is lifted because the broker may send a whole message, of any size, in one piece.
  const webSocket = new WebSocket(`${protocol.replace('http', 'ws')}//${host}${pathname}`, 'amqp', { maxPayload: 0 });
  return createWebSocketStream(webSocket, { allowHalfOpen: false });
}
