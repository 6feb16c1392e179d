import { once } from 'node:events';
import { request } from 'node:http';
import { expect, test } from 'vitest';
import { kit } from '../support/kit.ts';
import { STARVED_MEMORY } from '../support/manual-broker.ts';
import { numbered, scratchFolder } from '../support/stage.ts';
import { apiStage } from './api.ts';

const TAKE_ALL = { count: 10, ackmode: 'ack_requeue_false', encoding: 'auto' };
/** They fit in a frame until a dead-lettering adds its history. */
const LARGE_HEADERS = { large: 'x'.repeat(131_000) };
const DEFINITIONS = {
  queues: [
    { name: 'q' },
    {
      name: 'fatal',
      arguments: { 'x-message-ttl': 0, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'q' },
    },
  ],
};

test('a get carries a message whose headers are larger than a frame', async () => {
  const api = await apiStage({ definitions: DEFINITIONS });
  for (const payload of numbered(4)) {
    const properties = { headers: payload === '2' ? LARGE_HEADERS : {} };
    const body = { routing_key: 'fatal', properties, payload, payload_encoding: 'string' };
    await api.must('POST /api/exchanges/%2F/amq.default/publish', body);
  }

  const messages = await api.must('POST /api/queues/%2F/q/get', TAKE_ALL);

  expect(messages.map(({ payload }) => payload)).toEqual(numbered(4));
  expect(messages[2].properties.headers).toMatchObject(LARGE_HEADERS);
  expect(await api.get('/queues/%2F/q')).toMatchObject({ messages: 0 });
});

test('so does a consumer in the same process, and a publish that is too large fails alone', async () => {
  const { broker } = await kit({ definitions: DEFINITIONS });

  const [tooLarge, large] = await Promise.allSettled([
    broker.publish('', 'fatal', 'too large', { headers: { large: 'x'.repeat(140_000) } }),
    broker.publish('', 'fatal', 'large', { headers: LARGE_HEADERS }),
  ]);

  expect(tooLarge).toMatchObject({ reason: { message: expect.stringContaining('a frame has room for') } });
  expect(large).toMatchObject({ value: { routed: true } });
  expect((await broker.consume('q').next()).value.properties.headers).toMatchObject(LARGE_HEADERS);
});

test('a get whose removal cannot be stored still answers with its messages', async () => {
  const api = await apiStage({ definitions: DEFINITIONS });
  await (await api.client()).send('q', ['a', 'b']);
  api.engine.writeError = new Error('the disk is full');

  const messages = await api.must('POST /api/queues/%2F/q/get', TAKE_ALL);

  expect(messages.map(({ payload }) => payload)).toEqual(['a', 'b']);
});

test.each(['its user is deleted', 'its user may no longer read', 'its client leaves'])(
  'a get removes nothing if, when it has some of its messages, %s',
  async (event) => {
    const memory = { ...STARVED_MEMORY, totalBytes: 2 ** 24 };
    const api = await apiStage({ definitions: DEFINITIONS, settings: { memory } });
    const client = await api.client();
    await api.put('/users/ann', { password: 'pw', tags: 'management' });
    await api.put('/permissions/%2F/ann', { configure: '', write: '', read: '.*' });
    await client.send('q', numbered(4));
    api.engine.reads.shut();
    const getting = request(`${api.httpUrl}/api/queues/%2F/q/get`, { method: 'POST', auth: 'ann:pw', agent: false });
    const ended = new Promise((resolve) => getting.on('response', resolve).on('error', resolve));
    getting.end(JSON.stringify(TAKE_ALL));
    await expect.poll(async () => (await api.get('/queues/%2F/q')).messages_ready).toBe(3);

    if (event === 'its user is deleted') await api.must('DELETE /api/users/ann');
    else if (event === 'its client leaves') getting.destroy();
    else await api.put('/permissions/%2F/ann', { configure: '', write: '', read: '' });
    await api.get('/overview');
    api.engine.reads.open();
    await ended;
    await api.engine.idle();

    await expect.poll(() => client.depth('q')).toBe(4);
    expect(await client.drainTexts('q')).toEqual(numbered(4));
  },
);

test.each(['the broker stops', 'its client leaves'])(
  'a get removes nothing if %s while the answer is being sent',
  async (event) => {
    const dataDir = scratchFolder();
    const api = await apiStage({ definitions: DEFINITIONS, dataDir });
    // Together they are far more than the sockets' buffers hold.
    const bodies = numbered(10).map((number) => number.padEnd(4 * 2 ** 20, '.'));
    await (await api.client()).send('q', bodies, { persistent: true });
    const getting = request(`${api.httpUrl}/api/queues/%2F/q/get`, { method: 'POST', auth: 'guest:guest' });
    const [unread] = await once(getting.end(JSON.stringify(TAKE_ALL)), 'response');
    unread.on('error', () => {});

    if (event === 'its client leaves') {
      getting.destroy();
      await expect.poll(async () => (await api.get('/queues/%2F/q')).messages_ready).toBe(10);
    }
    await api.close();

    expect(await (await (await apiStage({ dataDir })).client()).depth('q')).toBe(10);
  },
);

test('a get that removes messages is counted as a no-ack get, as in RabbitMQ', async () => {
  const broker = await apiStage();
  const client = await broker.client();
  await client.assertQueue('counted');
  await client.send('counted', 'one');

  await broker.must('POST /api/queues/%2F/counted/get', { count: 1, ackmode: 'ack_requeue_false', encoding: 'auto' });

  expect((await broker.get('/queues/%2F/counted')).message_stats).toMatchObject({ get: 0, get_no_ack: 1, ack: 0 });
});
