// Input that arrives a byte at a time never takes the fast path, so it shows what the general path does.
import { Duplex } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { type Fields, method } from '../../../compat/wire-client.ts';
import { contentOf } from '../../../src/message/content.ts';
import { EMPTY_TABLE, field, tableOf } from '../../../src/message/field.ts';
import { encodeProperties } from '../../../src/message/properties.ts';
import { AmqpServer } from '../../../src/protocols/amqp091/amqp-server.ts';
import { Assembler } from '../../../src/protocols/amqp091/assembler.ts';
import { FrameParser } from '../../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameWriter } from '../../../src/protocols/amqp091/codec/frame-writer.ts';
import { FrameType, type MethodName } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';
import { startManualBroker } from '../../support/manual-broker.ts';

const FRAME_MAX = 4096;
const MAX_BODY_BYTES = 300;

function frame<Name extends MethodName>(channel: number, name: Name, fields: Fields<Name> = {}) {
  const writer = new FrameWriter(FRAME_MAX);
  writer.method(channel, method(name, fields));
  return Buffer.concat(writer.take());
}

function publish(
  channel: number,
  fields: Fields<'basic.publish'>,
  properties = {},
  bodyBytes = 5,
  frameMax = FRAME_MAX,
) {
  const writer = new FrameWriter(frameMax);
  writer.content(channel, contentOf(encodeProperties(properties), Buffer.alloc(bodyBytes, `${bodyBytes}.`)));
  return Buffer.concat([frame(channel, 'basic.publish', fields), ...writer.take()]);
}

/** Both channels publish. The first consumes `a`, which `amq.direct` leads to as well. */
const SET_UP = Buffer.concat([
  frame(1, 'channel.open'),
  frame(2, 'channel.open'),
  frame(1, 'queue.declare', { queue: 'a' }),
  frame(1, 'queue.declare', { queue: 'b' }),
  frame(1, 'queue.bind', { queue: 'a', exchange: 'amq.direct', routingKey: 'a' }),
  frame(1, 'basic.consume', { queue: 'a', consumerTag: 'c' }),
]);

/** Feeds a new broker the stages, each cut into chunks. Returns its frames, but for heartbeats, and what it holds. */
async function run(stages: { chunks: Buffer[]; mayWrite: string }[]) {
  const { broker, close } = await startManualBroker({ settings: { maxBodyBytes: MAX_BODY_BYTES } });
  const frames: string[] = [];
  const parser = new FrameParser(FRAME_MAX, (type, channel, { buffer, offset, end }) => {
    if (type !== FrameType.heartbeat) frames.push(`${type} ${channel} ${buffer.toString('latin1', offset, end)}`);
  });
  const socket = new Duplex({
    read() {},
    write(chunk, _encoding, done) {
      parser.push(chunk);
      done();
    },
  });
  const user = broker.users.find('guest');
  const tuning = { channelMax: 2, frameMax: FRAME_MAX, heartbeat: 0 };
  new AmqpServer(broker)
    .accept(socket, { name: 'test', isLoopback: true })
    .skipHandshake({ user, vhost: '/', mechanism: 'PLAIN', clientProperties: EMPTY_TABLE, tuning });
  for (const { chunks, mayWrite } of [{ chunks: [SET_UP], mayWrite: '.*' }, ...stages]) {
    broker.users.permit({ user: 'guest', vhost: '/', configure: '.*', read: '.*', write: mayWrite });
    for (const chunk of chunks) socket.push(chunk);
    do await nextTurn();
    while (socket.readableLength > 0 && !socket.destroyed);
  }
  const held = [...broker.vhost('/').queues.values()].map((queue) => [
    queue.readyCount,
    queue.readyBytes,
    queue.unacked.count,
  ]);
  const result = { frames: [...frames], held };
  socket.destroy();
  await close();
  return result;
}

const channel = fc.constantFrom(1, 2);
const rarely = <T>(rare: T, usual: T) => fc.nat(19).map((draw) => (draw === 0 ? rare : usual));
const publishes = fc
  .tuple(
    channel,
    fc.record({
      exchange: fc.oneof(rarely('missing', ''), fc.constant('amq.direct')),
      routingKey: fc.constantFrom('a', 'a', 'b', 'nowhere'),
      mandatory: fc.boolean(),
      immediate: fc.nat(99).map((draw) => draw === 50),
    }),
    fc.constantFrom(
      {},
      { messageId: 'x'.repeat(40), deliveryMode: 2 },
      { headers: tableOf({ CC: field.array([field.string('b')]) }) },
    ),
    fc.oneof(fc.constantFrom(0, 1, 40, MAX_BODY_BYTES), rarely(MAX_BODY_BYTES + 1, 16)),
    rarely(40, FRAME_MAX),
    fc.integer({ min: 1, max: 3 }),
  )
  .map(([channel, fields, properties, bodyBytes, frameMax, times]) =>
    Buffer.concat(Array(times).fill(publish(channel, fields, properties, bodyBytes, frameMax))),
  );
const command = fc.oneof(
  { arbitrary: publishes, weight: 8 },
  fc.record({ deliveryTag: fc.nat(3), multiple: fc.boolean() }).map((fields) => frame(1, 'basic.ack', fields)),
  fc
    .tuple(
      fc.constantFrom('queue.bind' as const, 'queue.unbind' as const),
      fc.constantFrom('a', 'b'),
      fc.constantFrom('a', 'b'),
    )
    .map(([name, queue, routingKey]) => frame(2, name, { queue, exchange: 'amq.direct', routingKey })),
);
const damage = fc.option(fc.tuple(fc.nat(), fc.nat(255)), { freq: 2 });
const stage = fc.record({
  commands: fc.array(command, { minLength: 1, maxLength: 6 }),
  cuts: fc.array(fc.nat(), { maxLength: 4 }),
  mayWrite: rarely('^amq\\.default$', '.*'),
});

function split(bytes: Buffer, cuts: number[]): Buffer[] {
  const ends = [...cuts.map((cut) => cut % bytes.length).sort((a, b) => a - b), bytes.length];
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end)).filter(({ length }) => length > 0);
}

test('the result is the same however the input is split, even if it is damaged or permissions change', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(stage, { minLength: 1, maxLength: 3 }), damage, async (stages, damaged) => {
      const inputs = stages.map((each) => ({ ...each, bytes: Buffer.concat(each.commands) }));
      const last = inputs[inputs.length - 1].bytes;
      if (damaged) last[damaged[0] % last.length] = damaged[1];

      const general = await run(
        inputs.map((each) => ({ ...each, chunks: [...each.bytes].map((byte) => Buffer.of(byte)) })),
      );

      expect(await run(inputs.map((each) => ({ ...each, chunks: [each.bytes] })))).toEqual(general);
      expect(await run(inputs.map((each) => ({ ...each, chunks: split(each.bytes, each.cuts) })))).toEqual(general);
    }),
    { numRuns: 80 },
  );
});

test('a whole publish and an ack pass the assembler by', async () => {
  const push = vi.spyOn(Assembler.prototype, 'push');
  onTestFinished(() => push.mockRestore());
  await run([]);
  const framesOfSetUp = push.mock.calls.length;

  const input = [
    publish(1, { routingKey: 'a' }),
    publish(2, { routingKey: 'b' }),
    frame(1, 'basic.ack', { deliveryTag: 1 }),
  ];
  const { held } = await run([{ chunks: [Buffer.concat(input)], mayWrite: '.*' }]);

  expect(held).toEqual([
    [0, 0, 0],
    [1, 5, 0],
  ]);
  expect(push).toHaveBeenCalledTimes(2 * framesOfSetUp);
});
