import { expect, test } from 'vitest';
import { textOf } from '../../compat/protocols/amqp10/client.ts';
import { rheaFor } from '../protocols/amqp10/support.ts';
import { twoNodes } from './support/nodes.ts';

test("an AMQP 1.0 client is served by its vhost's owner", async () => {
  const { a, b } = await twoNodes();
  const client = await rheaFor(b, { container_id: 'shop' });
  await client.request('PUT', '/queues/q', {});

  expect(await (await client.sender('/queues/q')).send('relayed')).toBe('accepted');

  expect(textOf((await (await client.receiver('/queues/q')).next()).message)).toBe('relayed');
  expect(await a.api('GET', '/connections')).toMatchObject([
    { node: 'a@here', protocol: 'AMQP 1-0', container_id: 'shop' },
  ]);
  await client.close();
  await expect.poll(() => [a.broker.clients.connections.size, b.cluster?.relayedCount]).toEqual([0, 0]);
});
