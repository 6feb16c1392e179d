import { expect, onTestFinished, test } from 'vitest';
import { PartitionProxy } from '../../compat/cluster/partition-proxy.ts';
import { Database } from '../../src/storage/engines/postgres/database.ts';
import { locationOf } from '../../src/storage/engines/postgres/location.ts';
import { emptyStore, startNode } from './support/nodes.ts';

async function proxiedStore() {
  const store = new URL(await emptyStore());
  const proxy = await PartitionProxy.to(Number(store.port));
  onTestFinished(() => proxy.close());
  return { proxy, store: Object.assign(store, { port: proxy.port }).href };
}

test('an abandoned database fails the statements that hang, and those that wait for them', async () => {
  const { proxy, store } = await proxiedStore();
  const database = new Database(locationOf(store), 1);
  const ask = () => database.run({ text: 'SELECT 1' }).catch(String);
  await ask();
  proxy.cut();
  const answers = Promise.all([ask(), ask()]);
  await new Promise(setImmediate);

  database.abandon();

  expect(await answers).toEqual([expect.stringContaining('terminated'), expect.stringContaining('given up')]);
  await database.close();
});

test('a node that is cut off gives up on the database when it stops', async () => {
  const { proxy, store } = await proxiedStore();
  const node = await startNode(store, 'alone');
  await (await node.client()).assertQueue('jobs');
  proxy.cut();

  await node.close().catch(() => {});

  await expect(node.cluster.node.data.run({ text: 'SELECT 1' })).rejects.toThrow('given up');
});
