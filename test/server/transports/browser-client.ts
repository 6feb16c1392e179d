import { AMQPWebSocketClient } from '@cloudamqp/amqp-client';
import { onTestFinished, vi } from 'vitest';
import { type ClientOptions, WebSocket } from 'ws';

export const socketUrlOf = ({ httpUrl }: { httpUrl: string | undefined }) =>
  `${httpUrl?.replace('http', 'ws')}/ws/amqp`;

/** The client is made for browsers, where the page does not choose these options. */
export async function browserClient(url: string, options: ClientOptions = {}, password = 'guest', username = 'guest') {
  class BrowserSocket extends WebSocket {
    constructor(address: string) {
      super(address, options);
    }
  }
  vi.stubGlobal('WebSocket', BrowserSocket);
  onTestFinished(() => void vi.unstubAllGlobals());
  const client = new AMQPWebSocketClient({ url, username, password });
  await client.connect();
  return client;
}
