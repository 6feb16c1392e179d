import { expect, onTestFinished, test, vi } from 'vitest';
import { silentLogger } from '../../../src/runtime/logger.ts';
import { apiOf, kit } from '../../support/kit.ts';
import { userWith } from '../../support/operated.ts';
import { clientFor, numbered } from '../../support/stage.ts';

function emittedWarnings() {
  const emit = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => emit.mockRestore());
  return () => emit.mock.calls.map(([message]) => message);
}

test('each cause is listed once, until a reset, and each topic is logged once', async () => {
  const warn = vi.fn();
  const { broker, client } = await kit({ vhosts: ['w1'], logger: { ...silentLogger, warn } });
  expect(broker.warnings()).toEqual([]);

  for (const queue of ['a', 'b', 'a']) await client.assertQueue(queue, { durable: false });
  await (await clientFor(`${broker.url}/w1`)).assertQueue('c', { durable: false });
  await broker.clearMessages();
  await broker.restart();

  const about = (vhost, queue) => ({
    topic: 'transientQueue',
    message: expect.stringContaining('transient'),
    vhost,
    queue,
  });
  expect(broker.warnings()).toEqual([about('/', 'a'), about('/', 'b'), about('w1', 'c')]);
  expect(broker.warnings({ vhost: 'w1' })).toEqual([about('w1', 'c')]);
  expect(warn).toHaveBeenCalledOnce();
  await broker.reset({ vhost: '/' });
  expect(broker.warnings()).toEqual([about('w1', 'c')]);
});

test('a topic with many causes leaves room for the others', async () => {
  const { broker, client } = await kit();
  for (const queue of numbered(101)) await client.assertQueue(queue, { durable: false });
  await client.prefetch(1, true);

  expect(broker.warnings().map(({ topic }) => topic)).toEqual([...Array(100).fill('transientQueue'), 'globalPrefetch']);
});

test('misspelt definitions are listed, and printed for lack of a logger', async () => {
  const emitted = emittedWarnings();
  const queues = [{ name: 'a' }, { name: 'b', argumnets: {}, autoDelete: true }, { name: 'c', argumnets: {} }];

  const { broker } = await kit({ definitions: { queues, exchanegs: [{ name: 'x' }] } });

  const messages = [
    "queues[1]: the field 'argumnets' is left out. Did you mean 'arguments'?",
    "queues[1]: the field 'autoDelete' is left out. Did you mean 'auto_delete'?",
    "The section 'exchanegs' is left out. Did you mean 'exchanges'?",
  ];
  expect(broker.warnings()).toEqual(messages.map((message) => ({ topic: 'definitions', message })));
  expect(emitted()).toEqual(messages);
});

test('with a logger they go there, and an export has none', async () => {
  const [emitted, warn] = [emittedWarnings(), vi.fn()];
  const definitions = { ...userWith('guest'), queues: [{ name: 'a', durabel: false }] };
  const { broker } = await kit({ definitions, logger: { ...silentLogger, warn }, httpPort: 0 });
  expect(warn).toHaveBeenCalledWith({ note: expect.stringContaining("'durabel'") }, expect.any(String));

  const { username, password } = new URL(broker.url);
  const exported = (await apiOf(broker, `${username}:${password}`)('GET', '/definitions')).json;

  expect([(await kit({ definitions: exported })).broker.warnings(), emitted()]).toEqual([[], []]);
});

test('the url works when the definitions give guest no permission', async () => {
  const { client } = await kit({ definitions: { users: [{ name: 'guest', password: 'guest', tags: [] }] } });

  await expect(client.assertQueue('jobs')).resolves.toBeDefined();
});
