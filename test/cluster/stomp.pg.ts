import { expect, test } from 'vitest';
import { StompClient } from '../../compat/protocols/stomp/client.ts';
import { frameOf } from '../../compat/protocols/stomp/wire.ts';
import { dial, Q } from '../protocols/stomp/support.ts';
import { pipe } from '../support/pipe.ts';
import { twoNodes } from './support/nodes.ts';

test("a STOMP client is served by its vhost's owner, with the frames that follow its CONNECT", async () => {
  const { a, b } = await twoNodes({ stompPort: 0 });
  const client = dial(b.stompPort);
  const frames = [
    frameOf('CONNECT', { 'accept-version': '1.1', 'heart-beat': '0,60000' }),
    frameOf('SUBSCRIBE', { ...Q, id: 1 }),
    frameOf('SEND', { ...Q, persistent: true, receipt: 'r' }, 'relayed'),
  ];

  client.socket.write(Buffer.concat(frames));

  expect((await client.next('CONNECTED')).headers).toMatchObject({ version: '1.1', 'heart-beat': '60000,0' });
  expect(await client.nextText()).toBe('relayed');
  await client.next('RECEIPT');
  expect(await a.api('GET', '/connections')).toMatchObject([
    { node: 'a@here', protocol: 'STOMP 1.1', port: b.stompPort },
  ]);
  await client.call('DISCONNECT');
  await expect.poll(() => [a.broker.clients.connections.size, b.cluster?.relayedCount]).toEqual([0, 0]);
});

test('the relay does not make a client from afar a local one', async () => {
  const { b } = await twoNodes({ stompPort: 0 });
  const [near, far] = pipe();
  b.listeners.adapters.get('stomp').accept(far, { name: 'afar', isLoopback: false });

  await expect(new StompClient(near).connect()).rejects.toThrow("Access refused for user 'guest'");
});
