// A store that was written under one version opens, whole, under each other.
import { describe, expect, test } from 'vitest';
import { VERSION_NAMES } from '../../../src/core/version/versions.ts';
import { MEMORY_SETTINGS, textOf } from '../../support/stage.ts';
import { countsOf, quorum, retrying, versionedStage } from './support.ts';

const PRIORITIES = [0, 1, undefined, 4, 5, 9, 7, 31, 200];
const AS_PUBLISHED = '0 1 none 4 5 9 7 31 200';

/** By the version that stored them, and then the one that delivers. A store knows as much of priorities as its writer did. */
const ORDERS = {
  '3.13': { '3.13': AS_PUBLISHED, '4.2': AS_PUBLISHED, '4.3': AS_PUBLISHED },
  '4.2': { '3.13': AS_PUBLISHED, '4.2': '5 9 0 7 31 1 200 none 4', '4.3': '5 9 7 31 200 0 1 none 4' },
  '4.3': { '3.13': AS_PUBLISHED, '4.2': '5 9 0 7 31 1 200 none 4', '4.3': '31 200 9 7 5 none 4 1 0' },
};

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  const pairs = VERSION_NAMES.flatMap((from) => VERSION_NAMES.map((to) => [from, to] as const));

  test.each(pairs)('the priorities of a quorum queue go from %s to %s', async (from, to) => {
    const broker = await versionedStage(from, options);
    const client = await broker.client();
    await client.assertQueue('jobs', quorum());
    for (const priority of PRIORITIES) await client.send('jobs', String(priority ?? 'none'), { priority });

    await broker.restartAs(to);

    expect((await (await broker.client()).drainTexts('jobs')).join(' ')).toBe(ORDERS[from][to]);
    const queue = broker.core.vhost('/').anyQueue('jobs');
    expect([queue.readyBytes, queue.durable]).toEqual([0, { count: 0, bytes: 0 }]);
  });

  test('what only 4.3 has goes on working under 3.13', async () => {
    const broker = await versionedStage('4.3', options);
    const client = await broker.client();
    const toNowhere = { 'x-dead-letter-exchange': 'later', 'x-dead-letter-strategy': 'at-least-once' };
    await client.assertQueue('jobs', retrying('all', { ...toNowhere, 'x-overflow': 'reject-publish' }));
    await client.assertQueue('untyped', { arguments: { 'x-queue-type': '' } });
    await client.assertExchange('shards', 'x-modulus-hash');
    await client.bindQueue('untyped', 'shards', '');
    await client.send('jobs', ['dead', 'delayed'], { priority: 9 });
    client.reject(await client.take('jobs'), false);
    client.nack(await client.take('jobs'));
    await client.depth('jobs');

    await broker.restartAs('3.13');

    const later = await broker.client();
    await later.assertExchange('later', 'fanout');
    await later.bindExchange('shards', 'later', '');
    expect(await later.depth('jobs')).toBe(0);
    await broker.advance(5000);
    expect([await later.drainTexts('jobs'), await later.drainTexts('untyped')]).toEqual([['delayed'], ['dead']]);
  });

  test('what 4.3 refuses to declare stays, and can be declared again', async () => {
    const broker = await versionedStage('3.13', options);
    const client = await broker.client();
    const old = { 'x-queue-version': 1, 'x-queue-master-locator': 'min-masters', 'x-consumer-timeout': 5 };
    await client.assertQueue('old', { arguments: old });
    await client.bindQueue('old', 'amq.topic', '#.a.#.b.#');

    await broker.restartAs('4.3');

    const later = await broker.client();
    await later.assertQueue('old', { arguments: old });
    later.publish('amq.topic', 'a.b', Buffer.from('routed'));
    expect(await later.drainTexts('old')).toEqual(['routed']);
  });

  test('a message that 3.13 let return more than 20 times is not dropped by the start of 4.2', async () => {
    const broker = await versionedStage('3.13', options);
    const client = await broker.client();
    await client.assertQueue('jobs', quorum());
    await client.send('jobs', 'job');
    for (let round = 0; round < 25; round++) client.nack(await client.take('jobs'));
    await client.take('jobs');

    await broker.restartAs('4.2');

    expect(countsOf(await (await broker.client()).drain('jobs'))).toEqual(['job 0/26']);
  });

  test("4.3 keeps a dead letter's failures in the next queue, across a restart", async () => {
    const broker = await versionedStage('4.3', options);
    const client = await broker.client();
    await client.assertExchange('dead', 'fanout');
    await client.assertQueue('jobs', quorum({ 'x-dead-letter-exchange': 'dead' }));
    for (const [name, declaration] of Object.entries({ classic: {}, quorum: quorum() })) {
      await client.assertQueue(name, declaration);
      await client.bindQueue(name, 'dead', '');
    }
    await client.send('jobs', ['rejected', 'nacked']);
    client.reject(await client.take('jobs'), true);
    client.reject(await client.take('jobs'), false);
    client.nack(await client.take('jobs'), false, false);
    await client.depth('jobs');

    await broker.restart();

    const later = await broker.client();
    expect(countsOf(await later.drain('quorum'))).toEqual(['rejected 0/2', 'nacked 0/0']);
    const flags = (await later.drain('classic')).map((letter) => `${textOf(letter)} ${letter.fields.redelivered}`);
    expect(flags).toEqual(['rejected true', 'nacked false']);
  });
});

// In each of these, the new version's delivery limit is stricter for this message than the old one's.
describe.each([
  { from: '3.13', to: '4.2', limit: undefined, nacks: [20] },
  { from: '3.13', to: '4.3', limit: undefined, nacks: [20] },
  { from: '4.2', to: '3.13', limit: -1, nacks: [0, 1] },
  { from: '4.3', to: '4.2', limit: 2, nacks: [2, 3] },
] as const)('from $from to $to, with a delivery limit of $limit,', ({ from, to, limit, nacks }) => {
  test.each(['restartAs', 'crashAs'] as const)('%s drops and dead-letters nothing', async (ending) => {
    const broker = await versionedStage(from);
    const client = await broker.client();
    const routes = { dropping: {}, routing: { 'x-dead-letter-exchange': 'amq.fanout' } };
    const names: string[] = [];
    for (const [kind, route] of Object.entries(routes)) {
      for (const count of nacks) {
        const name = `${kind} after ${count}`;
        names.push(name);
        await client.assertQueue(name, quorum({ ...route, ...(limit && { 'x-delivery-limit': limit }) }));
        await client.send(name, name);
        for (let returns = 0; returns < count; returns++) client.nack(await client.take(name));
        await client.take(name);
      }
    }
    await broker.engine.idle();

    await broker[ending](to);

    const later = await broker.client();
    const found: string[] = [];
    for (const name of names) found.push(...(await later.drainTexts(name)));
    expect(found).toEqual(names);
  });
});

test.each(['4.2', '4.3'] as const)('a crash still counts towards the default delivery limit of %s', async (version) => {
  const broker = await versionedStage(version);
  const client = await broker.client();
  await client.assertQueue('jobs', quorum());
  await client.send('jobs', 'job');
  for (let returns = 0; returns < 20; returns++) client.reject(await client.take('jobs'), true);
  await client.take('jobs');
  await broker.engine.idle();

  await broker.crash();

  expect(await (await broker.client()).drainTexts('jobs')).toEqual([]);
});
