// Floods in which every message is lost, so that each one passes through the vhost's record of losses.
import { randomUUID } from 'node:crypto';
import { Command } from 'commander';
import { whole } from '../../src/cli/perf/describe.ts';
import { cpuMicrosOf } from '../../src/cli/perf/meter.ts';
import { Session } from '../../src/cli/perf/session.ts';
import { contentOf } from '../../src/message/content.ts';
import { field, tableOf } from '../../src/message/field.ts';
import { encodeProperties } from '../../src/message/properties.ts';
import { CHANNEL, type ClientConnection } from '../../src/protocols/amqp091/client/connection.ts';
import { parseAmqpUri } from '../../src/protocols/amqp091/client/uri.ts';
import { FrameWriter } from '../../src/protocols/amqp091/codec/frame-writer.ts';
import { parsePositive, table } from '../figures.ts';
import { Leveret } from '../leveret.ts';

const BURST = 5000;
const BODY = Buffer.alloc(16);
const QUEUE = 'short';
const DECLARATION = {
  name: 'queue.declare',
  queue: QUEUE,
  passive: false,
  durable: true,
  exclusive: false,
  autoDelete: false,
  nowait: false,
  arguments: tableOf({ 'x-max-length': field.long(100) }),
} as const;
const KEYS = { unroutable: 'nowhere', 'drop-head': QUEUE };

const { bursts } = new Command('npm run bench -- losses')
  .option('--bursts <n>', `how many times ${BURST} messages are sent in each flood`, parsePositive, 400)
  .parse()
  .opts<{ bursts: number }>();

const leveret = await Leveret.start();
const session = new Session(parseAmqpUri(leveret.url), { stallTimeoutMs: 600_000 });
const rows = [['Flood', 'Ids', 'Messages a second', "The broker's CPU for each, µs"]];
try {
  const connection = await session.connect();
  await connection.call(DECLARATION, 'queue.declare-ok');
  for (const [name, routingKey] of Object.entries(KEYS)) {
    for (const hasIds of [false, true]) {
      const burst = burstOf(connection, routingKey, hasIds);
      await flood(connection, burst, bursts / 10);
      const [startMs, startMicros] = [performance.now(), cpuMicrosOf(leveret.pid)];
      const sent = await flood(connection, burst, bursts);
      const [rate, micros] = [(1000 * sent) / (performance.now() - startMs), cpuMicrosOf(leveret.pid) - startMicros];
      rows.push([name, hasIds ? 'two UUIDs' : 'none', whole(rate), (micros / sent).toFixed(2)]);
    }
  }
} finally {
  session.end();
  await leveret.stop();
}
console.log(table(rows));

function burstOf({ frameMax }: ClientConnection, routingKey: string, hasIds: boolean): Buffer {
  const frames = new FrameWriter(frameMax);
  for (let count = 0; count < BURST; count++) {
    const properties = hasIds ? { messageId: randomUUID(), correlationId: randomUUID() } : {};
    frames.method(CHANNEL, { name: 'basic.publish', exchange: '', routingKey, mandatory: false, immediate: false });
    frames.content(CHANNEL, contentOf(encodeProperties(properties), BODY));
  }
  return Buffer.concat(frames.take());
}

/** Returns how many messages were sent. The answer to a declaration shows that the broker has handled a burst. */
async function flood(connection: ClientConnection, burst: Buffer, times: number): Promise<number> {
  for (let count = 0; count < times; count++) {
    connection.write(burst);
    await connection.call({ ...DECLARATION, passive: true }, 'queue.declare-ok');
  }
  return Math.ceil(times) * BURST;
}
