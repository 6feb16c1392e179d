// A one-queue workload as an application would write it with amqplib. Prints its result as JSON.
import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ConsumeMessage, connect } from 'amqplib';
import { startMeter } from '../../src/cli/perf/meter.ts';
import {
  CONFIRMS_OUTSTANDING,
  PREFETCH,
  type Traffic,
  WORKLOADS,
  workloadNamed,
} from '../../src/cli/perf/workloads.ts';

const POOL_BYTES = 4 * 1024 * 1024;
const TIMEOUT_SECONDS = 30;

const [url = '', workload = '', ...numbers] = process.argv.slice(2);
const [brokerPid, warmUpSeconds = 0, seconds = 0] = numbers.map(Number);
const {
  bodyBytes,
  window,
  withProperties,
  durable = false,
  acked,
}: Traffic = WORKLOADS[workloadNamed(workload)].traffic;

const pool = randomBytes(POOL_BYTES);
const properties = {
  persistent: durable,
  ...(withProperties && {
    contentType: 'application/octet-stream',
    messageId: randomUUID(),
    correlationId: randomUUID(),
    timestamp: Math.floor(Date.now() / 1000),
    appId: 'leveret-perf',
    headers: { tenant: 'acme', attempt: 1, trace: randomUUID() },
  }),
};
const count = { published: 0, confirmed: 0, received: 0 };
let publishing = true;

setTimeout(
  () => {
    throw new Error(`stalled: ${JSON.stringify(count)}`);
  },
  (warmUpSeconds + seconds + TIMEOUT_SECONDS) * 1000,
).unref();

const [sending, receiving] = await Promise.all([connect(url, { noDelay: true }), connect(url, { noDelay: true })]);
const publisher = durable ? await sending.createConfirmChannel() : await sending.createChannel();
const consumer = await receiving.createChannel();
const { queue } = await consumer.assertQueue(`perf-${randomUUID().slice(0, 8)}`, { durable: true });
if (acked) await consumer.prefetch(PREFETCH);
await consumer.consume(queue, onMessage, { noAck: !acked });

publish();
await sleep(warmUpSeconds * 1000);
const receivedBefore = count.received;
const stopMeter = startMeter(brokerPid);
await sleep(seconds * 1000);
const throughput = stopMeter(count.received - receivedBefore);
publishing = false;
while (count.received < count.published || (durable && count.confirmed < count.published)) await sleep(10);
await consumer.deleteQueue(queue);
await Promise.all([sending.close(), receiving.close()]);
console.log(JSON.stringify({ ...throughput, window }));

function publish(): void {
  const limit = Math.min(count.received + window, durable ? count.confirmed + CONFIRMS_OUTSTANDING : Infinity);
  for (; publishing && count.published < limit; count.published++) {
    const start = (count.published * bodyBytes) % POOL_BYTES;
    pool.writeUInt32BE(count.published, start);
    publisher.sendToQueue(queue, pool.subarray(start, start + bodyBytes), properties, onConfirm);
  }
}

function onConfirm(error: unknown): void {
  if (error) throw error;
  count.confirmed++;
  publish();
}

function onMessage(message: ConsumeMessage | null): void {
  if (!message) return; // The queue was deleted.
  const number = message.content.readUInt32BE();
  if (number !== count.received) throw new Error(`expected message ${count.received}, got ${number}`);
  count.received++;
  if (acked) consumer.ack(message);
  publish();
}
