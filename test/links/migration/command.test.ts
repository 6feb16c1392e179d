import { expect, test, vi } from 'vitest';
import { migrateCommand } from '../../../src/cli/migrate-command.ts';
import { PASSWORD, userWith } from '../../support/operated.ts';
import { QUORUM, silencedConsole, twoBrokers } from './support.ts';

const namesIn = (items: { name: string }[]) => items.map(({ name }) => name).sort();

test('the command takes its URLs from the environment, and shows no password', async () => {
  const { source, target, to, fill } = await twoBrokers();
  await source.addUser('mover', {}, ['administrator']);
  await fill('jobs', {}, ['a']);
  const env = {
    LEVERET_MIGRATE_FROM: source.urlFor('mover'),
    LEVERET_MIGRATE_FROM_API: source.httpUrl,
    LEVERET_HTTP_URL: target.httpUrl?.replace('//', '//guest:guest@'),
  };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const { log, error } = silencedConsole();

  await migrateCommand().parseAsync([], { from: 'user' });

  const lines = log.mock.calls.flat();
  expect(error.mock.calls).toEqual([["Queue 'jobs' in vhost '/': 1 of 1"]]);
  expect(lines).toContain('/      jobs   classic      1                0            1              0           1');
  expect(lines.join()).not.toContain(PASSWORD);
  expect(await to.drainTexts('jobs')).toEqual(['a']);
});

test.each([
  [{ from: 'amqp://user:se/cret@127.0.0.1' }, '--from: it must be like'],
  [{ fromApi: 'http://localhost:1/cret@127.0.0.1' }, '--from-api must be like'],
  [{ vhost: 'absent' }, "the source has no vhost 'absent'"],
])('%o is refused with its cause', async (flags, cause) => {
  const { code, errors } = await (await twoBrokers()).run(flags);

  expect({ code, errors }).toEqual({ code: 1, errors: expect.stringContaining(cause) });
  expect(errors).not.toContain('cret');
});

test('a user who is no administrator at the source is told so', async () => {
  const { source, run } = await twoBrokers();
  await source.addUser('viewer', {}, ['monitoring']);

  expect((await run({ from: source.urlFor('viewer') })).errors).toContain('must have the tag administrator');
});

test('a broker is not migrated into itself, by either URL', async () => {
  const { target, run, fill } = await twoBrokers();
  await fill('jobs', {}, ['a']);

  for (const flags of [{ from: target.url }, { fromApi: String(target.httpUrl) }])
    expect(await run(flags)).toMatchObject({ code: 1, errors: expect.stringContaining('cannot be its own source') });
  expect(await target.api('GET', '/queues')).toEqual([]);
});

test('a dry run changes nothing on either side, and does not keep a queue from expiring', async () => {
  const { source, target, from, run, fill } = await twoBrokers();
  await fill('jobs', QUORUM, ['a', 'b']);
  await fill('brief', { 'x-expires': 1000 }, ['a']);
  const before = await target.api('GET', '/definitions');
  await source.advance(600);

  const { code, output } = await run({ dryRun: true });

  await source.advance(600);
  expect({ code, output }).toEqual({ code: 0, output: expect.stringContaining('/ jobs quorum 2') });
  expect(await target.api('GET', '/definitions')).toEqual(before);
  expect(namesIn(await source.api('GET', '/queues'))).toEqual(['jobs']);
  expect((await from.take('jobs')).fields.redelivered).toBe(false);
});

test("--vhost brings one vhost, with its users, and the command's own login keeps working", async () => {
  const { source, target, run, fill } = await twoBrokers();
  await source.api('POST', '/definitions', {
    ...userWith('alice', {}, 'shop'),
    queues: [{ vhost: 'shop', name: 'orders' }],
  });
  await source.addUser('bob');
  await source.permit('guest', {}, 'shop');
  await (await source.logIn('alice', { vhost: 'shop' })).send('orders', 'a');
  await fill('jobs', {}, ['b']);
  await source.api('PUT', '/users/guest', { password: PASSWORD, tags: ['administrator'] });

  const { code, output } = await run({ from: source.urlFor('guest'), vhost: 'shop' });

  expect({ code, output }).toEqual({ code: 0, output: expect.stringContaining('keeps the password') });
  expect(namesIn(await target.api('GET', '/users'))).toEqual(['alice', 'guest']);
  expect(namesIn(await target.api('GET', '/queues'))).toEqual(['orders']);
  expect(await (await target.logIn('alice', { vhost: 'shop' })).drainTexts('orders')).toEqual(['a']);
});

test('a vhost that is closed to the user is reported, and the others are brought', async () => {
  const { source, to, run, fill } = await twoBrokers();
  await source.api('POST', '/definitions', {
    vhosts: [{ name: 'closed' }],
    queues: [{ vhost: 'closed', name: 'secret' }],
  });
  await fill('jobs', {}, ['a']);

  expect(await run()).toMatchObject({
    code: 2,
    output: expect.stringContaining("queue 'secret' in vhost 'closed': the source"),
  });
  expect(await to.depth('jobs')).toBe(1);
});

test('links and what Leveret refuses are listed, and the rest is imported', async () => {
  const { source, target, from, run, fill } = await twoBrokers();
  await fill('jobs', {}, []);
  const { queue } = await from.assertQueue('');
  await from.bindQueue(queue, 'amq.direct', 'key');
  await from.send(queue, 'a');
  const value = { 'src-uri': 'amqp://', 'src-queue': 'jobs', 'dest-uri': 'amqp://', 'dest-queue': queue };
  await source.api('PUT', '/parameters/shovel/%2F/pull', { value });

  const { code, output } = await run();

  expect(code).toBe(2);
  expect(output).toContain("shovel 'pull' in vhost '/': it would start at once");
  expect(output).toContain(`binding of '${queue}' to 'amq.direct'`);
  expect(output).toContain('it keeps its 1 message at the source');
  expect(await target.api('GET', '/parameters')).toEqual([]);
  expect(namesIn(await target.api('GET', '/queues'))).toEqual(['jobs']);
});

test("the source's policies are not imported if they would drop messages that Leveret has", async () => {
  const { source, to, run } = await twoBrokers();
  await source.api('PUT', '/policies/%2F/short', { pattern: '', definition: { 'max-length': 1 } });
  await source.api('PUT', '/cluster-name', { name: 'production' });
  await to.assertQueue('jobs');
  await to.send('jobs', ['a', 'b', 'c']);
  const objection = expect.stringContaining("would make Leveret drop 2 messages of queue 'jobs'");

  const preview = await run({ dryRun: true });

  expect(preview).toMatchObject({ code: 2, output: objection });
  expect(preview.output).toContain("cluster name 'production': Leveret keeps its own");
  expect(await run()).toMatchObject({ code: 1, errors: objection });
  expect(await to.depth('jobs')).toBe(3);
});

test('a check of definitions finds every fault, and those that follow from one', async () => {
  const { target } = await twoBrokers();
  const binding = { vhost: '/', source: 'odd', destination: 'jobs', destination_type: 'queue' };

  const { findings } = await target.api('POST', '/definitions-check', {
    exchanges: [{ vhost: '/', name: 'odd', type: 'x-random' }],
    queues: [{ vhost: '/', name: 'jobs' }, { vhost: '/' }],
    bindings: [{ ...binding, source: 'amq.direct' }, binding],
  });

  expect(findings).toMatchObject([
    { section: 'exchanges', index: 0, refused: true, reason: expect.stringContaining('x-random') },
    { section: 'queues', index: 1, refused: true },
    { section: 'bindings', index: 1, refused: true, reason: "there is no exchange 'odd' in vhost '/'" },
  ]);
  expect(await target.api('GET', '/queues')).toEqual([]);
});
