import { once } from 'node:events';
import { request } from 'node:http';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { whyCommand } from '../../../src/cli/why.ts';
import { apiStage } from '../../management/api.ts';
import { deadLettersTo, kit } from '../../support/kit.ts';
import { STARVED_MEMORY } from '../../support/manual-broker.ts';
import { clientFor, MEMORY_SETTINGS, numbered } from '../../support/stage.ts';

async function asking(options = {}) {
  const broker = await apiStage(options);
  const client = await broker.client();
  const why = async (query: string, login?: string) => (await broker.ask(`GET /api/why/%2F?${query}`, { login })).json;
  const send = (queue: string, messageId: string, more = {}) => client.send(queue, 'x', { messageId, ...more });
  await client.assertQueue('jobs');
  return { broker, client, why, send, told: async (id: string) => (await why(`id=${id}`)).sentences.join('\n') };
}

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  test('a ready message has its place and its deaths, and stays as it was', async () => {
    const { broker, client, send, told } = await asking(options);
    await client.assertQueue('wait', { messageTtl: 10, ...deadLettersTo('jobs') });
    await client.send('jobs', numbered(20));
    await send('wait', 'm', { correlationId: 'c' });
    await broker.advance(10);

    expect(await told('c')).toMatch(
      /^Message 'm' with the correlation id 'c' is ready in queue 'jobs', at place 21\. The queue has no consumer\.\n {2}It was dead-lettered from queue 'wait' \(expired\) once at \S+\.$/,
    );
    expect((await client.drain('jobs')).map(({ fields }) => fields.redelivered)).toEqual(Array(21).fill(false));
  });
});

test('an unacknowledged message has its holder, also when that is cancelled or a get, and so has browsing', async () => {
  const { broker, client, send, told, why } = await asking();
  await send('jobs', 'got');
  client.nack(await client.take('jobs'));
  await client.take('jobs');
  await client.consume('jobs', () => {}, { consumerTag: 'hung' });
  await send('jobs', 'held');
  const since = (await why('id=held')).found[0].held_by.since;
  await broker.advance(180_000);

  expect(await told('got')).toContain('A get has held it for 3 minutes');
  expect(await told('held')).toContain(
    `Consumer 'hung' has held it for 3 minutes, since ${new Date(since).toISOString()}`,
  );
  await client.cancel('hung');
  await send('jobs', 'ready');
  expect(await told('held')).toContain("Consumer 'hung', which is cancelled,");

  const [{ name: channel }] = await broker.get('/channels');
  expect((await broker.get('/queues/%2F/jobs/messages')).items).toMatchObject([
    { delivery_count: 1, held_by: { consumer_tag: null, channel, user: 'guest', since } },
    { delivery_count: 0, held_by: { consumer_tag: 'hung', cancelled: true } },
    { state: 'ready', held_by: null },
  ]);
});

test('an acknowledgement that is not committed is named', async () => {
  const { broker, send, told } = await asking();
  await send('jobs', 'm');
  const wire = await broker.wire();
  await wire.call(1, 'tx.select');
  await wire.call(1, 'basic.get', { queue: 'jobs' });
  wire.send(1, 'basic.ack', { deliveryTag: 1 });
  await wire.call(1, 'basic.qos');

  expect(await told('m')).toContain('has not committed its transaction');
});

test('it finds messages in streams and delayed exchanges', async () => {
  const { client, send, why, told } = await asking();
  await client.assertQueue('log', { arguments: { 'x-queue-type': 'stream', 'x-partitions': 2 } });
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  for (const id of ['a', 'b', 'c', 'm']) await send('log', id);
  client.publish('later', '', Buffer.from(''), { messageId: 'm', headers: { 'x-delay': 1000 } });
  await client.waitForConfirms();

  expect(await told('m')).toMatch(
    /stream 'log', at offset 1 of partition 1\.\n.* waits in the delayed exchange 'later' until/,
  );
  expect((await why('id=m&queue=log')).found).toMatchObject([{ state: 'stream', offset: 1, partition: 1 }]);
});

test('a consumed message is unknown, unless the trace was on', async () => {
  const { broker, client, send, why } = await asking();
  await send('jobs', 'untraced');
  await client.drain('jobs');
  await broker.put('/trace/%2F', { enabled: true });
  await send('jobs', 'traced');
  await client.drain('jobs');
  await broker.put('/trace/%2F', { enabled: false });

  const unknown = await why('id=untraced');
  expect(unknown).toMatchObject({
    known: false,
    sentences: [
      "No message with the id 'untraced' was found among the 0 waiting messages searched.",
      expect.stringContaining(`reaches back to ${new Date(unknown.record.since).toISOString()}`),
      'A message that was consumed leaves no record, unless the trace is on.',
    ],
  });
  expect((await why('id=traced')).events.map(({ kind }) => kind)).toEqual(['published', 'routed', 'delivered']);
});

test('the search states the limit that it has reached, and takes short queues first', async () => {
  const { client, send, why } = await asking();
  await client.assertQueue('short');
  await client.send('jobs', numbered(150), { correlationId: 'many' });
  await send('short', 'm');

  const { found, search, sentences } = await why('id=m&max_searched=10');
  expect([found.length, search]).toEqual([1, { searched: 10, stopped_by: 'searched', unfinished: ['jobs'] }]);
  expect(sentences).toContain('The search stopped at its limit of 10 messages.');
  expect((await why('id=m&max_searched=151')).search.stopped_by).toBe(null);
  expect(await why('id=many')).toMatchObject({ found: { length: 100 }, search: { stopped_by: 'found' } });
});

test('a death header that a client made up does no harm', async () => {
  const { send, told } = await asking();
  const time = { '!': 'timestamp', value: 2 ** 52 };
  await send('jobs', 'm', { headers: { 'x-death': [{ queue: 'a', reason: 'b', time }, { queue: 7 }, 'junk'] } });
  expect(await told('m')).toContain("It was dead-lettered from queue 'a' (b) once.");
});

test('the search ends when its client goes, and goes on when a queue is deleted under it', async () => {
  const { broker, client, send, why } = await asking({ settings: { memory: STARVED_MEMORY } });
  await client.assertQueue('doomed');
  await client.send('doomed', numbered(5));
  for (const id of numbered(10)) await send('jobs', id, { persistent: true });
  await broker.engine.idle();
  const [doomed, jobs] = ['doomed', 'jobs'].map((name) => vi.spyOn(broker.core.vhost('/').anyQueue(name), 'browse'));
  broker.engine.reads.shut();

  const leaving = request(`${broker.httpUrl}/api/why/%2F?id=9`, { auth: 'guest:guest' }).on('error', () => {});
  leaving.end();
  const staying = why('id=9');
  await vi.waitFor(() => expect(doomed).toHaveBeenCalledTimes(2));
  await once(leaving.destroy(), 'error');
  await broker.get('/whoami');
  const deleting = client.deleteQueue('doomed');
  await vi.waitFor(() => expect(broker.core.vhost('/').queues.has('doomed')).toBe(false));
  broker.engine.reads.open();
  await deleting;

  expect((await staying).found).toMatchObject([{ queue: 'jobs', position: 10 }]);
  expect([jobs.mock.calls.length, broker.logs.filter(({ level }) => level === 'error')]).toEqual([1, []]);
});

test('users learn only of messages that they could have consumed', async () => {
  const { broker, client, send, why } = await asking();
  await broker.put('/users/clerk', { password: 'p', tags: 'management' });
  await broker.put('/permissions/%2F/clerk', { configure: '.*', write: '', read: '^(amq.default|jobs|private.*)$' });
  await client.assertQueue('payroll', { maxLength: 1 });
  await client.assertQueue('private', { exclusive: true, maxLength: 1 });
  await client.assertQueue('private-gone', { exclusive: true, maxLength: 0 });
  for (const queue of ['payroll', 'payroll', 'private', 'private', 'private-gone', 'typo', 'jobs'])
    await send(queue, 'm');
  await client.deleteQueue('private-gone');
  const clerk = await clientFor(broker.url.replace('guest:guest', 'clerk:p'));
  await clerk.send('jobs', 'x', { messageId: 'm' }).catch(() => {});

  expect(await why('id=m')).toMatchObject({ found: { length: 3 }, losses: { length: 5 } });
  expect(await why('id=m', 'clerk:p')).toMatchObject({
    found: [{ queue: 'jobs' }],
    losses: [{ reason: 'refused', text: expect.stringContaining("refused for user 'clerk'") }],
    search: { searched: 1 },
  });
  expect((await broker.ask('GET /api/losses/%2F', { login: 'clerk:p' })).json.losses).toHaveLength(1);
  expect((await broker.ask('GET /api/losses/%2F?queue=payroll', { login: 'clerk:p' })).json.counts).toEqual({});
  expect(await broker.statusOf('GET /api/why/%2F?id=m&queue=payroll', { login: 'clerk:p' })).toBe(401);
});

test.each(['reset', 'restart', 'clearMessages'])(
  "the kit tells why, and forgets one vhost's losses at %s",
  async (verb) => {
    const { broker } = await kit({
      definitions: { vhosts: [{ name: '/' }, { name: 'other' }], queues: [{ name: 'q', vhost: '/' }] },
    });
    await broker.publish('', 'q', '', { correlationId: 'm' });
    for (const vhost of ['/', 'other']) await broker.publish('', 'nowhere', '', { messageId: 'm', vhost });
    expect(await broker.why('m')).toMatchObject({
      known: true,
      found: [{ state: 'ready', name: 'q' }],
      losses: [{ reason: 'unroutable', queue: undefined }],
      text: expect.stringContaining("with the key 'nowhere', and returned to its publisher"),
    });

    await broker[verb]({ vhost: '/' });

    expect([(await broker.why('m')).losses, (await broker.why('m', { vhost: 'other' })).losses.length]).toEqual([
      [],
      1,
    ]);
  },
);

test('the command prints the sentences, and its exit code tells an unknown id from a failure', async () => {
  const { broker, send } = await asking();
  await send('no\u001bwhere', 'a&b=c d');
  const [log, error] = ['log', 'error'].map((name) => vi.spyOn(console, name).mockImplementation(() => {}));
  onTestFinished(() => vi.restoreAllMocks());
  const url = broker.httpUrl.replace(/\/\/(.*@)?/, '//guest:guest@');
  const leveret = async (...args: string[]) => {
    await whyCommand().parseAsync(['--url', url, ...args], { from: 'user' });
    const code = process.exitCode;
    process.exitCode = undefined;
    return code;
  };

  expect([await leveret('a&b=c d'), await leveret('other', '--json'), await leveret('x', '-p', 'shp')]).toEqual([
    0, 1, 2,
  ]);
  expect(log.mock.calls[0][0]).toMatch(/^Message 'a&b=c d' was lost at \S+\n {2}Published to .* 'no\\\w+where'/);
  expect(JSON.parse(log.mock.calls[1][0]).known).toBe(false);
  expect(error.mock.calls).toEqual([["leveret: there is no vhost 'shp'"]]);
});
