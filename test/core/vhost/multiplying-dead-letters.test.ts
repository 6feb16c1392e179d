// One message can die many times over, if dead-letter exchanges fan out to queues that are full.
import { expect, test } from 'vitest';
import { bodyOf, declareAll, namesOf } from '../../../bench/overload/shape.ts';
import { loadStage } from '../../support/load.ts';

const REFUSING = { 'x-overflow': 'reject-publish-dlx' };

async function cascade() {
  const broker = await loadStage();
  const client = await broker.load();
  const vhost = broker.core.vhost('/');
  const bind = async (exchange: string, queues: string[]) => {
    await client.call('exchange.declare', { exchange, type: 'fanout' });
    await client.sendAll(queues, 'queue.bind', (queue) => ({ queue, exchange }));
  };
  await bind('end', await declareAll(client, ['end']));
  return {
    broker,
    client,
    bind,
    /** Queues without room, which are bound to the exchange `name` and dead-letter to the exchange `next`. */
    async layer(name: string, width: number, next: string, given = {}) {
      const full = { 'x-max-length': 0, 'x-dead-letter-exchange': next, ...given };
      await bind(name, await declareAll(client, namesOf(width, name), full));
    },
    async publish(exchange: string) {
      client.publish({ exchange }, bodyOf(16));
      await client.depthOf('end');
    },
    depthOf: (queue: string) => vhost.anyQueue(queue).readyCount,
    dropped: () =>
      vhost.tap.losses.groups
        .flatMap(({ losses }) => losses)
        .reduce((sum, { cause, count }) => sum + (cause === 'too-many-copies' ? count : 0), 0),
    warnings: () => broker.logs.filter(({ level }) => level === 'warn'),
  };
}

test('a dead letter that over 10,000 queues refuse is dead-lettered by each', async () => {
  const { layer, publish, depthOf, dropped } = await cascade();
  await layer('first', 1, 'wide');
  await layer('wide', 10_001, 'end', REFUSING);

  await publish('first');

  expect([depthOf('end'), dropped()]).toEqual([10_001, 0]);
});

test('the dead letters of a commit take turns, however many they become', async () => {
  const { client, layer, depthOf, dropped } = await cascade();
  await layer('first', 1, 'second');
  await layer('second', 101, 'third');
  await layer('third', 100, 'end');

  await client.call('channel.close', {});
  await client.call('channel.open', {});
  await client.call('tx.select', {});
  client.publish({ exchange: 'first' }, bodyOf(16));
  await client.call('tx.commit', {});

  await expect.poll(() => depthOf('end') + dropped()).toBe(10_100);
  expect(dropped()).toBe(0);
});

test('refusals that multiply are cut short, but every queue gets a copy', async () => {
  const { client, bind, layer, publish, depthOf, dropped, warnings } = await cascade();
  await layer('first', 1, 'mesh');
  // These refuse to each other, which would make over 12! copies. The chain behind them is reached only late.
  await layer('mesh', 12, 'mesh', REFUSING);
  for (let link = 0; link < 8; link++) await layer(`link${link}-`, 1, link < 7 ? `link${link + 1}-` : 'end', REFUSING);
  await bind('mesh', ['link0-0', ...(await declareAll(client, ['beside']))]);

  await publish('first');

  expect(depthOf('beside')).toBeLessThan(10_100);
  expect(depthOf('end')).toBeGreaterThan(0);
  expect(dropped()).toBeGreaterThan(0);
  expect(warnings()).toMatchObject([{ limit: 10_000 }]);
});

test('repeated refusals make no more copies among many queues than among few', async () => {
  const { layer, publish, dropped } = await cascade();
  await layer('first', 1, 'mesh');
  await layer('mesh', 50, 'mesh', REFUSING);

  await publish('first');

  // Each queue's first refusal reaches all the others.
  expect(dropped()).toBeGreaterThan(0);
  expect(dropped()).toBeLessThan(50 * 50 + 10_100);
});

test.each([
  ['overflow', {}],
  ['expire', { 'x-max-length': 1e9, 'x-message-ttl': 0 }],
])('queues whose dead letters %s in each other without end can be stopped, purged and deleted', async (_, given) => {
  const { broker, layer, publish } = await cascade();
  const queues = namesOf(12, 'mesh');
  const backlog = () => queues.reduce((sum, queue) => sum + broker.core.vhost('/').anyQueue(queue).readyCount, 0);
  await layer('mesh', 12, 'mesh', given);
  await publish('mesh');
  await expect.poll(backlog).toBeGreaterThan(5000);

  await broker.restart();
  expect(backlog()).toBeGreaterThan(5000);

  const client = await broker.load();
  await client.depthOf('mesh11');
  await client.call('queue.purge', { queue: 'mesh10' });
  await client.sendAll(queues, 'queue.delete', (queue) => ({ queue }));

  expect([...broker.core.vhost('/').queues.keys()]).toEqual(['end']);
  expect(broker.logs.filter(({ level }) => level === 'error')).toEqual([]);
});
