import { describe, expect, test } from 'vitest';
import { apiOf, deadLettersTo } from '../../support/kit.ts';
import { durableStage, MEMORY_SETTINGS, numbered, stage, textOf } from '../../support/stage.ts';

const LARGE = 'x'.repeat(20_000);

/** Puts messages in `dead` by way of `jobs`. */
async function kill(client, bodies: string[], deadOptions = {}) {
  await client.assertQueue('dead', deadOptions);
  await client.assertQueue('jobs', deadLettersTo('dead'));
  await client.bindQueue('jobs', 'amq.direct', 'work');
  for (const body of bodies) client.publish('amq.direct', 'work', Buffer.from(body), { persistent: true });
  await client.waitForConfirms();
  for (const _ of bodies) client.reject(await client.take('jobs'), false);
  await client.assertQueue('dead', deadOptions);
}

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  async function start() {
    const broker = await stage({ ...options, httpPort: 0 });
    const api = apiOf(broker);
    const browse = async (queue, query = '') => (await api('GET', `/queues/%2F/${queue}/messages${query}`)).json;
    return { broker, api, browse, client: await broker.client() };
  }

  test('browsing shows every message in its state, and changes neither order nor flags', async () => {
    const { browse, client } = await start();
    await client.assertQueue('q', { maxPriority: 5 });
    await client.send('q', ['held', 'returned', LARGE, 'last']);
    await client.send('q', 'transient', { persistent: false });
    await client.take('q');
    client.nack(await client.take('q'));
    await client.send('q', 'urgent', { priority: 5 });

    const { total, items } = await browse('q', '?truncate=9');

    expect([total, items.map(({ payload, state, redelivered }) => [payload, state, redelivered].join(' '))]).toEqual([
      6,
      [
        'held unacked false',
        'urgent ready false',
        'returned ready true',
        'xxxxxxxxx ready false',
        'last ready false',
        'transient ready false',
      ],
    ]);
    expect((await browse('q', '?offset=3&count=2')).items.map(({ payload }) => payload)).toEqual([LARGE, 'last']);
    expect((await client.drain('q')).map((message) => [textOf(message), message.fields.redelivered])).toEqual(
      ['urgent', 'returned', LARGE, 'last', 'transient'].map((text) => [text, text === 'returned']),
    );
  });

  test('delayed messages are shown by due time', async () => {
    const { broker, api, client } = await start();
    await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
    for (const delay of [900, 100])
      client.publish('later', 'k', Buffer.from(`in ${delay}`), { headers: { 'x-delay': delay } });
    await client.waitForConfirms();

    const { items } = (await api('GET', '/exchanges/%2F/later/delayed')).json;

    expect(items.map(({ payload, due_at }) => [payload, due_at - broker.clock.nowMs()])).toEqual([
      ['in 100', 100],
      ['in 900', 900],
    ]);
  });

  test.each(['classic', 'quorum'])(
    'one dead letter is replayed from a %s queue, then the rest; others keep their place',
    async (type) => {
      const { api, browse, client } = await start();
      const replay = async (body) => (await api('POST', '/queues/%2F/dead/replay', body)).json;
      await kill(client, ['a', 'b', LARGE], { arguments: { 'x-queue-type': type } });
      await client.send('dead', ['never died', 'nor this']);

      expect(await replay({ id: (await browse('dead')).items[1].id })).toEqual({ replayed: 1, skipped: 0 });
      expect(await replay({ id: 999 })).toMatchObject({ error: 'not_found' });
      expect(await replay({})).toEqual({ replayed: 2, skipped: 2 });

      const back = await client.drain('jobs');
      expect(back.map(textOf)).toEqual(['b', 'a', LARGE]);
      expect(back[0]).toMatchObject({
        fields: { exchange: 'amq.direct', routingKey: 'work', redelivered: false },
        properties: { headers: { 'x-death': [{ queue: 'jobs', count: 1 }] } },
      });
      expect((await client.drain('dead')).map((message) => [textOf(message), message.fields.redelivered])).toEqual([
        ['never died', false],
        ['nor this', false],
      ]);
    },
  );

  test('a queue that is full takes what it can, and one that kills again ends the replay', async () => {
    const { api, client } = await start();
    const replay = async () => (await api('POST', '/queues/%2F/dead/replay')).json;
    const limit = (definition) => api('PUT', '/policies/%2F/p', { pattern: '^jobs$', definition });
    await kill(client, numbered(3));

    await limit({ 'max-length': 1, overflow: 'reject-publish-dlx' });
    expect(await replay()).toEqual({ replayed: 1, skipped: 2 });
    await limit({ 'message-ttl': 0 });
    await client.purgeQueue('jobs');
    expect(await replay()).toEqual({ replayed: 2, skipped: 0 });
    expect(await client.drainTexts('dead')).toEqual(['1', '2']);
  });
});

test('a crash in the middle of a replay loses and doubles none', async () => {
  const broker = await durableStage({ httpPort: 0 });
  await kill(await broker.client(), numbered(1000));
  const { engine } = broker;
  const write = engine.write.bind(engine);
  const cut = new Promise((resolve) => {
    engine.write = async (changes) => {
      await write(changes);
      engine.writeError = new Error('power cut');
      resolve(undefined);
    };
  });

  apiOf(broker)('POST', '/queues/%2F/dead/replay').catch(() => {});
  await cut;
  await broker.crash();

  const client = await broker.client();
  const [back, left] = [await client.drainTexts('jobs'), await client.drainTexts('dead')];
  expect([...back, ...left]).toEqual(numbered(1000));
  expect(Math.min(back.length, left.length)).toBeGreaterThan(0);
});
