import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { expect, test } from 'vitest';
import { LEASE_MS } from '../../src/storage/engines/postgres/lease.ts';
import { commandFor } from '../cli/toolbox/support.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { numbered, scratchFolder, textOf } from '../support/stage.ts';
import { emptyStore, onLoopback, startNode, twoNodes } from './support/nodes.ts';

type Node = Awaited<ReturnType<typeof startNode>>;

const isEven = (text: string) => Number(text) % 2 === 0;
const MOVE_EVEN = { action: 'move', queue: 'dead', to: 'orders', where: ['body~[02468]$'] };

async function fill(node: Node, vhost: string, count: number) {
  const client = await node.client(vhost);
  for (const queue of ['dead', 'orders']) await client.assertQueue(queue);
  await client.send('dead', numbered(count));
  return client;
}

test('the commands work through a node that does not own the vhost', { timeout: 120_000 }, async () => {
  const { a } = await twoNodes();
  const client = await fill(a, 'shop', 6);
  const run = commandFor(a.httpUrl, scratchFolder());

  const listed = await run('list dead -p shop --where body>3 --json');
  const exported = await run('export dead file -p shop --where body<2');
  const moved = await run('move dead orders -p shop --where body=5');
  const imported = await run('import file --queue orders');

  expect(listed.lines.map((line) => JSON.parse(line).payload)).toEqual(['4', '5']);
  expect([exported, moved, imported]).toMatchObject(Array(3).fill({ code: 0, stderr: '' }));
  expect([await client.drainTexts('dead'), await client.drainTexts('orders')]).toEqual([numbered(5), ['5', '0', '1']]);
});

test('every node shows and cancels a job', async () => {
  const { a, b } = await twoNodes();
  const client = await fill(a, 'shop', 6);
  const { id } = await a.api('POST', '/jobs/shop', { ...MOVE_EVEN, rate: 0.001 });

  for (const node of [a, b])
    await expect.poll(() => node.api('GET', '/jobs/shop')).toMatchObject([{ id, state: 'running', done: 1 }]);
  expect(await a.api('DELETE', `/jobs/shop/${id}`)).toMatchObject({ state: 'cancelled', done: 1 });

  expect(await client.drainTexts('orders')).toEqual(['0']);
});

test.each([
  ['/jobs/shop', { ...MOVE_EVEN, wait: 30_000 }, ['job started', 'job ended']],
  ['/queues/shop/dead/export', {}, ['export']],
  ['/import/shop', { queue: 'orders', payload: 'x' }, ['import']],
])("the audit lines of a forwarded POST %s have the client's address", async (route, body, actions) => {
  const { a, b } = await twoNodes();
  await fill(a, 'shop', 2);
  const lines = () =>
    [...a.logs, ...b.logs].filter(({ msg, action }) => msg === 'Audit' && action !== 'PUT /vhosts/:vhost');

  const sent = request(`${a.httpUrl}/api${route}`, { method: 'POST', auth: 'guest:guest' }).end(JSON.stringify(body));
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  const peer = `127.0.0.1:${response.socket.localPort}`;
  response.resume();

  await expect.poll(lines).toMatchObject(actions.map((action) => ({ action, user: 'guest', peer })));
});

test.each(['stops', 'loses its lease'])('a job whose node %s loses and doubles nothing', async (fate) => {
  const [store, clock, all] = [await emptyStore(), new ManualClock(), numbered(4000)];
  const owner = await startNode(store, 'a', { cluster: { ...onLoopback(store), clock } });
  const watcher = await fill(owner, '/', all.length);
  // At this rate the job would take 20 seconds.
  const { id } = await owner.api('POST', '/jobs/%2F', { ...MOVE_EVEN, rate: 100 });
  await expect.poll(() => watcher.depth('orders')).toBeGreaterThan(0);
  await watcher.send('dead', 'confirmed after the first move, which is therefore stored.');

  if (fate === 'loses its lease') {
    const nowMs = clock.nowMs();
    clock.nowMs = () => nowMs + LEASE_MS - 500;
    await expect(watcher.send('dead', 'too late')).rejects.toThrow();
  }
  await owner.close();

  const heir = await startNode(store, 'b');
  const client = await heir.client();
  expect((await heir.ask('GET', `/jobs/%2F/${id}`)).status).toBe(404);
  const movedBefore = await client.depth('orders');
  const { done } = await heir.api('POST', '/jobs/%2F', { ...MOVE_EVEN, wait: 30_000 });
  expect([movedBefore > 0, done > 0, movedBefore + done]).toEqual([true, true, 2000]);
  expect([await client.depth('orders'), await client.depth('dead')]).toEqual([2000, 2001]);
  expect((await client.receive('orders', 2000)).map(textOf)).toEqual(all.filter(isEven));
  expect((await client.receive('dead', 2001)).map(textOf).slice(0, -1)).toEqual(all.filter((text) => !isEven(text)));
});
