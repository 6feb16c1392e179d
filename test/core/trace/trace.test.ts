import { expect, test } from 'vitest';
import { apiOf, deadLettersTo, kit } from '../../support/kit.ts';
import { STARVED_MEMORY } from '../../support/manual-broker.ts';
import { numbered, stage } from '../../support/stage.ts';

/** Lists the first message's events, as `kind` or `kind:queue`. */
const lifeOf = (events) =>
  events
    .filter(({ message }) => message === events[0].message)
    .map(({ kind, queue }) => (queue ? `${kind}:${queue}` : kind))
    .join(' ');

const QUORUM = { 'x-queue-type': 'quorum' };
const take =
  (verb: string, ...args: unknown[]) =>
  async (client) =>
    client[verb](await client.take('q'), ...args);
const STORIES = [
  ['acked', {}, take('ack'), 'routed:q delivered:q acked:q'],
  ['got with no ack', {}, (client) => client.drain('q'), 'routed:q delivered:q'],
  ['requeued', {}, take('nack'), 'routed:q delivered:q requeued:q'],
  [
    'rejected',
    deadLettersTo('dead'),
    take('reject', false),
    'routed:q delivered:q rejected:q dead-lettered:q routed:dead',
  ],
  ['expired', { messageTtl: 10 }, () => {}, 'routed:q expired:q'],
  [
    'overflowed',
    { maxLength: 1, ...deadLettersTo('dead') },
    (client) => client.send('q', 'next'),
    'routed:q overflowed:q dead-lettered:q routed:dead',
  ],
  ['refused', { maxLength: 0, overflow: 'reject-publish' }, () => {}, 'refused:q'],
  [
    'over its delivery limit',
    { arguments: { ...QUORUM, 'x-delivery-limit': 0 } },
    take('nack'),
    'routed:q delivered:q delivery-limit:q',
  ],
  [
    'in a cycle',
    { messageTtl: 10, ...deadLettersTo('q') },
    () => {},
    'routed:q expired:q dead-lettered:q dropped-in-cycle:q',
  ],
  ['lost', { messageTtl: 10, deadLetterExchange: 'missing' }, () => {}, 'routed:q expired:q lost:q'],
  [
    'dead-lettered to nowhere',
    { messageTtl: 10, ...deadLettersTo('missing') },
    () => {},
    'routed:q expired:q dead-lettered:q unroutable',
  ],
  ['purged', {}, (client) => client.purgeQueue('q'), 'routed:q purged:q'],
  [
    'held through a purge',
    {},
    async (client) => (await client.take('q')) && client.purgeQueue('q'),
    'routed:q delivered:q',
  ],
  ['deleted with its queue', {}, (client) => client.deleteQueue('q'), 'routed:q purged:q'],
  [
    'sent to the back, then acked',
    { arguments: { ...QUORUM, 'x-delivery-limit': -1 } },
    (client) => take('nack')(client).then(() => take('ack')(client)),
    'routed:q delivered:q requeued:q delivered:q acked:q',
  ],
];

// Without memory every message is read back from disk as a new object, and must still be recognised.
test.each(STORIES)('a message that is %s', async (_, options, act, life) => {
  const broker = await stage({ httpPort: 0, settings: { memory: STARVED_MEMORY } });
  const [api, client] = [apiOf(broker), await broker.client()];
  await api('PUT', '/trace/%2F', { enabled: true });
  await client.assertQueue('dead');
  await client.assertQueue('q', options);
  await client.send('q', 'watched').catch(() => {});

  await act(client);
  await client.checkQueue('dead');
  await broker.advance(10);

  expect(lifeOf((await api('GET', '/trace/%2F')).json.events)).toBe(`published ${life}`);
});

test('a message that is unroutable, delayed, passed straight on, or abandoned', async () => {
  const { broker, client } = await kit();
  const story = async (act) => {
    const before = broker.trace().length;
    await act();
    await broker.clock.advance(100);
    return broker.trace().slice(before);
  };
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  for (const queue of ['q', 'held']) await client.assertQueue(queue);
  await client.bindQueue('q', 'later', '');
  await client.consume('q', () => {}, { noAck: true, consumerTag: 'eager' });

  expect(lifeOf(await story(() => client.send('nowhere', 'x')))).toBe('published unroutable');
  const delayed = await story(() =>
    broker.publish('later', 'k', 'é'.repeat(50), { headers: { 'x-delay': 50 }, messageId: 'm' }),
  );
  expect(lifeOf(delayed)).toBe('published delayed routed:q delivered:q');
  expect(delayed.at(-1)).toMatchObject({
    messageId: 'm',
    preview: `${'é'.repeat(40)}…`,
    text: "Delivered from queue 'q' to consumer 'eager', with no ack",
  });
  const abandoned = await story(() =>
    client
      .send('held', 'x')
      .then(() => client.take('held'))
      .then(client.disconnect),
  );
  expect(abandoned.at(-1).text).toBe("Back in queue 'held': its channel closed without an ack");
});

test('it is bounded, and can be followed page by page', async () => {
  const { broker, client } = await kit({ httpPort: 0 });
  await client.send('nowhere', numbered(5100));

  expect(broker.trace()).toHaveLength(10_000);
  const { last, events } = (await apiOf(broker)('GET', '/trace/%2F?after=10190&limit=4')).json;
  expect([last, events.map(({ seq }) => seq)]).toEqual([10_194, [10_191, 10_192, 10_193, 10_194]]);
});

test('it is off unless asked for, and shows users only what they may read', async () => {
  const users = [{ name: 'clerk', password: 'p', tags: 'management' }];
  const permissions = [{ user: 'clerk', vhost: '/', configure: '', write: '', read: '^mine$' }];
  const broker = await stage({
    httpPort: 0,
    definitions: { users, permissions, queues: [{ name: 'mine' }, { name: 'secret' }] },
  });
  const [admin, clerk, client] = [apiOf(broker), apiOf(broker, 'clerk:p'), await broker.client()];
  await client.send('mine', 'before');
  expect((await admin('GET', '/trace/%2F')).json).toMatchObject({ enabled: false, last: 0, events: [] });
  expect((await clerk('PUT', '/trace/%2F', { enabled: true })).status).toBe(401);

  await admin('PUT', '/trace/%2F', { enabled: true });
  await client.send('secret', 'hidden');
  await client.send('mine', 'shown');

  expect((await clerk('GET', '/trace/%2F')).json.events).toMatchObject([
    { kind: 'routed', queue: 'mine', preview: 'shown' },
  ]);
  expect((await clerk('GET', '/queues/%2F/secret/messages')).status).toBe(401);
  expect((await clerk('GET', '/queues/%2F/mine/messages')).status).toBe(200);
  expect((await clerk('POST', '/queues/%2F/mine/replay')).status).toBe(401);
});
