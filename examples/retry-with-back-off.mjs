// A job that fails is tried again after 10 seconds, 5 minutes and an hour. The test takes no time at all.
import assert from 'node:assert/strict';
import { connect } from 'amqplib';
import { startTestBroker } from 'leveret/testing';

const WAITS_MS = [10_000, 300_000, 3_600_000];

async function startWorker(url, handle) {
  const channel = await (await connect(url)).createConfirmChannel();
  for (const queue of ['jobs', 'jobs.failed']) await channel.assertQueue(queue);
  // One queue for each wait, because messages expire only at the head of a queue.
  for (const ms of WAITS_MS) {
    await channel.assertQueue(`jobs.wait.${ms}`, {
      messageTtl: ms,
      deadLetterExchange: '',
      deadLetterRoutingKey: 'jobs',
    });
  }
  await channel.consume('jobs', async (job) => {
    const failures = job.properties.headers?.failures ?? 0;
    try {
      await handle(job);
    } catch {
      const next = failures < WAITS_MS.length ? `jobs.wait.${WAITS_MS[failures]}` : 'jobs.failed';
      channel.sendToQueue(next, job.content, { persistent: true, headers: { failures: failures + 1 } });
    }
    channel.ack(job);
  });
}

const broker = await startTestBroker({ clock: 'manual' });
const startMs = broker.clock.now();
const attempts = [];
await startWorker(broker.url, () => {
  attempts.push((broker.clock.now() - startMs) / 1000);
  throw new Error('the mail server is down');
});

await broker.publish('', 'jobs', 'send the invoice');
for (const ms of WAITS_MS) {
  await broker.waitForMessage(`jobs.wait.${ms}`);
  await broker.clock.advance(ms);
}

assert.equal((await broker.waitForMessage('jobs.failed')).text, 'send the invoice');
assert.deepEqual(attempts, [0, 10, 310, 3910]);
console.log(`Tried at ${attempts.join(', ')} seconds`);
await broker.close();
