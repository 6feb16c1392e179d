import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { WireClient } from '../../../../compat/wire-client.ts';
import { DEFAULT_SETTINGS } from '../../../../src/core/broker/settings.ts';
import { type Field, type FieldTable, field, tableOf } from '../../../../src/message/field.ts';
import { MAX_TABLE_DEPTH } from '../../../../src/message/table.ts';
import { PROTOCOL_HEADER } from '../../../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameType } from '../../../../src/protocols/amqp091/codec/generated/protocol.ts';
import { headerFrame, PAYLOAD_OFFSET, rawFrame, SIZE_OFFSET } from '../../../fuzz/frames.ts';
import { stageWithBystander } from './bystander.ts';

const { frameMax, channelMax, maxBodyBytes, maxMethodBytes, handshakeTimeoutMs } = DEFAULT_SETTINGS;

const connectionClose = async (client: WireClient) => (await client.expect(0, 'connection.close')).method;
const channelClose = async (client: WireClient) => (await client.expect(1, 'channel.close')).method;

function startOfFrame(payloadBytes: number): Buffer {
  const start = rawFrame(FrameType.body, 1).subarray(0, PAYLOAD_OFFSET);
  start.writeUInt32BE(payloadBytes, SIZE_OFFSET);
  return start;
}

/** Gives a function that tells the largest buffer asked for since. The broker is in this process. */
function watchAllocations(): () => number {
  const allocate = vi.spyOn(Buffer, 'allocUnsafe');
  onTestFinished(() => allocate.mockRestore());
  return () => Math.max(0, ...allocate.mock.calls.map(([bytes]) => bytes));
}

describe('frame size', () => {
  test.each([
    [4096, 4097],
    [frameMax, frameMax + 1],
    [frameMax, 2 ** 32 - 1],
  ])('with %i agreed, a frame of %i is refused from its first seven bytes', async (agreed, payloadBytes) => {
    const broker = await stageWithBystander();
    const client = await broker.wire({ tune: { frameMax: agreed } });

    client.socket.write(startOfFrame(payloadBytes));

    expect(await connectionClose(client)).toMatchObject({ replyCode: 501 });
    await broker.expectBystanderGoesOn();
  });

  test('before the login, a frame of over 8 KiB gets the client dropped', async () => {
    const broker = await stageWithBystander();
    const client = await WireClient.dial(broker.url);

    client.socket.write(Buffer.concat([PROTOCOL_HEADER, startOfFrame(8193)]));
    await client.expect(0, 'connection.start');
    await broker.advance(3000);

    await client.until(() => client.closed);
    expect(client.inbox).toEqual([]);
    await broker.expectBystanderGoesOn();
  });
});

describe('message size', () => {
  test('a body at the limit is taken, and one byte more closes only the channel', async () => {
    const broker = await stageWithBystander({ settings: { maxBodyBytes: 200_000 } });
    const client = await broker.wire();
    await client.call(1, 'queue.declare', { queue: 'large' });

    client.publish(1, { routingKey: 'large' }, Buffer.alloc(200_000));
    client.publish(1, { routingKey: 'large' }, Buffer.alloc(200_001));

    expect(await channelClose(client)).toMatchObject({
      replyCode: 406,
      replyText: 'PRECONDITION_FAILED - message size 200001 is larger than configured max size 200000',
    });
    await client.call(2, 'channel.open');
    const { method, body } = await client.call(2, 'basic.get', { queue: 'large' });
    expect([method, body?.length]).toMatchObject([{ messageCount: 0 }, 200_000]);
    await broker.expectBystanderGoesOn();
  });

  test('no memory is spent on a body that is refused', async () => {
    const broker = await stageWithBystander();
    const client = await broker.wire();
    const pieceBytes = 64 * 1024;
    const piece = rawFrame(FrameType.body, 1, Buffer.alloc(pieceBytes));
    const pieces = maxBodyBytes / pieceBytes + 1;
    const header = headerFrame(1, pieces * pieceBytes);
    const largestAllocation = watchAllocations();

    client.send(1, 'basic.publish');
    client.socket.write(header);
    for (let sent = 0; sent < pieces; sent++) client.socket.write(piece);

    expect(await channelClose(client)).toMatchObject({ replyCode: 406 });
    expect(largestAllocation()).toBeLessThanOrEqual(piece.length);
    await broker.expectBystanderGoesOn();
  });

  test.each([maxBodyBytes, 2 ** 53])('announcing %i bytes reserves no memory for them', async (bodyBytes) => {
    const broker = await stageWithBystander();
    const client = await broker.wire();
    const largestAllocation = watchAllocations();

    client.send(1, 'basic.publish');
    client.socket.write(headerFrame(1, bodyBytes));

    expect((await client.call(2, 'channel.open')).method.name).toBe('channel.open-ok');
    expect(largestAllocation()).toBeLessThan(2 * frameMax);
    await broker.expectBystanderGoesOn();
  });
});

describe.each([
  ['tables', (inner: Field) => field.table(tableOf({ inner }))],
  ['arrays', (inner: Field) => field.array([inner])],
])('depth of %s', (_, wrap) => {
  function tableOfDepth(depth: number): FieldTable {
    let inner = field.long(7);
    for (let level = 1; level < depth; level++) inner = wrap(inner);
    return tableOf({ inner });
  }

  test('headers at the limit arrive whole, even after a dead-lettering', async () => {
    const broker = await stageWithBystander();
    const client = await broker.wire();
    const headers = tableOfDepth(MAX_TABLE_DEPTH);
    const expiring = tableOf({ 'x-message-ttl': field.long(0), 'x-dead-letter-exchange': field.string('amq.fanout') });
    await client.call(1, 'queue.declare', { queue: 'first', arguments: expiring });
    await client.call(1, 'queue.declare', { queue: 'second', arguments: headers });
    await client.call(1, 'queue.bind', { queue: 'second', exchange: 'amq.fanout' });

    client.publish(1, { routingKey: 'first' }, 'deep', { headers });

    const { properties } = await client.call(1, 'basic.get', { queue: 'second' });
    expect(properties?.headers?.get('inner')).toEqual(headers.get('inner'));
    await broker.expectBystanderGoesOn();
  });

  test.each<[string, (client: WireClient, table: FieldTable) => void]>([
    ['headers', (client, headers) => client.publish(1, {}, '', { headers })],
    ['arguments', (client, table) => client.send(1, 'queue.declare', { arguments: table })],
  ])('%s one level deeper close the connection', async (_place, send) => {
    const broker = await stageWithBystander();
    const client = await broker.wire();

    send(client, tableOfDepth(MAX_TABLE_DEPTH + 1));

    expect(await connectionClose(client)).toMatchObject({
      replyCode: 501,
      replyText: `FRAME_ERROR - tables and arrays are nested more than ${MAX_TABLE_DEPTH} deep`,
    });
    await broker.expectBystanderGoesOn();
  });
});

test.each([3, channelMax])('with %i channels agreed, only a close makes room for another', async (agreed) => {
  const broker = await stageWithBystander();
  const client = await broker.wire({ tune: { channelMax: agreed } });
  for (let channel = 2; channel <= agreed; channel++) client.send(channel, 'channel.open');
  await client.expect(agreed, 'channel.open-ok');
  await client.call(1, 'channel.close');
  expect((await client.call(1, 'channel.open')).method.name).toBe('channel.open-ok');

  client.send(agreed + 1, 'channel.open');

  expect(await connectionClose(client)).toMatchObject({ replyCode: 530 });
  await broker.expectBystanderGoesOn();
});

test('sending a little now and then does not stretch the time for a handshake', async () => {
  const broker = await stageWithBystander();
  const [slow, justInTime] = [await WireClient.dial(broker.url), await WireClient.dial(broker.url)];
  // Connections are accepted in order, so this one's login shows that the clock runs for the other two.
  await broker.wire();
  await broker.advance(handshakeTimeoutMs - 1);
  slow.socket.write(PROTOCOL_HEADER);
  await slow.expect(0, 'connection.start');
  await justInTime.login();

  await broker.advance(1);

  await slow.until(() => slow.closed);
  expect((await justInTime.call(1, 'channel.open')).method.name).toBe('channel.open-ok');
  await broker.expectBystanderGoesOn();
});

describe('uncommitted transaction size', () => {
  async function transactionOf100kB() {
    const broker = await stageWithBystander({ settings: { maxTransactionBytes: 100_000 } });
    const client = await broker.wire();
    await client.call(1, 'queue.declare', { queue: 'orders' });
    await client.call(1, 'tx.select');
    const publish = (count: number, bodyBytes: number) => {
      for (let sent = 0; sent < count; sent++) client.publish(1, { routingKey: 'orders' }, Buffer.alloc(bodyBytes));
    };
    return { broker, client, publish };
  }

  test.each([
    [4, 30_000],
    [2000, 0],
  ])('%i messages of %i bytes close the channel before any commit, and none arrives', async (count, bodyBytes) => {
    const { broker, client, publish } = await transactionOf100kB();

    publish(count, bodyBytes);

    expect(await channelClose(client)).toMatchObject({
      replyCode: 406,
      replyText: expect.stringContaining('more than 100000 bytes'),
    });
    expect(await (await broker.client()).depth('orders')).toBe(0);
    await broker.expectBystanderGoesOn();
  });

  test('a commit or a rollback starts the count afresh', async () => {
    const { broker, client, publish } = await transactionOf100kB();

    for (const end of ['tx.commit', 'tx.rollback', 'tx.commit'] as const) {
      publish(3, 30_000);
      expect((await client.call(1, end)).method.name).toBe(`${end}-ok`);
    }

    expect(await (await broker.client()).depth('orders')).toBe(6);
  });
});

test('arguments that make a method too large close the connection', async () => {
  const broker = await stageWithBystander();
  const client = await broker.wire();
  const declareWith = async (bytes: number) =>
    (await client.call(1, 'queue.declare', { arguments: tableOf({ note: field.string('x'.repeat(bytes)) }) })).method;

  expect(await declareWith(maxMethodBytes - 100)).toMatchObject({ name: 'queue.declare-ok' });
  expect(await declareWith(maxMethodBytes)).toMatchObject({ name: 'connection.close', replyCode: 506 });
  await broker.expectBystanderGoesOn();
});

test('unfinished messages count together, over all channels, and finished ones do not', async () => {
  const broker = await stageWithBystander({ settings: { maxUnfinishedBytes: 250_000 } });
  const client = await broker.wire();
  const begin = (channel: number) => {
    client.send(channel, 'channel.open');
    client.send(channel, 'basic.publish');
    client.socket.write(headerFrame(channel, 100_000));
    client.sendFrame(FrameType.body, channel, Buffer.alloc(99_999));
  };
  for (let sent = 0; sent < 5; sent++) client.publish(1, {}, Buffer.alloc(100_000));
  begin(2);
  begin(3);
  expect((await client.call(1, 'basic.qos')).method.name).toBe('basic.qos-ok');

  begin(4);

  expect(await connectionClose(client)).toMatchObject({ replyCode: 506 });
  await broker.expectBystanderGoesOn();
});
