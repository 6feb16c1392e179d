import { describe, expect, test } from 'vitest';
import { versionOf } from '../../src/core/version/versions.ts';
import { clientFor, durableStage, MEMORY_SETTINGS, numbered, PERSISTENT, textOf } from '../support/stage.ts';

const QUORUM = { arguments: { 'x-queue-type': 'quorum' } };

describe.each(MEMORY_SETTINGS)('after a restart, with $memory', ({ options }) => {
  test('what is durable is there, and nothing else', async () => {
    const broker = await durableStage(options);
    let client = await broker.client();
    await client.assertExchange('events', 'topic');
    await client.assertExchange('passing', 'fanout', { durable: false });
    await client.bindExchange('events', 'amq.fanout', '');
    await client.assertQueue('jobs', { maxLength: 50 });
    await client.assertQueue('scratch', { durable: false });
    await client.assertQueue('mine', { exclusive: true });
    await client.assertQueue('deleted');
    await client.bindQueue('jobs', 'events', 'job.*');
    await client.bindQueue('jobs', 'events', 'unbound');
    await client.unbindQueue('jobs', 'events', 'unbound');
    await client.deleteQueue('deleted');
    await client.send('scratch', numbered(3));
    for (const body of numbered(6)) await client.send('jobs', body, { persistent: Number(body) % 2 === 0 });

    await broker.restart();

    client = await broker.client();
    expect(await client.assertQueue('jobs', { maxLength: 50 })).toMatchObject({ messageCount: 3 });
    for (const key of ['job.new', 'unbound']) client.publish('amq.fanout', key, Buffer.from(key));
    expect(await client.drainTexts('jobs')).toEqual(['0', '2', '4', 'job.new']);
    for (const queue of ['scratch', 'mine', 'deleted']) {
      await expect((await broker.client()).checkQueue(queue)).rejects.toThrow('404');
    }
    await expect(client.checkExchange('passing')).rejects.toThrow('404');
    expect(await broker.recordCount('messages', 'bodies', 'sweeps'), 'only the index of jobs').toBe(1);
  });

  test('a message is whole', async () => {
    const broker = await durableStage(options);
    const client = await broker.client();
    const sent = {
      persistent: true,
      priority: 3,
      expiration: '60000',
      messageId: 'm',
      headers: { nested: { a: [1] } },
    };
    const bodies = ['', 'small', 'large'.repeat(100_000)];
    await client.assertQueue('jobs');
    await client.send('jobs', bodies, sent);

    await broker.restart();

    const messages = await (await broker.client()).drain('jobs');
    expect(messages.map(textOf)).toEqual(bodies);
    for (const { fields, properties } of messages) {
      expect(fields).toMatchObject({ exchange: '', routingKey: 'jobs' });
      expect({ ...properties, persistent: properties.deliveryMode === 2 }).toMatchObject(sent);
    }
  });

  test.each([
    ['restart', [true, true, false]],
    ['crash', [true, true, true]],
  ] as const)('acks hold through a %s, and what may have been delivered says so', async (stop, redelivered) => {
    const broker = await durableStage(options);
    const client = await broker.client();
    await client.assertQueue('jobs');
    await client.send('jobs', numbered(4));
    const taken = [await client.take('jobs'), await client.take('jobs'), await client.take('jobs')];
    client.ack(taken[1]);
    await client.assertQueue('jobs');

    await broker[stop]();
    await broker.restart();

    const messages = await (await broker.client()).drain('jobs');
    expect(messages.map(textOf)).toEqual(['0', '2', '3']);
    expect(messages.map(({ fields }) => fields.redelivered)).toEqual(redelivered);
  });

  test('unacked messages of two priorities come back highest first', async () => {
    const broker = await durableStage(options);
    const client = await broker.client();
    await client.assertQueue('jobs', { maxPriority: 9 });
    for (const priority of [0, 9]) {
      await client.send('jobs', String(priority), { persistent: true, priority });
      await client.take('jobs');
    }

    await broker.restart();

    const messages = await (await broker.client()).drain('jobs');
    expect(messages.map((message) => [textOf(message), message.fields.redelivered])).toEqual([
      ['9', true],
      ['0', true],
    ]);
  });

  test('a message whose TTL passed meanwhile is in the dead-letter queue, under all its keys', async () => {
    const broker = await durableStage(options);
    let client = await broker.client();
    await client.assertQueue('a-waiting', { messageTtl: 1000, deadLetterExchange: 'amq.direct' });
    await client.assertQueue('z-dead');
    await client.bindQueue('z-dead', 'amq.direct', 'secret');
    await client.send('a-waiting', numbered(3), { persistent: true, BCC: ['secret'] });

    await broker.restart(() => broker.clock.advance(1000));
    await broker.engine.idle();

    client = await broker.client();
    expect(await client.drainTexts('z-dead')).toEqual(numbered(3));
    expect(await client.depth('a-waiting')).toBe(0);
  });

  test('a death history goes on where it stopped', async () => {
    const broker = await durableStage(options);
    await (await broker.client()).assertQueue('jobs', { deadLetterExchange: '' });
    await (await broker.client()).send('jobs', 'stubborn');
    for (const _ of numbered(2)) {
      const client = await broker.client();
      client.reject(await client.take('jobs'), false);
      await client.depth('jobs');
      await broker.restart();
    }

    const { properties } = await (await broker.client()).take('jobs');
    expect(properties.headers?.['x-death']).toMatchObject([{ count: 2, reason: 'rejected' }]);
  });

  test('a quorum queue has its transient messages and its delivery counts', async () => {
    const broker = await durableStage(options);
    const client = await broker.client();
    await client.assertQueue('jobs', QUORUM);
    await client.send('jobs', ['tried', 'untried'], { persistent: false });
    for (const _ of numbered(3)) client.nack(await client.take('jobs'));
    await client.assertQueue('jobs', QUORUM);

    await broker.crash();

    const messages = await (await broker.client()).drain('jobs');
    expect(messages.map((message) => [textOf(message), message.properties.headers?.['x-delivery-count']])).toEqual([
      ['tried', 3],
      ['untried', undefined],
    ]);
  });

  test('a purge holds though it was not swept, and spares what was unacked', async () => {
    const broker = await durableStage(options);
    const client = await broker.client();
    await client.assertQueue('jobs');
    for (const body of numbered(5)) await client.send('jobs', body);
    await client.take('jobs');
    await broker.engine.idle();
    broker.engine.reads.shut();
    expect(await client.purgeQueue('jobs')).toEqual({ messageCount: 4 });
    await client.send('jobs', 'later');

    await broker.crash();

    expect(await (await broker.client()).drainTexts('jobs')).toEqual(['0', 'later']);
    expect(await broker.recordCount('messages', 'sweeps'), 'only the index').toBe(1);
  });

  test('a queue that is deleted and declared again starts empty', async () => {
    const broker = await durableStage(options);
    const client = await broker.client();
    await client.assertQueue('jobs');
    await client.send('jobs', numbered(5));
    broker.engine.reads.shut();
    await client.deleteQueue('jobs');
    await client.assertQueue('jobs');
    await client.send('jobs', 'new');

    await broker.crash();

    expect(await (await broker.client()).drainTexts('jobs')).toEqual(['new']);
  });
});

test('a durable auto-delete queue outlives the shutdown that takes its consumer', async () => {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('jobs', { autoDelete: true });
  await client.consume('jobs', () => {});
  await client.send('jobs', 'kept');

  await broker.restart();

  expect(await (await broker.client()).drainTexts('jobs')).toEqual(['kept']);
});

test('what was published before a clean close is safe without confirms', async () => {
  const broker = await durableStage();
  const client = await broker.wire();
  await client.call(1, 'queue.declare', { queue: 'jobs', durable: true });
  client.publish(1, { routingKey: 'jobs' }, 'unconfirmed', { deliveryMode: 2 });
  await client.close();

  await broker.crash();

  expect(await (await broker.client()).drainTexts('jobs')).toEqual(['unconfirmed']);
});

test('start-up reads no backlog', async () => {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('jobs');
  await broker.restart();
  const readsWhenEmpty = broker.engine.readCount;
  await (await broker.client()).send('jobs', numbered(5000));

  await broker.restart();

  expect(await (await broker.client()).depth('jobs')).toBe(5000);
  expect(broker.engine.readCount).toBe(readsWhenEmpty);
});

test('vhosts are kept, and kept apart', async () => {
  const options = { vhosts: ['a/b'] };
  const broker = await durableStage(options);
  for (const vhost of ['%2f', 'a%2fb']) {
    const client = await clientFor(`${broker.url}/${vhost}`);
    await client.assertQueue('jobs');
    await client.send('jobs', vhost, PERSISTENT);
  }
  options.vhosts.length = 0;

  await broker.restart();

  for (const vhost of ['%2f', 'a%2fb']) {
    expect(await (await clientFor(`${broker.url}/${vhost}`)).drainTexts('jobs')).toEqual([vhost]);
  }
});

test('a message that was unacknowledged at a stop expires on time, though one without a TTL came after it', async () => {
  const broker = await durableStage();
  let client = await broker.client();
  await client.assertQueue('dead');
  await client.assertQueue('jobs', { deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
  await client.send('jobs', 'hurried', { persistent: true, expiration: '2000' });
  await client.take('jobs');
  await client.send('jobs', 'patient');

  await broker.restart();
  await broker.advance(2000);

  client = await broker.client();
  expect(await client.drainTexts('dead')).toEqual(['hurried']);
});

test.each([
  { version: '4.2', given: {} },
  { version: '4.3', given: { 'x-delayed-retry-type': 'all', 'x-delayed-retry-min': 500 } },
])('a quorum queue whose ack state fills a page survives a restart, in $version', async ({ version, given }) => {
  const count = 2500;
  const broker = await durableStage({ settings: { version: versionOf(version) } });
  const client = await broker.client();
  await client.assertQueue('jobs', { arguments: { 'x-queue-type': 'quorum', ...given } });
  await client.send('jobs', numbered(count));
  await client.prefetch(count);
  let seen = 0;
  await new Promise((done) => client.consume('jobs', () => ++seen === count && done()));
  await client.disconnect();

  await broker.restart();

  const later = await broker.client();
  await later.depth('jobs');
  await broker.advance(500);
  expect(await later.depth('jobs')).toBe(count);
});
