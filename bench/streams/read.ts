// Replays and seeks. Each checks the numbers in the bodies, so a broker that delivers the wrong messages fails.
import { randomInt } from 'node:crypto';
import { Consumer } from '../../src/cli/perf/consumer.ts';
import type { Session } from '../../src/cli/perf/session.ts';
import { type Field, field, tableOf } from '../../src/message/field.ts';
import type { ClientConnection } from '../../src/protocols/amqp091/client/connection.ts';
import { median } from '../figures.ts';
import { ACK_BATCH, type Checkpoint, PREFETCH, type ReplayResult, SEEKS, type SeekTimes, TRAFFIC } from './plan.ts';

interface FirstDelivery {
  offset: number;
  atMs: number;
}

/** The consumer tag that `Consumer` maps to its first queue. */
const TAG = 'a';
const WARM_UP_SEEKS = 20;

/** Times a replay from the first message until the broker has taken the last ack. */
export async function replay(session: Session, stream: string, messages: number): Promise<ReplayResult> {
  const connection = await connectWithPrefetch(session, PREFETCH);
  let acked = 0;
  const consumer: Consumer = new Consumer(connection, [stream], TRAFFIC, () => {
    const { received } = consumer;
    if (received < Math.min(acked + ACK_BATCH, messages) || received === acked) return;
    acked = received;
    connection.send({ name: 'basic.ack', deliveryTag: acked, multiple: true });
    session.check();
  });
  session.status = () => `${consumer.received} of ${messages} delivered`;

  const startMs = performance.now();
  await consume(connection, stream, field.string('first'));
  await session.until(() => acked >= messages);
  await consumer.close();
  if (consumer.received !== messages) throw new Error(`${consumer.received} messages came, not ${messages}`);
  return { seconds: (performance.now() - startMs) / 1000 };
}

export async function seek(
  session: Session,
  stream: string,
  messages: number,
  checkpoints: Checkpoint[],
): Promise<SeekTimes> {
  const connection = await connectWithPrefetch(session, 1);
  const landings: FirstDelivery[] = [];
  connection.listener = {
    onDeliver() {},
    onBody(payload) {
      landings.push({ offset: payload.long(), atMs: performance.now() });
    },
    afterRead: () => session.check(),
  };
  session.status = () => `${landings.length} seeks`;

  /** Times basic.consume to the first delivery. No ack is needed, because the next consumer has its own credit. */
  const timed = async (start: Field, least: number, most: number): Promise<number> => {
    const before = landings.length;
    const startMs = performance.now();
    await consume(connection, stream, start);
    await session.until(() => landings.length > before);
    const { offset, atMs } = landings[before] as FirstDelivery;
    if (offset < least || offset > most)
      throw new Error(`a seek to ${start.value} landed at ${offset}, outside ${least} to ${most}`);
    await connection.call({ name: 'basic.cancel', consumerTag: TAG, nowait: false }, 'basic.cancel-ok');
    return atMs - startMs;
  };

  const byOffset: number[] = [];
  const byTime: number[] = [];
  for (let round = 0; round < WARM_UP_SEEKS + SEEKS; round++) {
    const offset = randomInt(messages);
    const { second, confirmed } = checkpoints[randomInt(checkpoints.length)] as Checkpoint;
    byOffset.push(await timed(field.long(offset), offset, offset));
    byTime.push(await timed(field.timestamp(second), confirmed, confirmed + TRAFFIC.window));
  }
  await connection.close();
  return { byOffsetMs: median(byOffset.slice(WARM_UP_SEEKS)), byTimeMs: median(byTime.slice(WARM_UP_SEEKS)) };
}

async function connectWithPrefetch(session: Session, prefetchCount: number): Promise<ClientConnection> {
  const connection = await session.connect();
  await connection.call({ name: 'basic.qos', prefetchSize: 0, prefetchCount, global: false }, 'basic.qos-ok');
  return connection;
}

async function consume(connection: ClientConnection, queue: string, start: Field): Promise<void> {
  const flags = { noAck: false, noLocal: false, exclusive: false, nowait: false };
  const table = tableOf({ 'x-stream-offset': start });
  await connection.call(
    { name: 'basic.consume', queue, consumerTag: TAG, ...flags, arguments: table },
    'basic.consume-ok',
  );
}
