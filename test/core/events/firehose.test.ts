import { expect, test } from 'vitest';
import { operatedStage } from '../../support/operated.ts';
import { durableStage, numbered, textOf } from '../../support/stage.ts';
import { keysOf, listenTo } from './support.ts';

async function traced() {
  const broker = await operatedStage();
  const client = await broker.client();
  await client.assertQueue('jobs');
  await client.bindQueue('jobs', 'amq.direct', 'new');
  const take = await listenTo(broker, 'trace');
  await broker.api('PUT', '/vhosts/%2F', { tracing: true });
  return { broker, client, take };
}

test('each publish and each delivery is copied, until it is switched off', async () => {
  const { broker, client, take } = await traced();
  client.publish('amq.direct', 'new', Buffer.from('job'), { messageId: '7', headers: { tenant: 'eu' }, CC: ['copy'] });
  client.nack(await client.take('jobs'));
  await client.receive('jobs', 1);

  const copies = await take();
  expect(keysOf(copies)).toEqual(['publish.amq.direct', 'deliver.jobs', 'deliver.jobs']);
  expect(copies.map(textOf)).toEqual(['job', 'job', 'job']);
  const common = {
    ...{ exchange_name: 'amq.direct', routing_keys: ['new', 'copy'], vhost: '/', user: 'guest', channel: 1 },
    properties: { message_id: '7', headers: { tenant: 'eu' } },
  };
  expect(copies.map(({ properties }) => properties.headers)).toMatchObject([
    { ...common, routed_queues: ['jobs'] },
    { ...common, redelivered: 0 },
    { ...common, redelivered: 1 },
  ]);
  expect(await broker.api('GET', '/vhosts/%2F')).toMatchObject({ tracing: true });

  await broker.api('PUT', '/vhosts/%2F', { tracing: false });
  await client.send('jobs', 'unseen');
  expect(await take()).toEqual([]);
});

test('it keeps up with a burst, in order', async () => {
  const { client, take } = await traced();
  await client.send('nowhere', numbered(3000));
  expect((await take()).map(textOf)).toEqual(numbered(3000));
});

test('the longest name of a queue is no error', async () => {
  const { client, take } = await traced();
  const queue = 'q'.repeat(255);
  await client.assertQueue(queue);
  await client.send(queue, 'job');
  await client.take(queue);
  expect(keysOf(await take())).toEqual(['publish.', 'deliver']);
});

test('a restart switches it off, and an export does not carry it', async () => {
  expect(JSON.stringify(await (await traced()).broker.api('GET', '/definitions'))).not.toContain('tracing');
  const broker = await durableStage();
  broker.core.vhosts.catalog.updateProfile(broker.core.vhost('/'), { tracing: true });
  await broker.restart();
  expect(broker.core.vhost('/').profile.tracing).toBe(false);
});
