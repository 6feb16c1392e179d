import type { Duplex } from 'node:stream';
import { Client } from '../protocols/amqp091/client/client.ts';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { isAmqpUrl, parseBrokerUrl, URL_FORMS } from './broker-options.ts';

/** Connects to an AMQP port directly, or to an HTTP port by WebSocket. */
export async function dialBroker(address: string, vhost = '/'): Promise<Client> {
  const url = parseBrokerUrl(address);
  if (!url) throw new InvalidInput(`the URL must be like ${URL_FORMS}`);
  const login = Object.assign(new URL(url), { pathname: `/${encodeURIComponent(vhost)}` });
  return isAmqpUrl(url) ? Client.dial(login) : Client.dial(login, await openWebSocket(url));
}

async function openWebSocket({ protocol, host, pathname }: URL): Promise<Duplex> {
  const { createWebSocketStream, WebSocket } = await import('ws');
  // The limit is lifted because the broker may send a whole message, of any size, in one piece.
  const webSocket = new WebSocket(`${protocol.replace('http', 'ws')}//${host}${pathname}`, 'amqp', { maxPayload: 0 });
  return createWebSocketStream(webSocket, { allowHalfOpen: false });
}
