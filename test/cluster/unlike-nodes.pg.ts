import { expect, test } from 'vitest';
import { emptyStore, startNode } from './support/nodes.ts';
import { PROTOCOLS } from './support/protocols.ts';

test.each(['MQTT', 'STOMP'])('an owner that has no port for %s serves the clients of a node that has', async (name) => {
  const store = await emptyStore();
  const owner = await startNode(store, 'a');
  const other = await startNode(store, 'b', { mqttPort: 0, stompPort: 0 });
  await owner.api('PUT', '/queues/%2F/jobs', { durable: true });

  const client = await PROTOCOLS[name](other, 'jobs');
  await client.send('relayed');

  expect([await client.hold(), owner.owned()]).toEqual(['relayed', ['/']]);
});
