import { describe, expect, test } from 'vitest';
import { DEFAULT_MEMORY_LIMITS } from '../../../src/storage/journal/memory-limits.ts';
import { PASSWORD } from '../../support/operated.ts';
import { MEMORY_SETTINGS, numbered, scratchFolder, textOf } from '../../support/stage.ts';
import { toolboxStage } from './stage.ts';

const ANN = `ann:${PASSWORD}`;
const MOVE = { action: 'move', queue: 'from', to: 'to' };
const EVEN = ['body~[02468]$'];
const deadLettersTo = (queue: string) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue });

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  test('a move takes what matches, unchanged, and the rest keeps its place and its flags', async () => {
    const { client, run } = await toolboxStage({ from: {}, to: {} }, options);
    await client.bindQueue('from', 'amq.topic', '#');
    for (const text of numbered(6)) client.publish('amq.topic', `key.${text}`, Buffer.from(text), { messageId: text });
    await client.waitForConfirms();
    await client.take('from');
    client.nack(await client.take('from'), true);
    await client.depth('from');

    expect(await run({ ...MOVE, where: EVEN })).toMatchObject({
      ...{ state: 'done', total: 6, examined: 6, matched: 3, done: 3, skipped: {} },
      targets: [{ queue: 'to', count: 3 }],
    });

    const shown = ({ fields, properties }) => `${fields.exchange} ${fields.routingKey} ${properties.messageId}`;
    expect((await client.drain('to')).map(shown)).toEqual(['0', '2', '4'].map((n) => `amq.topic key.${n} ${n}`));
    expect((await client.drain('from')).map((message) => [textOf(message), message.fields.redelivered])).toEqual([
      ['1', true],
      ['3', false],
      ['5', false],
    ]);
  });

  test('a copy, a delete, ids and a limit', async () => {
    const { client, run, texts } = await toolboxStage({ from: {}, to: {} }, options);
    await client.send('from', numbered(8));

    expect(await run({ ...MOVE, action: 'copy', where: EVEN, limit: 3 })).toMatchObject({ state: 'done', done: 3 });
    expect(await run({ action: 'delete', queue: 'from', ids: [7, 1, 1, 99] })).toMatchObject({ total: 3, done: 2 });

    expect([await texts('to'), await texts('from')]).toEqual([[...'024'], [...'023456']]);
    expect(await run({ action: 'delete', queue: 'from', all: true })).toMatchObject({ done: 6 });
    await client.send('from', 'later');
    expect(await client.drainTexts('from')).toEqual(['later']);
  });

  test.each([{}, { 'x-overflow': 'reject-publish' }])(
    'a full target (%o) stops a job, as its dry run says',
    async (how) => {
      const { client, run, texts } = await toolboxStage({ from: {}, to: { 'x-max-length': 3, ...how } }, options);
      await client.send('to', 'first');
      await client.send('from', numbered(5));
      const stopped = { state: 'stopped', done: 2, reason: "queue 'to' in vhost '/' is at its length limit" };

      expect(await run({ ...MOVE, dry_run: true })).toMatchObject(stopped);
      expect(await texts('from')).toEqual(numbered(5));
      expect(await run(MOVE)).toMatchObject(stopped);
      expect([await texts('to'), await texts('from')]).toEqual([['first', '0', '1'], [...'234']]);
    },
  );

  test('a page goes on where the last one ended, whatever was consumed or returned meanwhile', async () => {
    const { broker, client } = await toolboxStage({ q: { 'x-max-priority': 1 } }, options);
    await client.send('q', numbered(6));
    await client.send('q', 'urgent', { priority: 1 });
    const page = (body) => broker.api('POST', '/queues/%2F/q/search', { count: 3, ...body });
    const first = await page({});

    const taken = [];
    for (let count = 0; count < 5; count++) taken.push(await client.take('q'));
    client.ack(taken[1]);
    client.nack(taken[3]);
    await client.send('q', 'too late');
    const second = await page({ cursor: first.next, count: 9 });

    const shown = ({ items }) => items.map(({ payload, state }) => `${payload} ${state}`);
    expect([shown(first), shown(second), second.next]).toEqual([
      ['urgent ready', '0 ready', '1 ready'],
      ['2 ready', '3 unacked', '4 ready', '5 ready'],
      null,
    ]);
    expect(shown(await page({ offset: 6 }))).toEqual(['too late ready']);
    await client.deleteQueue('q');
    await client.assertQueue('q');
    await expect(page({ cursor: first.next })).rejects.toThrow('Begin again');
  });
});

test.each([
  [{ action: 'delete', queue: 'from' }, "400 a delete needs a filter or ids. To delete every message, say 'all'"],
  [{ action: 'delete', queue: 'from', where: [] }, 'needs a filter'],
  [{ action: 'delete', queue: 'from', ids: [] }, 'give from 1 to 10000 ids'],
  [{ action: 'delete', queue: 'from', wher: ['a=b'], all: true }, "unknown field 'wher'"],
  [{ ...MOVE, to: 'from' }, 'the same queue'],
  [{ ...MOVE, to: undefined }, 'needs a target'],
  [{ ...MOVE, to: 'absent' }, "404 no queue 'absent'"],
  [{ ...MOVE, queue: 'log' }, 'nothing can be taken out of a stream'],
  [{ action: 'count', queue: 'from', by: 'header' }, 'there is no field'],
])('%j is refused', async (job, cause) => {
  const { client, run } = await toolboxStage({ from: {}, to: {}, log: { 'x-queue-type': 'stream' } });
  await client.send('from', 'kept');

  await expect(run(job)).rejects.toThrow(cause);
  expect(await client.depth('from')).toBe(1);
});

test('a count groups by a field, the largest group first', async () => {
  const { client, run } = await toolboxStage({ q: {} });
  for (const tenant of ['a', 'b', 'b', undefined, 'b', 'a']) await client.send('q', 'x', { headers: { tenant } });
  await client.take('q');

  expect((await run({ action: 'count', queue: 'q', by: 'header.tenant' })).groups).toEqual([
    { value: 'b', count: 3 },
    { value: 'a', count: 2 },
    { value: null, count: 1 },
  ]);
  expect(await run({ action: 'count', queue: 'q', where: ['state=unacked'] })).toMatchObject({ matched: 1 });
});

test('a stream is read by offset, time and partition, and can be copied from', async () => {
  const stream = { 'x-queue-type': 'stream', 'x-partitions': 2 };
  const { broker, client, run, texts } = await toolboxStage({ log: stream, to: {} });
  await client.send('log', numbered(4));
  await broker.advance(7_200_000);
  await client.send('log', numbered(4, 4), { persistent: false });

  expect(await texts('log', { count: 3 })).toEqual([...'02461357']);
  expect(await texts('log', { partition: 1, offset: 1, count: 1 })).toEqual([...'357']);
  expect(await texts('log', { offset: '1h' })).toEqual([...'4657']);
  expect(await texts('log', { timestamp: Math.floor(broker.clock.nowMs() / 1000) - 5, partition: 0 })).toEqual([
    ...'46',
  ]);
  expect(await run({ action: 'copy', queue: 'log', to: 'to', ids: [0, 3], partition: 0 })).toMatchObject({ done: 2 });
  expect(await client.drainTexts('to')).toEqual(['0', '6']);
});

test('delayed messages are searched and counted', async () => {
  const { client, run, pages } = await toolboxStage({});
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  for (const [text, delay] of Object.entries({ a: 900, b: 100, c: 100, d: 100 }))
    client.publish('later', text === 'c' ? 'other' : 'k', Buffer.from(text), { headers: { 'x-delay': delay } });
  await client.waitForConfirms();

  const found = await pages('/exchanges/%2F/later/delayed/search', { where: ['routing_key=k'], count: 1 });

  expect(found.flatMap(({ items }) => items.map(({ payload }) => payload))).toEqual([...'bda']);
  expect(await run({ action: 'count', exchange: 'later' })).toMatchObject({ matched: 4, total: null });
});

describe('a job with a rate', () => {
  async function slowMove(options = {}, login?: string) {
    const stage = await toolboxStage({ from: {}, to: {} }, options);
    await stage.broker.addUser('ann', {}, ['management']);
    await stage.client.send('from', numbered(50));
    const job = await stage.start({ ...MOVE, rate: 10 }, login);
    await stage.broker.advance(1000);
    return { ...stage, job };
  }

  test('shows its progress, and keeps what it has done when it is cancelled', async () => {
    const { broker, job, look, texts } = await slowMove();

    expect(await look(job)).toMatchObject({ state: 'running', done: 11, total: 50 });
    expect(await broker.api('DELETE', `/jobs/%2F/${job.id}`)).toMatchObject({ state: 'cancelled', done: 11 });

    await broker.advance(10_000);
    expect([await texts('to'), await texts('from')]).toEqual([numbered(11), numbered(39, 11)]);
    expect(broker.logs.filter(({ action }) => /^job /.test(String(action)))).toMatchObject([
      { action: 'job started', user: 'guest', details: { id: job.id, action: 'move', queue: 'from', to: 'to' } },
      { action: 'job ended', details: { id: job.id, state: 'cancelled', done: 11 } },
    ]);
  });

  test.each([
    ['its target is deleted', ({ client }) => client.deleteQueue('to'), "no queue 'to'"],
    ['its source is deleted', ({ client }) => client.deleteQueue('from'), "no queue 'from'"],
    ['its user may no longer read', ({ broker }) => broker.permit('ann', { read: '' }), 'read access'],
    [
      'its user may no longer write',
      ({ broker }) => broker.permit('ann', { write: '^amq' }),
      "write access to queue 'to'",
    ],
    ['its user is deleted', ({ broker }) => broker.api('DELETE', '/users/ann'), 'Not_Authorized'],
  ])('stops when %s', async (_, change, reason) => {
    const stage = await slowMove({}, ANN);

    await change(stage);

    expect(await stage.finish(stage.job)).toMatchObject({
      state: 'stopped',
      done: 11,
      reason: expect.stringContaining(reason),
    });
    expect(stage.broker.logs.filter(({ level }) => level === 'error')).toEqual([]);
  });

  test('does not bring back what is purged', async () => {
    const { client, job, finish } = await slowMove();

    await client.purgeQueue('from');

    expect(await finish(job)).toMatchObject({ state: 'done', done: 11 });
    expect([await client.depth('from'), await client.depth('to')]).toEqual([0, 11]);
  });

  test('waits under an alarm, in which a delete goes on', async () => {
    const { broker, job, look, finish, run } = await slowMove();

    await broker.core.alarms.force('low on disk');
    await broker.advance(1000);

    expect(await look(job)).toMatchObject({ done: 11, waiting_for: expect.stringContaining('low on disk') });
    expect(await run({ action: 'delete', queue: 'from', ids: [49] })).toMatchObject({ state: 'done', done: 1 });
    await broker.core.alarms.force(undefined);
    expect(await finish(job)).toMatchObject({ state: 'done', done: 49 });
  });

  test('ends with the broker, and each message is then in one place', async () => {
    const { broker, texts } = await slowMove({ dataDir: scratchFolder() });

    await broker.restart();

    expect([await texts('to'), await texts('from')]).toEqual([numbered(11), numbered(39, 11)]);
    expect(broker.logs.find(({ action }) => action === 'job ended')).toMatchObject({ details: { state: 'stopped' } });
  });

  test('is hidden from other users, but not from administrators', async () => {
    const { broker, job } = await slowMove();

    expect(await broker.api('GET', '/jobs/%2F', undefined, ANN)).toEqual([]);
    await expect(broker.api('DELETE', `/jobs/%2F/${job.id}`, undefined, ANN)).rejects.toThrow('404');
    expect(await broker.api('GET', '/jobs/%2F')).toMatchObject([{ id: job.id, state: 'running' }]);
  });

  test('is one of at most 16 in its vhost', async () => {
    const { start } = await slowMove();
    for (let count = 1; count < 16; count++) await start({ ...MOVE, action: 'copy', rate: 1 });

    await expect(start(MOVE)).rejects.toThrow('429 too many jobs');
  });
});

test('a user who is made again does not see the jobs of the earlier one', async () => {
  const { broker, run } = await toolboxStage({ from: {} });
  const addAnn = () => broker.addUser('ann', {}, ['management']);
  await addAnn();
  await run({ action: 'count', queue: 'from' }, ANN);
  await addAnn();
  expect(await broker.api('GET', '/jobs/%2F', undefined, ANN)).toHaveLength(1);

  await broker.api('DELETE', '/users/ann');
  await addAnn();

  expect(await broker.api('GET', '/jobs/%2F', undefined, ANN)).toEqual([]);
});

test('a job is not called done until it is stored', async () => {
  const { broker, client, run } = await toolboxStage({ from: {} });
  await client.send('from', numbered(3));
  broker.engine.writeError = new Error('no space left on device');

  expect(await run({ action: 'delete', queue: 'from', all: true })).toMatchObject({
    state: 'stopped',
    reason: expect.stringContaining('could not be stored yet: no space left'),
  });
});

test('while the disk is full, a search reads what is stored, and does not wait for the rest', async () => {
  const memory = { ...DEFAULT_MEMORY_LIMITS, windowBytes: 1 };
  const { broker, client, run, texts } = await toolboxStage({ q: {} }, { settings: { memory } });
  await client.send('q', numbered(5));
  broker.engine.writeError = new Error('no space left on device');
  client.sendToQueue('q', Buffer.from('unconfirmed'), { persistent: true });
  await expect.poll(() => broker.store.journal.isFailing).toBe(true);
  const cause = /newest messages of queue 'q' cannot be read .* no space left/;

  expect(await texts('q', { ids: [3, 4] })).toEqual(['3', '4']);
  await expect(texts('q')).rejects.toThrow(cause);
  await expect(broker.api('GET', '/why/%2F?id=x')).rejects.toThrow(cause);
  expect(await run({ action: 'count', queue: 'q' })).toMatchObject({ done: 5, reason: expect.stringMatching(cause) });
  broker.engine.writeError = undefined;
  expect(await texts('q')).toHaveLength(6);
});

test('while the disk is full, streams and delayed messages are still searched, and an age limit is previewed', async () => {
  const { broker, client, run } = await toolboxStage({ log: { 'x-queue-type': 'stream' } });
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  await client.send('log', 'old');
  await broker.advance(5000);
  client.publish('later', 'k', Buffer.from('delayed'), { messageId: 'm', headers: { 'x-delay': 60_000 } });
  await client.send('log', 'new');
  broker.engine.writeError = new Error('no space left on device');
  client.sendToQueue('log', Buffer.from('unconfirmed'));
  await expect.poll(() => broker.store.journal.isFailing).toBe(true);
  const policy = { pattern: 'log', definition: { 'max-age': '2s' } };

  expect(await run({ action: 'count', queue: 'log', offset: '2s' })).toMatchObject({ state: 'done', done: 1 });
  expect(await run({ action: 'count', exchange: 'later' })).toMatchObject({ state: 'done', done: 1 });
  expect((await broker.api('GET', '/why/%2F?id=m')).found).toMatchObject([{ state: 'delayed' }]);
  expect((await broker.api('PUT', '/consequences/policies/%2F/p', policy)).drops).toMatchObject({ messages: 1 });
  broker.engine.writeError = undefined;
});

test('what a quorum queue has kept through restarts is kept so in a classic one too', async () => {
  const { broker, client, run, texts } = await toolboxStage(
    { from: { 'x-queue-type': 'quorum' }, to: {} },
    { dataDir: scratchFolder() },
  );
  await client.send('from', 'transient', { persistent: false });

  await run(MOVE);
  await broker.restart();

  expect(await texts('to')).toEqual(['transient']);
});

describe('a replay', () => {
  const HOUR_MS = 3_600_000;
  const REPLAY = { action: 'replay', queue: 'parked' };
  const stageWithWait = (work: object) =>
    toolboxStage({ work, wait: { 'x-message-ttl': HOUR_MS, ...deadLettersTo('work') }, parked: {}, other: {} });
  async function park(client) {
    const message = await client.take('work');
    await client.send('parked', textOf(message), message.properties);
    client.ack(message);
  }

  test('returns a message to the queue that rejected it, and not to the one where it waited', async () => {
    const { broker, client, run, search } = await stageWithWait(deadLettersTo('wait'));
    await client.bindQueue('work', 'amq.direct', 'job');
    client.publish('amq.direct', 'job', Buffer.from('order'));
    await client.waitForConfirms();
    client.reject(await client.take('work'), false);
    await client.depth('wait');
    await broker.advance(HOUR_MS);
    await park(client);

    expect(await search('parked')).toMatchObject([{ replay_to: 'work' }]);
    expect(await run(REPLAY)).toMatchObject({ done: 1, targets: [{ queue: 'work', count: 1 }] });
    expect(await search('work')).toMatchObject([{ exchange: 'amq.direct', routing_key: 'job', replay_to: null }]);
  });

  test('follows a wait queue that the application has published to', async () => {
    const { broker, client, run, texts } = await stageWithWait({});
    await client.send('wait', 'order');
    await broker.advance(HOUR_MS);
    await park(client);

    await run(REPLAY);

    expect(await texts('work')).toEqual(['order']);
  });

  test('returns a message to the queue where it expired, if that led it here', async () => {
    const { broker, client, run, texts } = await stageWithWait({ 'x-message-ttl': 1000, ...deadLettersTo('parked') });
    await client.send('work', 'order');
    await broker.advance(1000);

    await run(REPLAY);

    expect(await texts('work')).toEqual(['order']);
  });

  test('says why each message stays, and takes them all to a queue that is named', async () => {
    const { client, run, texts } = await stageWithWait({});
    const diedIn = (queue: string) => ({ headers: { 'x-death': [{ queue, reason: 'rejected' }] } });
    await client.send('parked', 'a');
    await client.send('parked', 'b', diedIn('gone'));
    await client.send('parked', 'c', diedIn('parked'));

    expect((await run(REPLAY)).skipped).toEqual({ no_death: 1, queue_gone: 1, same_queue: 1 });
    await run({ ...REPLAY, to: 'other' });

    expect(await texts('other')).toEqual([...'abc']);
  });
});

test('the trace and why tell what a job has done', async () => {
  const { broker, client, run } = await toolboxStage({ from: {}, to: {} });
  await client.send('from', 'x', { messageId: 'm1' });
  await run({ action: 'delete', queue: 'from', all: true });
  expect((await broker.api('GET', '/why/%2F?id=m1')).sentences.join()).toMatch(/deleted from queue 'from' by a job/i);

  await broker.api('PUT', '/trace/%2F', { enabled: true });
  await client.send('from', 'y');
  await run(MOVE);

  const { events } = await broker.api('GET', '/trace/%2F');
  expect(events.map(({ kind, message }) => `${kind} ${message}`)).toEqual([
    'published 1',
    'routed 1',
    'moved 1',
    'routed 1',
  ]);
});

test('counts and dry runs do not push an ended delete out of the list of jobs', async () => {
  const { run, look } = await toolboxStage({ jobs: {} });
  const deletion = await run({ action: 'delete', queue: 'jobs', all: true });
  for (let count = 0; count < 100; count++) await run({ action: 'count', queue: 'jobs' });
  expect(await look(deletion)).toMatchObject({ state: 'done' });
});
