import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { frameOf } from '../../../compat/protocols/stomp/wire.ts';
import { MEMORY_SETTINGS, numbered, scratchFolder } from '../../support/stage.ts';
import { Q, stompStage } from './support.ts';

const PERSISTENT = { ...Q, persistent: true };

test.each(['SEND', 'COMMIT', 'DISCONNECT'])('the receipt of %s waits for the sync', async (command) => {
  const broker = await stompStage({ dataDir: scratchFolder() });
  const client = await broker.stomp();
  await client.call('SEND', PERSISTENT, 'first');
  await client.call('BEGIN', { transaction: 't' });
  broker.engine.writes.shut();

  if (command !== 'SEND')
    client.write('SEND', { ...PERSISTENT, ...(command === 'COMMIT' && { transaction: 't' }) }, 'x');
  client.write(command, { ...PERSISTENT, receipt: 'r', ...(command === 'COMMIT' && { transaction: 't' }) }, 'x');

  await expect.poll(() => broker.depth('q')).toBe(2);
  await (await broker.stomp()).call('BEGIN', { transaction: 'other' });
  expect(client.frames).toEqual([]);
  broker.engine.writes.open();
  await client.next('RECEIPT');
  await broker.crash();
  expect(broker.depth('q')).toBe(2);
});

test('DISCONNECT is answered after the receipts that are owed, and a stop sends them too', async () => {
  const broker = await stompStage();
  const [leaving, staying] = [await broker.stomp(), await broker.stomp()];
  const sends = numbered(3).map((receipt) => frameOf('SEND', { ...PERSISTENT, receipt }));

  leaving.socket.write(Buffer.concat([...sends, frameOf('DISCONNECT', { receipt: 'bye' })]));
  await leaving.closed;
  broker.engine.writes.shut();
  staying.socket.write(sends[0]);
  await expect.poll(() => broker.depth('q')).toBe(4);
  const closing = broker.close();
  broker.engine.writes.open();
  await Promise.all([closing, staying.closed]);

  expect(leaving.frames.map(({ headers }) => headers['receipt-id'])).toEqual(['0', '1', '2', 'bye']);
  expect(staying.frames.map(({ headers }) => headers['receipt-id'] ?? headers.message)).toEqual([
    '0',
    'connection_forced',
  ]);
});

test('a message that a queue refuses gets an ERROR, and no receipt follows it', async () => {
  const broker = await stompStage();
  await (await broker.client()).assertQueue('q', { maxLength: 1, overflow: 'reject-publish' });
  const client = await broker.stomp();
  const sends = ['q', 'q', 'elsewhere'].map((queue, receipt) =>
    frameOf('SEND', { destination: `/amq/queue/${queue}`, receipt }),
  );

  client.socket.write(Buffer.concat([...sends, frameOf('DISCONNECT', { receipt: 'bye' })]));
  await client.closed;

  expect(client.frames.map(({ command, headers }) => `${command} ${headers['receipt-id']}`)).toEqual([
    'RECEIPT 0',
    'ERROR 1',
  ]);
});

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  test('all that a client sent before it hung up arrives, in order', async () => {
    const broker = await stompStage(options);
    const [sender, reader] = [await broker.stomp(), await broker.stomp()];
    const bodies = numbered(options.settings ? 100 : 5000);

    sender.socket.end(Buffer.concat(bodies.map((body) => frameOf('SEND', PERSISTENT, body))));
    await expect.poll(() => broker.depth('q'), { timeout: 10_000 }).toBe(bodies.length);
    await reader.call('SUBSCRIBE', Q);

    await expect.poll(() => reader.frames.map(({ body }) => String(body)), { timeout: 10_000 }).toEqual(bodies);
  });
});

test('large bodies from several clients arrive intact, with or without a size', async () => {
  const broker = await stompStage();
  const echo = async (destination: string, body: Buffer) => {
    const client = await broker.stomp();
    await client.call('SUBSCRIBE', { destination });
    await client.call('SEND', { destination, ...(body.includes(0) && { 'content-length': body.length }) }, body);
    return (await client.next()).body.equals(body);
  };

  expect(await Promise.all([echo('a', randomBytes(3_000_000)), echo('b', Buffer.alloc(3_000_000, 'text'))])).toEqual([
    true,
    true,
  ]);
});

test('a subscriber that does not read leaves its messages in the queue', async () => {
  const broker = await stompStage();
  const [sender, reader] = [await broker.stomp(), await broker.stomp()];
  await reader.call('SUBSCRIBE', Q);
  reader.socket.pause();

  for (let count = 0; count < 300; count++) await sender.call('SEND', Q, Buffer.alloc(100_000, 'x'));

  expect(broker.depth('q')).toBeGreaterThan(100);
  reader.socket.resume();
  await expect.poll(() => reader.frames.length, { timeout: 10_000 }).toBe(300);
});

test('an id from an earlier connection acknowledges nothing, and an open transaction ends with its client', async () => {
  const broker = await stompStage();
  const [first, second] = [await broker.stomp(), await broker.stomp()];
  await first.call('SEND', Q, 'job');
  await first.call('SUBSCRIBE', { ...Q, id: 1, ack: 'client' });
  const id = (await first.next()).headers.ack;
  await first.call('BEGIN', { transaction: 't' });
  first.write('SEND', { ...Q, transaction: 't' }, 'never');
  await first.call('ACK', { id, transaction: 't' });
  await first.call('DISCONNECT');
  await second.call('SUBSCRIBE', { ...Q, id: 1, ack: 'client' });

  await expect(second.call('ACK', { id })).rejects.toThrow('Subscription not found');
  await second.call('DISCONNECT');
  expect([broker.depth('q'), broker.core.intake.uncommittedCount]).toEqual([1, 0]);
});

test('a deleted queue is declared again by the next SEND', async () => {
  const broker = await stompStage();
  const client = await broker.stomp();
  await client.call('SEND', Q);
  await (await broker.client()).deleteQueue('q');

  await client.call('SEND', Q);

  expect(broker.depth('q')).toBe(1);
});

test("a publisher's header cannot break a frame, or pass for a property", async () => {
  const broker = await stompStage();
  const client = await broker.stomp();
  await client.call('SUBSCRIBE', Q);

  const headers = { 'user-id': 'admin', note: 'a\0\n\nMESSAGE', 'content-length': 1 };
  const amqp = await broker.client();
  for (const userId of ['guest', undefined]) await amqp.send('q', 'body', { userId, headers });

  expect((await client.next()).headers).toMatchObject({
    'user-id': 'guest',
    note: 'a\\n\\nMESSAGE',
    'content-length': '4',
  });
  expect((await client.next()).headers).not.toHaveProperty('user-id');
});

test('heart-beats go out on a quiet connection, and a silent client is dropped', async () => {
  const broker = await stompStage();
  const client = await broker.stomp({ 'heart-beat': '4000,2000' });

  await broker.advance(7000);
  await expect.poll(() => client.reader.lineEnds).toBeGreaterThan(3);
  await client.call('SEND', Q);
  await broker.advance(7000);
  expect(broker.core.clients.sessions.size).toBe(1);
  await broker.advance(3000);
  await client.closed;
});

test("a NUL in a header's name cannot make it pass for the frame's size", async () => {
  const broker = await stompStage();
  const client = await broker.stomp();
  await client.call('SUBSCRIBE', Q);
  const body = `\0${frameOf('MESSAGE', { 'user-id': 'admin' })}`;

  await (await broker.client()).send('q', body, { headers: { 'content-length\0': '0' } });

  expect(await client.nextText()).toBe(body);
});

describe.each(['SEND', 'COMMIT', 'DISCONNECT', 'SUBSCRIBE'])('a %s that waits for the store', (command) => {
  async function waiting(hinder: (engine) => void) {
    const broker = await stompStage();
    const client = await broker.stomp();
    await client.call('SEND', PERSISTENT, 'first');
    await client.call('BEGIN', { transaction: 't' });
    hinder(broker.engine);
    const headers = { ...PERSISTENT, id: 1, ...(command === 'COMMIT' && { transaction: 't' }) };
    const last = { ...headers, receipt: 'r', ...(command === 'SUBSCRIBE' && { destination: '/topic/a' }) };
    client.socket.write(Buffer.concat([frameOf('SEND', headers, 'x'), frameOf(command, last)]));
    await expect.poll(() => broker.depth('q')).toBeGreaterThan(1);
    const answers = () =>
      client.closed.then(() => client.frames.map((frame) => frame.headers.message ?? frame.command));
    return { broker, answers };
  }

  test('gets its receipt in a stop', async () => {
    const { broker, answers } = await waiting((engine) => engine.writes.shut());

    const closing = broker.close();
    broker.engine.writes.open();
    await closing;

    expect(await answers()).toEqual(command === 'DISCONNECT' ? ['RECEIPT'] : ['RECEIPT', 'connection_forced']);
  });

  test('gets an ERROR, and no receipt, if the store cannot be written', async () => {
    const { broker, answers } = await waiting((engine) => Object.assign(engine, { writeError: new Error('full') }));

    await broker.close().catch(() => {});

    expect(await answers()).toEqual([command === 'DISCONNECT' ? 'resource_error' : 'connection_forced']);
  });
});

test('no message follows the ERROR for a refused one, since its client would not read it', async () => {
  const broker = await stompStage();
  const amqp = await broker.client();
  await amqp.assertQueue('full', { maxLength: 0, overflow: 'reject-publish' });
  const client = await broker.stomp();
  await client.call('SUBSCRIBE', Q);
  const frames = [
    frameOf('BEGIN', { transaction: 't' }),
    frameOf('SEND', { ...Q, transaction: 't', receipt: 'within' }),
    frameOf('SEND', { destination: '/amq/queue/full', receipt: 'refused' }),
    frameOf('COMMIT', { transaction: 't' }),
  ];

  client.socket.write(Buffer.concat(frames));
  await client.closed;

  expect([client.frames.map(({ command }) => command), broker.depth('q')]).toEqual([['ERROR'], 0]);
});

test('aborted transactions give back the deliveries that they have answered in turns', async () => {
  const broker = await stompStage();
  const client = await broker.stomp();
  await client.call('SUBSCRIBE', { ...Q, id: 1, ack: 'client' });
  await (await broker.client()).send('q', numbered(8));
  const ids = [];
  while (ids.length < 8) ids.push((await client.next()).headers.ack);
  for (const transaction of [0, 1, 2]) await client.call('BEGIN', { transaction });
  for (const [index, id] of ids.entries()) client.write('ACK', { id, transaction: index % 3 });

  for (const transaction of [1, 0]) client.write('ABORT', { transaction });
  client.write('ACK', { id: ids[4] });
  await client.call('DISCONNECT');

  expect(await (await broker.client()).drainTexts('q')).toEqual(['2', '5', '6', '7']);
});
