import { expect, test } from 'vitest';
import { FULL_RIGHTS } from '../../src/auth/user.ts';
import { deadLettersTo } from '../support/kit.ts';
import { operatedStage, PASSWORD } from '../support/operated.ts';

async function audited() {
  const broker = await operatedStage();
  const lines = () => broker.logs.filter(({ msg }) => msg === 'Audit');
  /** Returns the lines that `act` causes. */
  const linesOf = async (act: () => Promise<unknown>) => {
    const before = lines().length;
    await act();
    return lines().slice(before);
  };
  return { broker, lines, linesOf };
}

const BY_GUEST = { level: 'info', user: 'guest', peer: expect.stringMatching(/^127\.0\.0\.1:\d+$/) };

test('each change over HTTP gets one line, with who, from where and what', async () => {
  const { broker, linesOf } = await audited();
  const policy = { pattern: '^a', definition: { 'max-length': 5 } };
  for (const [line, body, action, target, details] of [
    ['PUT /vhosts/shop', { description: 'Till' }, 'PUT /vhosts/:vhost', { vhost: 'shop' }, { description: 'Till' }],
    [
      'PUT /users/ann',
      { password: 'a', tags: 'x' },
      'PUT /users/:user',
      { user: 'ann' },
      { tags: 'x', setsPassword: true },
    ],
    [
      'PUT /permissions/shop/ann',
      FULL_RIGHTS,
      'PUT /permissions/:vhost/:user',
      { vhost: 'shop', user: 'ann' },
      FULL_RIGHTS,
    ],
    ['PUT /policies/%2F/cap', policy, 'PUT /policies/:vhost/:name', { vhost: '/', name: 'cap' }, policy],
    [
      'PUT /vhost-limits/shop/max-queues',
      { value: 3 },
      'PUT /vhost-limits/:vhost/:limit',
      { vhost: 'shop', limit: 'max-queues' },
      { value: 3 },
    ],
    ['POST /users/bulk-delete', { users: ['ann'] }, 'POST /users/bulk-delete', {}, { users: ['ann'] }],
    ['DELETE /vhosts/shop', undefined, 'DELETE /vhosts/:vhost', { vhost: 'shop' }, {}],
  ] as const) {
    const [verb, path] = line.split(' ');
    const written = await linesOf(() => broker.api(verb, path, body));
    expect(written).toEqual([{ ...BY_GUEST, msg: 'Audit', action, target, details }]);
  }
});

test('no line holds a password, a hash or the value of a parameter', async () => {
  const { broker, lines } = await audited();
  const hash = 'c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0';
  await broker.api('PUT', '/users/ann', { password: 'secret', tags: '' });
  await broker.api('PUT', '/users/bob', { password_hash: hash, tags: '' });
  await broker.api('PUT', '/global-parameters/link', { value: 'amqp://ann:secret@elsewhere' });
  await broker.api('POST', '/definitions', { users: [{ name: 'eve', password: 'secret', tags: '' }] });
  expect(lines()).toHaveLength(4);
  expect(JSON.stringify(broker.logs)).not.toMatch(/secret|c2VjcmV0/);
});

test('a purge, a delete and a replay say how many messages they concerned, whichever way they came', async () => {
  const { broker, linesOf } = await audited();
  await broker.addUser('ann');
  const client = await broker.logIn('ann');
  await client.assertQueue('dead');
  await client.assertQueue('jobs', deadLettersTo('dead'));
  await client.assertExchange('orders', 'topic');
  const byAnn = { ...BY_GUEST, user: 'ann' };
  const target = { vhost: '/', queue: 'jobs' };

  await client.send('jobs', ['1', '2']);
  expect(await linesOf(() => client.purgeQueue('jobs'))).toMatchObject([
    { ...byAnn, action: 'queue.purge', target, details: { messages: 2 } },
  ]);
  await client.send('jobs', ['3', '4', '5']);
  client.reject(await client.take('jobs'), false);
  await client.depth('dead');
  expect(await linesOf(() => broker.api('POST', '/queues/%2F/dead/replay', {}))).toMatchObject([
    { ...BY_GUEST, details: { replayed: 1, skipped: 0 } },
  ]);
  expect(await linesOf(() => broker.api('DELETE', '/queues/%2F/jobs/contents'))).toMatchObject([
    { ...BY_GUEST, target, details: { messages: 3 } },
  ]);
  expect(await linesOf(() => client.deleteQueue('jobs'))).toMatchObject([{ ...byAnn, action: 'queue.delete', target }]);
  expect(await linesOf(() => client.deleteExchange('orders'))).toMatchObject([
    { ...byAnn, action: 'exchange.delete', target: { exchange: 'orders' } },
  ]);
});

test("reads, publishes, refusals and an application's temporary queues get no line", async () => {
  const { broker, linesOf } = await audited();
  await broker.addUser('ann', {}, ['management']);
  const client = await broker.client();
  await client.assertQueue('jobs');
  const get = (ackmode: string) => broker.api('POST', '/queues/%2F/jobs/get', { count: 1, ackmode, encoding: 'auto' });
  const quiet = await linesOf(async () => {
    await broker.api('GET', '/users');
    const message = { routing_key: 'jobs', payload: 'x', payload_encoding: 'string', properties: {} };
    await broker.api('POST', '/exchanges/%2F/amq.default/publish', message);
    await get('ack_requeue_true');
    await expect(broker.api('DELETE', '/users/guest', undefined, `ann:${PASSWORD}`)).rejects.toThrow('401');
    await expect(broker.api('DELETE', '/users/nobody')).rejects.toThrow('404');
    await client.assertQueue('mine', { exclusive: true });
    await client.purgeQueue('mine');
    await client.deleteQueue('mine');
    await client.deleteExchange('missing');
  });
  expect(quiet).toEqual([]);
  expect(await linesOf(() => get('ack_requeue_false'))).toMatchObject([{ details: { ackmode: 'ack_requeue_false' } }]);
});

test('a change that is in force but could not be stored is logged too', async () => {
  const { broker, lines } = await audited();
  broker.engine.writeError = new Error('no space left on device');
  await expect(broker.api('PUT', '/users/ann', { password: 'a', tags: '' })).rejects.toThrow('503');
  expect(lines()).toMatchObject([{ target: { user: 'ann' }, details: { outcome: 'unknown' } }]);
});

test('a long field is cut, and what a proxy says stands beside the real address', async () => {
  const { broker, lines } = await audited();
  await broker.addUser('ann', {}, ['administrator']);
  await fetch(`${broker.httpUrl}/api/vhosts/shop`, {
    method: 'PUT',
    headers: { authorization: `Basic ${btoa(`ann:${PASSWORD}`)}`, 'x-forwarded-for': '192.0.2.7' },
    body: JSON.stringify({ description: 'x'.repeat(100_000) }),
  });
  expect(lines().at(-1)).toMatchObject({ ...BY_GUEST, user: 'ann', forwardedFor: '192.0.2.7' });
  expect(JSON.stringify(lines().at(-1)).length).toBeLessThan(5000);
});

test('an import says how many items of each kind it had', async () => {
  const { broker, linesOf } = await audited();
  const definitions = {
    vhosts: [{ name: 'a' }, { name: 'b' }],
    users: [{ name: 'ann', password: 'secret', tags: [] }],
  };

  const [line] = await linesOf(() => broker.api('POST', '/definitions', definitions));

  expect(line.details).toEqual({ vhosts: 2, users: 1 });
});

test.each(['ack_requeue_true', { toString: 1 }])('an ackmode of %j in its body hides no change', async (ackmode) => {
  const { broker, lines } = await audited();
  await broker.api('PUT', '/users/eve', { password: 'a', tags: 'administrator', ackmode });
  expect(lines()).toMatchObject([{ action: 'PUT /users/:user', target: { user: 'eve' } }]);
});
