import { expect, test } from 'vitest';
import { LEASE_MS } from '../../src/storage/engines/postgres/lease.ts';
import { eventually, LOCAL, linkStage } from '../links/support.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { numbered, textOf } from '../support/stage.ts';
import { emptyStore, onLoopback, startNode, twoNodes } from './support/nodes.ts';

const runningOn = (node: string) => [{ name: 's', state: 'running', node }];

test('a link runs where its vhost does, and follows it to another node', async () => {
  const [{ a, b }, far] = [await twoNodes(), await linkStage()];
  await b.api('PUT', '/parameters/shovel/%2F/s', { value: { ...LOCAL, 'dest-uri': far.url } });
  for (const path of ['/shovels', '/shovels/%2F'])
    await eventually(() => b.api('GET', path)).toMatchObject(runningOn(a.name));
  await b.api('DELETE', '/shovels/vhost/%2F/s/restart');
  expect(b.links.statuses).toEqual([]);
  await (await b.client()).send('in', numbered(500));

  await a.close();

  await eventually(() => b.api('GET', '/shovels')).toMatchObject(runningOn(b.name));
  await (await b.client()).send('in', numbered(10, 500));
  expect((await (await far.client()).receive('out', 510)).map(textOf)).toEqual(numbered(510));
  expect(await far.api('GET', '/connections')).toHaveLength(2);
});

test.each(['set', 'imported'])("a link that is %s reaches another node's vhost, and deletes itself", async (how) => {
  const { a, b } = await twoNodes();
  const [source, destination] = [await b.client('shop'), await a.client()];
  await source.assertQueue('in');
  await source.send('in', numbered(5));
  const value = { ...LOCAL, 'src-uri': 'amqp:///shop', 'src-delete-after': 3 };
  if (how === 'set') await b.api('PUT', '/parameters/shovel/%2F/s', { value });
  else await b.api('POST', '/definitions', { parameters: [{ vhost: '/', component: 'shovel', name: 's', value }] });

  await eventually(() => b.api('GET', '/parameters')).toEqual([]);
  expect(await destination.drainTexts('out')).toEqual(numbered(3));
  await eventually(() => source.checkQueue('in')).toMatchObject({ messageCount: 2, consumerCount: 0 });
});

test('a node that loses its lease stops its links, before another node can start them', async () => {
  const [store, far, clock] = [await emptyStore(), await linkStage(), new ManualClock()];
  const node = await startNode(store, 'a', { cluster: { ...onLoopback(store), clock } });
  await node.api('PUT', '/parameters/shovel/%2F/s', { value: { ...LOCAL, 'src-uri': far.url } });
  await eventually(() => node.links.statuses).toMatchObject([{ state: 'running' }]);
  const client = await far.client();

  // As after a pause: the time has passed, and a socket is read before any timer has fired.
  const nowMs = clock.nowMs();
  clock.nowMs = () => nowMs + LEASE_MS - 500;
  await client.send('in', 'too late');

  await eventually(() => client.checkQueue('in')).toMatchObject({ messageCount: 1, consumerCount: 0 });
  expect(node.links.statuses).toEqual([]);
});

test('a federated exchange keeps its upstream queue, and what waits there, when its vhost moves', async () => {
  const [{ a, b }, far] = [await twoNodes(), await linkStage()];
  const [near, publisher] = [await a.client(), await far.client()];
  await near.assertExchange('fed', 'fanout');
  await near.assertQueue('out');
  await near.bindQueue('out', 'fed', '');
  await b.api('PUT', '/parameters/federation-upstream/%2F/up', { value: { uri: far.url } });
  await b.api('PUT', '/policies/%2F/p', { pattern: '^fed', definition: { 'federation-upstream': 'up' } });
  await eventually(() => b.api('GET', '/federation-links')).toMatchObject([{ status: 'running', node: a.name }]);
  const publish = (texts: string[]) => {
    for (const text of texts) publisher.publish('fed', '', Buffer.from(text), { persistent: true });
    return publisher.waitForConfirms();
  };

  await Promise.all([publish(numbered(2000)), a.close()]);
  await publish(numbered(10, 2000));

  await eventually(() => b.api('GET', '/federation-links')).toMatchObject([{ status: 'running', node: b.name }]);
  expect((await (await b.client()).receive('out', 2010)).map(textOf)).toEqual(numbered(2010));
  expect(await far.api('GET', '/queues')).toHaveLength(1);
});

test("a federated queue pulls from another node's vhost", async () => {
  const { a, b } = await twoNodes();
  const [up, down] = [await b.client('shop'), await a.client()];
  for (const client of [up, down]) await client.assertQueue('fed');
  await up.send('fed', numbered(5));
  await b.api('PUT', '/parameters/federation-upstream/%2F/up', { value: { uri: 'amqp:///shop' } });
  await b.api('PUT', '/policies/%2F/p', { pattern: '^fed', definition: { 'federation-upstream': 'up' } });
  expect((await down.receive('fed', 5)).map(textOf)).toEqual(numbered(5));
});

test("another's user-id reaches another node's vhost once the link's maker is an impersonator", async () => {
  const { a, b } = await twoNodes();
  await a.api('PUT', '/users/bo', { password: 'burrow', tags: [] });
  await a.api('PUT', '/permissions/%2F/bo', { configure: '.*', write: '.*', read: '.*' });
  const bo = await a.client('/', 'bo:burrow');
  await bo.assertQueue('in');
  await bo.send('in', 'signed', { userId: 'bo' });
  const value = { ...LOCAL, 'dest-uri': 'amqp:///shop', 'reconnect-delay': 0.1 };
  await a.api('PUT', '/parameters/shovel/%2F/s', { value });
  await eventually(() => a.api('GET', '/links')).toMatchObject([{ reason: expect.stringContaining('user_id') }]);
  await a.api('PUT', '/users/guest', { password: 'guest', tags: ['administrator', 'impersonator'] });
  expect((await (await b.client('shop')).receive('out', 1))[0].properties.userId).toBe('bo');
});
