import { describe, expect, test, vi } from 'vitest';
import { operatedStage } from '../../support/operated.ts';
import { numbered, scratchFolder, stage, textOf } from '../../support/stage.ts';

const QUORUM = { 'x-queue-type': 'quorum' };
const TO_MORGUE = { 'dead-letter-exchange': '', 'dead-letter-routing-key': 'morgue' };

/** With the queues `work` and `morgue`. A policy is for `work`, unless it says otherwise. */
async function workshop(queueArguments: object = {}, dataDir?: string) {
  const broker = await operatedStage({ dataDir });
  const client = await broker.client();
  await client.assertQueue('work', { arguments: queueArguments });
  await client.assertQueue('morgue');
  const setter =
    (kind: string) =>
    (definition: object, { name = 'p', ...more }: Record<string, unknown> = {}) =>
      broker.api('PUT', `/${kind}/%2F/${name}`, { pattern: '^work$', definition, ...more });
  return {
    broker,
    client,
    setPolicy: setter('policies'),
    setOperatorPolicy: setter('operator-policies'),
    clearPolicy: (name = 'p') => broker.api('DELETE', `/policies/%2F/${name}`),
    /** How many of ten messages the queue keeps. */
    async capacity() {
      await client.send('work', numbered(10));
      return (await client.drain('work')).length;
    },
  };
}

describe('which policy applies', () => {
  test('only the one of the highest priority, and the next when that goes', async () => {
    const { setPolicy, clearPolicy, capacity } = await workshop();
    await setPolicy({ 'max-length': 2 }, { name: 'low', priority: -1 });
    await setPolicy({ 'max-length': 1 }, { name: 'elsewhere', priority: 9, pattern: '^(?!work)' });
    await setPolicy({ 'message-ttl': 1000 }, { name: 'high' });
    expect(await capacity()).toBe(10);

    await clearPolicy('high');

    expect(await capacity()).toBe(2);
  });

  test('of equal priorities, the first by name', async () => {
    const { setPolicy, capacity } = await workshop();

    for (const [name, limit] of Object.entries({ b: 2, a: 3, c: 4 }))
      await setPolicy({ 'max-length': limit }, { name });

    expect(await capacity()).toBe(3);
  });

  test.each([
    ['classic', ['all', 'queues', 'classic_queues'], { 'delivery-limit': 1 }],
    ['quorum', ['all', 'queues', 'quorum_queues'], { 'queue-mode': 'lazy' }],
  ])('to a %s queue, those for %j, unless they hold %j', async (type, expected, foreign) => {
    const { setPolicy, capacity } = await workshop({ 'x-queue-type': type });
    const applied: string[] = [];

    for (const target of ['all', 'queues', 'exchanges', 'classic_queues', 'quorum_queues', 'streams']) {
      await setPolicy({ 'max-length': 1 }, { 'apply-to': target });
      if ((await capacity()) === 1) applied.push(target);
    }
    await setPolicy({ 'max-length': 1, ...foreign }, { name: 'foreign', priority: 1 });
    await setPolicy({ 'max-length': 2 });

    expect(applied).toEqual(expected);
    expect(await capacity()).toBe(2);
  });

  test('none from another vhost', async () => {
    const { broker, capacity } = await workshop();
    await broker.api('PUT', '/vhosts/other', {});

    await broker.api('PUT', '/policies/other/p', { pattern: '', definition: { 'max-length': 1 } });

    expect(await capacity()).toBe(10);
  });
});

describe('precedence', () => {
  test.each([
    [2, 3, 4],
    [4, 2, 3],
    [3, 4, 2],
  ])(
    'of the limits %i (argument), %i (policy) and %i (operator), the least holds',
    async (argument, user, operator) => {
      const { setPolicy, setOperatorPolicy, capacity } = await workshop({ 'x-max-length': argument });

      await setPolicy({ 'max-length': user });
      await setOperatorPolicy({ 'max-length': operator });

      expect(await capacity()).toBe(2);
    },
  );

  test("a negative limit is none, and the operator's text wins over the user's", async () => {
    const { broker, setPolicy, setOperatorPolicy } = await workshop(QUORUM);

    await setPolicy({ 'delivery-limit': -1, overflow: 'drop-head', expires: 9 }, { name: 'mine' });
    await setOperatorPolicy({ 'delivery-limit': 5, overflow: 'reject-publish' }, { name: 'theirs' });

    expect(await broker.api('GET', '/queues/%2F/work')).toMatchObject({
      policy: 'mine',
      operator_policy: 'theirs',
      effective_policy_definition: { 'delivery-limit': 5, overflow: 'reject-publish', expires: 9 },
    });
  });

  test.each([
    ['classic', 'the argument', '0'],
    ['quorum', 'the policy', '9'],
  ])("a %s queue's overflow is that of %s", async (type, _, head) => {
    const { client, setPolicy } = await workshop({ 'x-queue-type': type, 'x-overflow': 'reject-publish' });
    await setPolicy({ 'max-length': 1, overflow: 'drop-head' });

    const refused = await client.send('work', numbered(10)).catch(() => true);

    expect([textOf(await client.take('work')), refused ?? false]).toEqual([head, type === 'classic']);
  });

  test('an argument and a policy may each give a part of the dead-letter route', async () => {
    const { client, setPolicy } = await workshop({ 'x-dead-letter-exchange': '' });
    await setPolicy({ ...TO_MORGUE, 'dead-letter-exchange': 'amq.fanout', 'max-length': 0 });

    await client.send('work', 'spilt');

    expect(await client.drainTexts('morgue')).toEqual(['spilt']);
  });

  test("a policy is no part of a queue's declaration", async () => {
    const { client, setPolicy } = await workshop();
    await setPolicy({ 'max-length': 1 });

    await client.assertQueue('work');
    await expect(client.assertQueue('work', { maxLength: 1 })).rejects.toThrow('inequivalent arg');
  });
});

describe.each(['classic', 'quorum'])('a live change on a %s queue', (type) => {
  const typed = () => workshop({ 'x-queue-type': type });

  test('a TTL is for the messages that come while it holds', async () => {
    const { broker, client, setPolicy, clearPolicy } = await typed();
    await setPolicy({ 'message-ttl': 100, ...TO_MORGUE });
    await client.send('work', 'brief');
    await setPolicy(TO_MORGUE);
    await client.send('work', 'lasting');

    await broker.advance(99);
    expect(await client.depth('work')).toBe(2);
    await broker.advance(2);
    await clearPolicy();

    expect([await client.drainTexts('morgue'), await client.drainTexts('work')]).toEqual([['brief'], ['lasting']]);
  });

  test.each([{ 'max-length': 2 }, { 'max-length-bytes': 2 }])('%j trims what is there at once', async (limit) => {
    const { client, setPolicy, clearPolicy, capacity } = await typed();
    await client.send('work', numbered(4));

    await setPolicy({ ...limit, ...TO_MORGUE });

    expect([await client.drainTexts('morgue'), await client.drainTexts('work')]).toEqual([
      ['0', '1'],
      ['2', '3'],
    ]);
    await clearPolicy();
    expect(await capacity()).toBe(10);
  });

  test('reject-publish keeps what is there, and refuses more until it is lifted', async () => {
    const { client, setPolicy, clearPolicy } = await typed();
    await client.send('work', numbered(4));

    await setPolicy({ 'max-length': 2, overflow: 'reject-publish' });
    await expect(client.send('work', 'refused')).rejects.toThrow('nacked');
    await clearPolicy();
    await client.send('work', 'welcome');

    expect(await client.drainTexts('work')).toEqual([...numbered(4), 'welcome']);
  });

  test('dead-lettering reaches a message that is already delivered', async () => {
    const { client, setPolicy } = await typed();
    await client.send('work', 'botched');
    const message = await client.take('work');

    await setPolicy(TO_MORGUE);
    client.reject(message, false);

    expect(await client.receive('morgue', 1)).toMatchObject([
      { properties: { headers: { 'x-first-death-reason': 'rejected' } } },
    ]);
  });

  test('expires counts from the change, and not once it is cleared', async () => {
    const { broker, setPolicy, clearPolicy } = await typed();
    const exists = async () => (await broker.api('GET', '/queues')).length === 2;
    await setPolicy({ expires: 100 });
    await clearPolicy();
    await broker.advance(1000);

    await setPolicy({ expires: 100 });

    await broker.advance(99);
    expect(await exists()).toBe(true);
    await broker.advance(2);
    expect(await exists()).toBe(false);
  });
});

test('a delivery limit holds for messages that are already there', async () => {
  const { client, setPolicy } = await workshop(QUORUM);
  await client.send('work', 'poison');

  await setPolicy({ 'delivery-limit': 1, ...TO_MORGUE });
  for (const _ of numbered(2)) client.reject(await client.take('work'), true);

  expect(await client.receive('morgue', 1)).toMatchObject([
    { properties: { headers: { 'x-first-death-reason': 'delivery_limit' } } },
  ]);
});

test('a consumer timeout closes the channel of a consumer that was there before it', async () => {
  const { broker, client, setPolicy } = await workshop();
  const worker = await broker.wire();
  await worker.call(1, 'basic.consume', { queue: 'work' });
  await setPolicy({ 'consumer-timeout': 60_000 });
  await client.send('work', 'stuck');
  await worker.expect(1, 'basic.deliver');

  await broker.advance(120_000);

  expect((await worker.expect(1, 'channel.close')).method.replyCode).toBe(406);
});

test('an alternate exchange comes and goes with its policy, and yields to an argument', async () => {
  const { client, setPolicy, clearPolicy } = await workshop();
  await client.bindQueue('morgue', 'amq.fanout', '');
  await client.assertExchange('old', 'direct');
  await client.assertExchange('own', 'direct', { alternateExchange: 'amq.direct' });
  const caught = async () => {
    for (const exchange of ['old', 'own', 'new', '']) client.publish(exchange, 'astray', Buffer.from(exchange));
    await client.waitForConfirms();
    return client.drainTexts('morgue');
  };

  await setPolicy({ 'alternate-exchange': 'amq.fanout' }, { pattern: '^(?!amq\\.)', 'apply-to': 'exchanges' });
  await client.assertExchange('new', 'direct');

  expect(await caught()).toEqual(['old', 'new']);
  await clearPolicy();
  expect(await caught()).toEqual([]);
});

test("what expires during a stop follows the policy's dead-letter route", async () => {
  const { broker, client, setPolicy } = await workshop({}, scratchFolder());
  await setPolicy({ 'message-ttl': 100, ...TO_MORGUE });
  await client.send('work', 'overnight');

  await broker.restart(() => broker.advance(1000));

  expect((await (await broker.client()).receive('morgue', 1)).map(textOf)).toEqual(['overnight']);
});

test('a policy that cannot be applied is refused, and the one before it stays', async () => {
  const { setPolicy, setOperatorPolicy, capacity } = await workshop();
  await setPolicy({ 'max-length': 3 });

  await expect(setPolicy({})).rejects.toThrow('400 the definition is empty');
  await expect(setPolicy({ 'ha-mode': 'all' })).rejects.toThrow('400 ha-mode: not recognised');
  await expect(setPolicy({ 'message-ttl': -1 })).rejects.toThrow('400 message-ttl must be >=0');
  await expect(setPolicy({ 'max-length': null })).rejects.toThrow('400 max-length must be number');
  await expect(setPolicy({ overflow: 'spill' })).rejects.toThrow('400 overflow must be "drop-head" or');
  await expect(setPolicy({ expires: 1 }, { pattern: '*' })).rejects.toThrow('not a usable regular expression');
  await expect(setOperatorPolicy(TO_MORGUE)).rejects.toThrow('not recognised');

  expect(await capacity()).toBe(3);
});

test('a policy that is being applied does not undo a change to the expiry of a queue', async () => {
  let turns = 0;
  const broker = await stage({ clocks: { turn: () => 1000 * turns++ } });
  await (await broker.client()).assertQueue('session', { expires: 1000 });
  const vhost = broker.core.vhost('/');
  const queue = vhost.anyQueue('session');
  const settings = queue.settingsUnder(queue.policy);
  vi.spyOn(queue, 'settingsUnder').mockImplementationOnce(() => {
    setImmediate(() => vhost.rules.setQueueExpiry(queue, 60_000));
    return settings;
  });

  const definition = { 'max-length': 5 };
  vhost.policies.set('user', { name: 'short', pattern: '.*', applyTo: 'queues', priority: 0, definition });
  await vhost.applyPolicies();

  expect(queue.settings).toMatchObject({ expiresMs: 60_000, dropHeadAbove: { count: 5 } });
});
