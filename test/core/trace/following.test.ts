import { expect, test } from 'vitest';
import { apiStage } from '../../management/api.ts';
import { deadLettersTo } from '../../support/kit.ts';
import { numbered } from '../../support/stage.ts';

async function traced(options = {}) {
  const broker = await apiStage(options);
  const client = await broker.client();
  const switchTo = (enabled: boolean) => broker.put('/trace/%2F', { enabled });
  const events = async (query = '') => (await broker.get(`/trace/%2F?limit=10000&${query}`)).events;
  const publish = (exchange: string, key: string, options = {}) => {
    client.publish(exchange, key, Buffer.from('body'), options);
    return client.waitForConfirms();
  };
  await switchTo(true);
  return { broker, client, switchTo, events, publish };
}

const kindsOf = (events) => events.map(({ kind }) => kind).join(' ');

test.each([
  ['requeued', {}, true, 'requeued'],
  ['dead-lettered to its own queue', deadLettersTo('q'), false, 'rejected'],
])('a message that is %s again and again folds into a count', async (_, options, requeue, kind) => {
  const { broker, client, events } = await traced();
  await client.assertQueue('q', options);
  await client.send('nowhere', 'earlier');
  await client.send('q', 'poison');
  let left = 300;
  await new Promise((done) =>
    client.consume('q', (message) => (left-- > 0 ? client.reject(message, requeue) : done(client.ack(message)))),
  );
  await client.checkQueue('q');

  const all = await events();
  const total = (wanted) => all.filter(({ kind }) => kind === wanted).reduce((sum, { count }) => sum + count, 0);
  expect(all.length).toBeLessThan(30);
  expect([all[0].preview, total('delivered'), total(kind), all.at(-1).kind]).toEqual(['earlier', 301, 300, 'acked']);
  expect(all.findLast((event) => event.kind === kind).text).toMatch(/\(29\d times\)$/);
  expect((await broker.get('/trace/%2F')).evicted_up_to).toBe(0);
});

test('each hop has the headers that explain it', async () => {
  const { broker, client, events, publish } = await traced();
  await client.assertQueue('q', { maxLength: 0, deadLetterExchange: 'amq.headers', deadLetterRoutingKey: 'dead' });
  await client.assertQueue('parked');
  await client.bindQueue('q', 'amq.match', '', { region: 'eu' });
  await client.bindQueue('parked', 'amq.headers', '', { 'x-match': 'all-with-x', 'x-first-death-queue': 'q' });

  await publish('amq.match', '', { headers: { stack: 'at '.repeat(1000), region: 'eu' } });
  await publish('amq.match', '', { headers: { region: 'eu' }, CC: ['other'] });

  const hops = (await events()).filter(({ headers }) => headers);
  const explained = hops.map(({ exchange, routing_key, headers }) =>
    broker.must(`POST /api/exchanges/%2F/${exchange}/explain`, { routing_key, headers }),
  );
  expect((await Promise.all(explained)).map(({ queues }) => queues.join())).toEqual(['q', 'parked', 'q', 'parked']);
  expect(hops.map((hop) => hop.headers_complete)).toEqual([false, false, true, true]);
  expect([hops[0].headers, hops[2].headers.CC, hops[3].headers.CC]).toEqual([{ region: 'eu' }, ['other'], undefined]);
});

test('an alternate exchange is a step, also on a route that was cached before the trace began', async () => {
  const { client, events, publish, switchTo } = await traced();
  await switchTo(false);
  await client.assertExchange('orders', 'direct', { alternateExchange: 'amq.fanout' });
  await client.assertQueue('rest');
  await client.bindQueue('rest', 'amq.fanout', '');
  await publish('orders', 'k');
  await switchTo(true);

  await publish('orders', 'k');
  await publish('orders', 'k');

  const all = await events();
  expect(kindsOf(all)).toBe('published alternate routed published alternate routed');
  expect(all[1].text).toBe(
    "No binding of exchange 'orders' matches, so it went to the alternate exchange 'amq.fanout'",
  );
});

test.each([
  ['missing', 'body', "no exchange 'missing'"],
  ['amq.rabbitmq.trace', 'body', 'cannot publish to internal exchange'],
  ['amq.direct', 'x'.repeat(101), 'larger than configured max size'],
])('a publish to %s that fails is an event', async (exchange, body, error) => {
  const { client, events } = await traced({ settings: { maxBodyBytes: 100 } });

  client.publish(exchange, 'k', Buffer.from(body), { messageId: 'm' });
  await client.waitForConfirms().catch(() => {});

  expect(await events()).toMatchObject([
    { kind: 'refused', exchange, message_id: 'm', text: expect.stringContaining(error) },
  ]);
});

test('the events stay when it stops, until they are deleted', async () => {
  const { broker, client, events, switchTo } = await traced();
  await client.send('nowhere', 'first');
  await switchTo(false);
  await client.send('nowhere', 'unseen');
  expect(await broker.get('/trace/%2F')).toMatchObject({ enabled: false, last: 2, matched: 2 });

  await switchTo(true);
  await client.send('nowhere', 'second');
  expect((await events()).map(({ preview }) => preview)).toEqual(['first', 'first', 'second', 'second']);

  await broker.must('DELETE /api/trace/%2F');
  expect(await events()).toEqual([]);
});

test('the broker filters whole histories, and states its limits', async () => {
  const { broker, client, events } = await traced();
  for (const queue of ['busy', 'quiet']) await client.assertQueue(queue);
  await client.send('nowhere', 'Lost one');
  await client.send('quiet', 'kept', { correlationId: 'c-17' });
  await client.send('busy', numbered(2600));

  expect(kindsOf(await events('troubled=true'))).toBe('published unroutable');
  expect(kindsOf(await events('troubled=true&after=1'))).toBe('unroutable');
  expect(kindsOf(await events('text=lost+ONE'))).toBe('published unroutable');
  expect(kindsOf(await events('queue=quiet&text=c-17'))).toBe('published routed');
  expect(await events('queue=quiet&troubled=true')).toEqual([]);
  expect(await broker.get('/trace/%2F?limit=0')).toMatchObject({ matched: 5204, limits: { preview_bytes: 80 } });

  await client.send('busy', numbered(2400));
  expect(await broker.get('/trace/%2F?limit=0')).toMatchObject({ matched: 10_000, evicted_up_to: 4 });
});
