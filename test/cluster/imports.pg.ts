import { expect, test, vi } from 'vitest';
import { numbered } from '../support/stage.ts';
import { sql, startNode, twoNodes } from './support/nodes.ts';

const CAPPING = {
  policies: [
    { vhost: '/', name: 'cap', pattern: '^jobs$', definition: { 'max-length': 10, 'dead-letter-exchange': 'dlx' } },
  ],
  exchanges: [{ vhost: '/', name: 'dlx', type: 'fanout' }],
  queues: [{ vhost: '/', name: 'dead', arguments: { 'x-max-length': 5000 } }],
  bindings: [{ vhost: '/', source: 'dlx', destination: 'dead', destination_type: 'queue' }],
};

async function withBacklog() {
  const nodes = await twoNodes();
  const client = await nodes.a.client();
  await client.assertQueue('jobs');
  await client.send('jobs', numbered(1000));
  return { ...nodes, client };
}

/** Has the database refuse every write of a record whose key starts like this, in hex. Returns the undoing. */
async function refuseWrites(store: string, keyPrefix: string) {
  await sql(
    store,
    `ALTER TABLE leveret_records ADD CONSTRAINT refused CHECK (encode(key, 'hex') NOT LIKE '${keyPrefix}%') NOT VALID`,
  );
  return () => sql(store, 'ALTER TABLE leveret_records DROP CONSTRAINT refused');
}

const pendingCount = async (store: string) =>
  (await sql(store, `SELECT FROM leveret_records WHERE position('pending-import'::bytea IN key) > 0`)).length;

test.each(['a', 'b'] as const)(
  "an import's policy dead-letters into the queue that comes with it, through node %s",
  async (name) => {
    const { client, store, [name]: node } = await withBacklog();

    await node.api('POST', '/definitions', CAPPING);

    expect([await client.depth('jobs'), await client.depth('dead')]).toEqual([10, 990]);
    expect(await pendingCount(store)).toBe(0);
  },
);

test('an import whose catalog cannot be written changes nothing', async () => {
  const { a, client, store } = await withBacklog();
  const allow = await refuseWrites(store, '03');

  expect((await a.ask('POST', '/definitions', CAPPING)).status).toBe(503);

  await allow();
  await a.api('PUT', '/users/ada', { password: 'x', tags: [] });
  expect(await a.api('GET', '/policies')).toEqual([]);
  expect(await client.depth('jobs')).toBe(1000);
  await expect(client.checkQueue('dead')).rejects.toThrow('404');
});

test('an import that the owner could not store is finished by the next owner, and only once', async () => {
  const { a, b, store } = await withBacklog();
  const queuesOfFirstVhost = '020000000102';
  const allow = await refuseWrites(store, queuesOfFirstVhost);

  await b.api('POST', '/definitions', CAPPING);
  await Promise.allSettled([a.close(), b.close()]);
  await allow();

  const next = await startNode(store, 'c@here');
  const client = await next.client();
  expect([await client.depth('jobs'), await client.depth('dead')]).toEqual([10, 990]);
  await vi.waitFor(async () => expect(await pendingCount(store)).toBe(0), { timeout: 15_000, interval: 200 });
}, 60_000);
