// Reads that fail, and reads whose vhost closes before they finish.
import { expect, test, vi } from 'vitest';
import { asStream } from '../core/stream/readers.ts';
import { apiStage } from '../management/api.ts';
import { STARVED_MEMORY } from '../support/manual-broker.ts';
import { numbered } from '../support/stage.ts';
import { healthOf } from './damaging.ts';

async function withMessagesOnDisk() {
  const broker = await apiStage({ settings: { memory: STARVED_MEMORY } });
  const client = await broker.client();
  await client.assertQueue('jobs');
  await client.assertQueue('events', asStream());
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  client.publish('later', '', Buffer.from('delayed'), { headers: { 'x-delay': 1000 } });
  for (const queue of ['jobs', 'events']) await client.send(queue, numbered(5));
  await broker.engine.idle();
  return { broker, client };
}

test.each([
  ['GET /api/queues/%2F/jobs/messages', undefined],
  ['GET /api/queues/%2F/events/messages', undefined],
  ['GET /api/exchanges/%2F/later/delayed', undefined],
  ['POST /api/queues/%2F/jobs/get', { count: 5, ackmode: 'ack_requeue_true', encoding: 'auto' }],
])('%s ends in an error when its vhost is deleted during the read', async (line, body) => {
  const { broker } = await withMessagesOnDisk();
  const { engine } = broker;
  const readsBefore = engine.readCount;
  engine.reads.shut();
  const answer = broker.statusOf(line, { body });
  await vi.waitUntil(() => engine.readCount > readsBefore);

  await broker.must('DELETE /api/vhosts/%2F');
  engine.reads.open();

  expect(await answer).toBe(503);
  await engine.idle();
  expect(broker.logs.filter(({ level }) => level === 'error')).toEqual([]);
});

test('the health check fails for as long as a read does', async () => {
  const { broker, client } = await withMessagesOnDisk();
  broker.engine.readError = new Error('Input/output error');
  const drained = client.drainTexts('jobs');
  await vi.waitUntil(() => broker.logs.some(({ level }) => level === 'error'));

  expect(await healthOf(broker)).toEqual({ status: 503, reason: 'The store cannot be read: Input/output error' });

  broker.engine.readError = undefined;
  await broker.advance(1000);
  expect(await drained).toEqual(numbered(5));
  expect(await healthOf(broker)).toEqual({ status: 200 });
});
