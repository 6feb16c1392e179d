import { expect, test, vi } from 'vitest';
import { numbered, PERSISTENT, stage, textOf } from '../support/stage.ts';

async function confirmingWire() {
  const broker = await stage();
  const client = await broker.wire();
  await client.call(1, 'queue.declare', { queue: 'jobs', durable: true });
  await client.call(1, 'confirm.select');
  const publish = (body: string, deliveryMode = 2) => client.publish(1, { routingKey: 'jobs' }, body, { deliveryMode });
  /** Returns all that the broker has sent, once it has handled all input. */
  const heard = async () => {
    await client.call(1, 'basic.qos');
    await broker.engine.idle();
    await client.call(1, 'basic.qos');
    return client.inbox.splice(0).map(({ method }) => method);
  };
  return { broker, client, publish, heard };
}

test('a confirm waits for the sync; the delivery does not', async () => {
  const { broker, client, publish, heard } = await confirmingWire();
  await client.call(1, 'basic.consume', { queue: 'jobs' });
  broker.engine.writes.shut();

  publish('one');
  expect(await heard()).toMatchObject([{ name: 'basic.deliver' }]);

  broker.engine.writes.open();
  expect(await heard()).toEqual([{ name: 'basic.ack', deliveryTag: 1, multiple: false }]);
});

test('what arrives during one sync shares the next', async () => {
  const { broker, publish, heard } = await confirmingWire();
  const before = broker.engine.batches.length;
  broker.engine.writes.shut();
  publish('first');
  await heard();
  for (const body of numbered(100)) publish(body);
  await heard();

  broker.engine.writes.open();

  expect((await heard()).at(-1)).toEqual({ name: 'basic.ack', deliveryTag: 101, multiple: true });
  expect(broker.engine.batches.length - before).toBe(2);
});

test('no confirm covers a publish that is still pending', async () => {
  const { broker, publish, heard } = await confirmingWire();
  broker.engine.writes.shut();

  publish('transient', 1);
  publish('persistent');
  publish('transient', 1);

  expect(await heard()).toEqual([{ name: 'basic.ack', deliveryTag: 1, multiple: false }]);
});

test('a message that is settled before its batch is cut is never written', async () => {
  const { broker, client, publish, heard } = await confirmingWire();
  await client.call(1, 'basic.consume', { queue: 'jobs' });
  broker.engine.writes.shut();
  publish('keeps the journal busy');
  await heard();
  publish('here and gone');
  client.send(1, 'basic.ack', { deliveryTag: 2 });
  await heard();

  broker.engine.writes.open();

  expect((await heard()).at(-1)).toMatchObject({ name: 'basic.ack', deliveryTag: 2 });
  const written = Buffer.concat(broker.engine.batches.flat().flatMap((c) => (c.type === 'put' ? [c.value] : [])));
  expect([written.includes('keeps the journal busy'), written.includes('here and gone')]).toEqual([true, false]);
});

test('transient queues and messages cost no write', async () => {
  const broker = await stage();
  const client = await broker.client();
  const before = broker.engine.batches.length;

  await client.assertQueue('scratch', { durable: false });
  await client.send('scratch', numbered(10), PERSISTENT);
  await client.deleteQueue('scratch');
  await broker.engine.idle();

  expect(broker.engine.batches).toHaveLength(before);
});

test.each([
  ['queue.declare', { queue: 'other', durable: true }],
  ['queue.bind', { queue: 'jobs', exchange: 'amq.direct' }],
  ['queue.delete', { queue: 'jobs' }],
  ['exchange.declare', { exchange: 'events', type: 'topic', durable: true }],
] as const)('a durable %s is answered after the sync, and holds back only its own channel', async (name, fields) => {
  const broker = await stage();
  const client = await broker.wire();
  await client.call(1, 'queue.declare', { queue: 'jobs', durable: true });
  broker.engine.writes.shut();

  client.send(1, name, fields);
  client.send(1, 'basic.qos');
  await client.call(2, 'channel.open');
  expect(client.inbox).toEqual([]);

  broker.engine.writes.open();
  await client.expect(1, `${name}-ok`);
  await client.expect(1, 'basic.qos-ok');
});

test('what waits behind a durable declare is carried out even if the client hangs up', async () => {
  const broker = await stage();
  const [hasty, patient] = [await broker.wire(), await broker.client()];
  broker.engine.writes.shut();
  hasty.send(1, 'queue.declare', { queue: 'jobs', durable: true });
  hasty.publish(1, { routingKey: 'jobs' }, 'last words');
  hasty.socket.end();
  await vi.waitUntil(() => broker.logs.some(({ msg }) => String(msg).includes('went away')), { interval: 1 });

  broker.engine.writes.open();

  expect((await patient.receive('jobs', 1)).map(textOf)).toEqual(['last words']);
});

test('a failed write yields no confirm, says why, and is made good once it can be', async () => {
  const { broker, publish, heard } = await confirmingWire();
  broker.engine.writeError = new Error('No space left on device');
  publish('one');
  await heard();
  publish('two');
  await broker.advance(5000);

  expect(await heard()).toEqual([]);
  expect(broker.logs.filter(({ level }) => level === 'error')).toMatchObject([{ cause: 'No space left on device' }]);

  broker.engine.writeError = undefined;
  await broker.advance(1000);
  expect((await heard()).at(-1)).toMatchObject({ name: 'basic.ack', deliveryTag: 2 });
});
