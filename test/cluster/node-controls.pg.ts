import { expect, test } from 'vitest';
import { emptyStore, startNode } from './support/nodes.ts';

test("a node refuses stop_app and reset, because its data is the whole cluster's", async () => {
  const node = await startNode(await emptyStore(), 'a', { http: { token: 'the-token' } });
  const client = await node.client();
  await client.assertQueue('jobs', { durable: true });

  for (const action of ['stop-app', 'reset']) {
    const asking = { method: 'POST', headers: { authorization: 'Bearer the-token' } };
    expect((await fetch(`${node.httpUrl}/api/node-controls/${action}`, asking)).status).toBe(400);
  }

  await client.send('jobs', 'still served');
  expect(await client.drainTexts('jobs')).toEqual(['still served']);
});
