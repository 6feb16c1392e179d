// Two workers share a queue, and the job of one that dies goes to the other.
import assert from 'node:assert/strict';
import { connect } from 'amqplib';
import { startTestBroker } from 'leveret/testing';

const broker = await startTestBroker({ definitions: { queues: [{ name: 'photos' }, { name: 'done' }] } });

async function startWorker(work) {
  const connection = await connect(broker.url);
  const channel = await connection.createChannel();
  await channel.prefetch(1);
  await channel.consume('photos', (job) => work(job, channel, connection));
}

await startWorker((_job, _channel, connection) => connection.close());
await startWorker((job, channel) => {
  channel.sendToQueue('done', job.content);
  channel.ack(job);
});

const photos = ['photo-1', 'photo-2', 'photo-3'];
for (const photo of photos) await broker.publish('', 'photos', photo);

const done = await Promise.all(photos.map(() => broker.waitForMessage('done')));
assert.deepEqual(done.map(({ text }) => text).sort(), photos);
for (const { message, text } of broker.trace()) if (message === 1) console.log(text);
await broker.close();
