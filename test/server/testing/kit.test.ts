import { expect, onTestFinished, test, vi } from 'vitest';
import * as testing from '../../../src/server/testing/index.ts';
import { apiOf, kit } from '../../support/kit.ts';
import { ENTRY_POINTS, runProgram } from '../../support/process.ts';
import { clientFor } from '../../support/stage.ts';

const definitions = {
  exchanges: [{ name: 'orders', type: 'topic' }],
  queues: [{ name: 'created' }],
  bindings: [{ source: 'orders', destination: 'created', destination_type: 'queue', routing_key: 'order.created.*' }],
};

test('it exports one function, and refuses what it does not know', async () => {
  expect(Object.keys(testing)).toEqual(['startTestBroker']);
  await expect(testing.startTestBroker({ dataDir: 'x' } as never)).rejects.toThrow("There is no option 'dataDir'");
  await expect(testing.startTestBroker({ clock: 'fake' } as never)).rejects.toThrow("'real' or 'manual'");
});

test.each([
  ['vhost, count', (broker, options) => broker.peek('created', options)],
  ['vhost, match, timeoutMs', (broker, options) => broker.waitForMessage('created', options)],
  ['vhost, match, timeoutMs', (broker, options) => broker.waitForSettlement('created', options)],
  ['vhost, timeoutMs', (broker, options) => broker.waitForConsumer('created', options)],
  ['vhost, timeoutMs', (broker, options) => broker.waitForIdle(options)],
  ['vhost', (broker, options) => broker.capture('orders', '#', options)],
  ['vhost', (broker, options) => broker.reset(options)],
  ['vhost', (broker, options) => broker.clearMessages(options)],
  ['vhost', (broker, options) => broker.faults.crash(options)],
  ['vhost, graceMs', (broker, options) => broker.clock.advance(1, options)],
  ['vhost, headers', (broker, options) => broker.explain('orders', 'key', options)],
  ['vhost', (broker, options) => broker.trace(options)],
  ['vhost', (broker, options) => broker.faults.cancelConsumers('created', options)],
  ['vhost, prefetch, arguments, signal', (broker, options) => broker.consume('created', options).next()],
  ['vhost, partition, count', (broker, options) => broker.streams.fetch('log', 0, options)],
  ['vhost, partition', (broker, options) => broker.streams.commit('log', 'group', 0, options)],
  ['vhost, partition', (broker, options) => broker.streams.committed('log', 'group', options)],
])('a misspelt option is refused, with those that there are: %s', async (known, call) => {
  const { broker } = await kit({ definitions });
  await expect(async () => call(broker, { vhots: '/' })).rejects.toThrow(
    new TypeError(`There is no option 'vhots'. The options are ${known}.`),
  );
});

test('a reset returns to the definitions, and forgets messages, faults, users and the trace', async () => {
  const { broker, client, texts } = await kit({ definitions, httpPort: 0 });
  const api = apiOf(broker);
  await client.assertQueue('stray');
  await client.send('created', 'old');
  await client.deleteExchange('orders');
  await api('PUT', '/users/stray', { password: 'p', tags: '' });
  await broker.faults.nackPublishes();

  await broker.reset();

  expect(broker.trace()).toEqual([]);
  await (await clientFor(broker.url)).send('created', 'new');
  await broker.publish('orders', 'order.created.eu', 'routed');
  expect(await texts('created')).toEqual(['new', 'routed']);
  expect((await broker.waitForMessage('created')).text).toBe('new');
  expect((await api('GET', '/queues?columns=name')).json).toEqual([{ name: 'created' }]);
  expect((await api('GET', '/users?columns=name')).json).toEqual([{ name: 'guest' }]);
});

test('a wait gives each message once, whether or not a consumer took it, and can pick', async () => {
  const { broker, client } = await kit({ definitions });
  await client.consume('created', () => {}, { noAck: true });
  const third = broker.waitForMessage('created', { match: ({ text }) => text === '3' });

  await client.send('created', ['1', '2', '3']);

  const rest = [await broker.waitForMessage('created'), await broker.waitForMessage('created')];
  expect([await third, ...rest].map(({ text }) => text)).toEqual(['3', '1', '2']);
  await expect(broker.waitForMessage('created', { timeoutMs: 1 })).rejects.toThrow('No message reached');
});

test('a wait that times out says what did happen', async () => {
  const { broker } = await kit({ definitions });
  await expect(broker.waitForMessage('craeted', { timeoutMs: 1 })).rejects.toThrow(
    "There is no such queue in vhost '/'. Did you mean 'created'?\nNothing has been published",
  );
  await broker.publish('orders', 'order.create.eu', '{"id":7}');

  const error = await broker.waitForMessage('created', { timeoutMs: 1 }).catch((thrown) => thrown);

  expect(error.message.split('\n')).toEqual([
    "No message reached queue 'created' in 1 ms.",
    'What happened last:',
    `  #1 "{\\"id\\":7}": Published by 'leveret' to exchange 'orders' with the key 'order.create.eu'`,
    `  #1 "{\\"id\\":7}": No binding leads from exchange 'orders' with the key 'order.create.eu' to a queue, so it was returned`,
    "    The nearest binding leads to 'created', but 'order.created.*' has 'created' where the key has 'create'",
  ]);
});

test("a wait fails with its own match's error, and when the broker closes", async () => {
  const { broker } = await kit({ definitions });
  await broker.publish('', 'created', 'not JSON');
  await expect(broker.waitForMessage('created', { match: ({ text }) => JSON.parse(text) })).rejects.toThrow(
    SyntaxError,
  );

  const waiting = expect(broker.waitForMessage('other')).rejects.toThrow('The broker was closed');
  await broker[Symbol.asyncDispose]();
  await waiting;
});

test('it goes on under fake timers', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const broker = await testing.startTestBroker({ definitions, clock: 'manual' });
  await broker.publish('', 'created', 'x', { expiration: '1000' });
  await broker.clock.advance(1000);

  expect(await broker.peek('created')).toEqual([]);
  await expect(broker.waitForMessage('other', { timeoutMs: 1 })).rejects.toThrow("Expired in queue 'created'");
  await broker.close();
});

test('600 brokers that are started, used and closed leave nothing behind', async () => {
  const program = `
    const { startTestBroker } = await import(${ENTRY_POINTS.testing});
    const heapAfter = async (cycles) => {
      for (let cycle = 0; cycle < cycles; cycle++) {
        const broker = await startTestBroker({ definitions: { queues: [{ name: 'q', arguments: { 'x-expires': 1e6 } }] } });
        await broker.publish('', 'q', 'x', { expiration: '1000000' });
        await broker.close();
      }
      await new Promise((resolve) => setTimeout(resolve));
      gc();
      return process.memoryUsage().heapUsed;
    };
    const before = await heapAfter(200);
    const growth = (await heapAfter(400)) - before;
    console.log(JSON.stringify({ bytesEach: growth / 400, open: process.getActiveResourcesInfo().filter((name) => /TCP|Time/.test(name)) }));`;

  const { code, lines, stderr } = await runProgram(program, ['--expose-gc']).ended;

  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  // One broker takes over 20 kB. What does grow is compiled code.
  expect(JSON.parse(lines[0])).toEqual({ bytesEach: expect.toSatisfy((bytes) => bytes < 2000), open: [] });
}, 90_000);

test.each([-1, 1.5, Number.NaN, '3'])('a peek with the count %o is refused', async (count) => {
  const { broker } = await kit({ definitions: { queues: [{ name: 'jobs' }] } });

  await expect(broker.peek('jobs', { count } as never)).rejects.toThrow('the count must be a whole number from 0 up');
});
