import { expect, test } from 'vitest';
import { PASSWORD } from '../support/operated.ts';
import { numbered, scratchFolder } from '../support/stage.ts';
import { eventually, linkStage } from './support.ts';

const STREAM = { arguments: { 'x-queue-type': 'stream' } };
const RUNNING = { state: 'running' };

/** A shovel from a stream in another broker, which can be written to while the shovel's broker is down. */
async function streamStage(earlier: string[] = [], aheadMs = 0) {
  const [host, far] = [await linkStage({ dataDir: scratchFolder() }), await linkStage()];
  const source = await far.client();
  const shovel = { 'src-uri': `${far.url}?heartbeat=3600&connection_timeout=3600000` };
  const untilStored = async () => {
    await eventually(() => host.store.catalog.has('link-position', ['/', 'shovel', 's'])).toBe(true);
    await host.store.journal.flush();
  };
  await source.assertQueue('in', STREAM);
  await source.send('in', earlier);
  for (const broker of [host, far]) await broker.advance(5000);
  await host.advance(aheadMs);
  await host.putShovel(shovel);
  await untilStored();
  return { host, far, source, shovel, untilStored, arrived: async () => (await host.client()).drainTexts('out') };
}

test('a shovel resumes in a stream after a crash and a stop, and a new one starts afresh', async () => {
  const { host, source, shovel, untilStored, arrived } = await streamStage(['before']);
  await host.crash(() => source.send('in', numbered(2)));
  await host.reaches({ forwarded: 2 });
  await host.restart(() => source.send('in', numbered(2, 2)));
  await host.reaches({ forwarded: 2 });

  await host.api('DELETE', '/shovels/vhost/%2F/s');
  await source.send('in', 'between');
  await host.putShovel(shovel);
  await untilStored();
  await source.send('in', '4');
  await host.reaches({ forwarded: 1 });
  expect(await arrived()).toEqual(numbered(5));
});

test("a shovel that has had no message misses none if its clock is ahead of the source's", async () => {
  const { host, source, arrived } = await streamStage(['before'], 60_000);
  await host.restart(() => source.send('in', 'meanwhile'));
  await host.reaches({ forwarded: 1 });
  expect(await arrived()).toEqual(['meanwhile']);
});

test.each([
  ['an empty stream', []],
  ['a stream with messages', numbered(50)],
])('a shovel that has had no message of %s misses none if its clock loses an hour', async (_, earlier) => {
  const { host, far, source, arrived } = await streamStage(earlier);
  await host.restart(async () => {
    await source.send('in', 'meanwhile');
    await far.advance(3_600_000);
  });
  await host.reaches({ forwarded: 1 });
  expect(await arrived()).toEqual(['meanwhile']);
});

test('a position that an older store has as a time is resumed', async () => {
  const { host, source, arrived } = await streamStage(['before']);
  const { linkParameters } = host.core;
  const parameter = linkParameters.find('/', 'shovel', 's');
  const mark = { seconds: Math.floor(host.core.clocks.message.nowMs() / 1000) };
  linkParameters.setPosition(parameter, { ...(linkParameters.positionOf(parameter) as object), mark });
  await host.restart(() => source.send('in', 'meanwhile'));
  await host.reaches({ forwarded: 1 });
  expect(await arrived()).toEqual(['meanwhile']);
});

test('a position is stored within 5 s', async () => {
  const host = await linkStage({ dataDir: scratchFolder() });
  const client = await host.client();
  await client.assertQueue('in', STREAM);
  await host.putShovel();
  await host.reaches(RUNNING);
  await client.send('in', 'once');
  await host.reaches({ forwarded: 1 });
  await host.advance(5000);
  await host.store.journal.flush();
  await host.crash();
  await (await host.client()).send('in', 'later');
  await host.reaches({ forwarded: 1 });
  expect(await (await host.client()).drainTexts('out')).toEqual(['once', 'later']);
});

test('what a shovel holds of a stream at a stop is read again', async () => {
  const { host, source, arrived } = await streamStage();
  const definition = { 'max-length': 1, overflow: 'reject-publish' };
  await host.api('PUT', '/policies/%2F/full', { pattern: 'out', definition });
  await source.send('in', numbered(3));
  await host.reaches({ forwarded: 1, pending: 2 });
  await host.restart();
  await host.api('DELETE', '/policies/%2F/full');
  await host.reachesInTime({ forwarded: 2 });
  expect(await arrived()).toEqual(numbered(3));
});

test.each([
  ['a shorter stream', STREAM, ['a']],
  ['a longer stream', STREAM, ['a', 'b', 'c']],
  ['a classic queue', {}, ['a']],
])('a shovel misses nothing of %s that has replaced its stream', async (_, options, texts) => {
  const { host, source, arrived } = await streamStage();
  await source.send('in', numbered(2));
  await host.reaches({ ...RUNNING, forwarded: 2 });
  await host.restart(async () => {
    await source.deleteQueue('in');
    await source.assertQueue('in', options);
    await source.send('in', texts);
  });
  await eventually(() => host.advance(5000).then(() => host.status())).toMatchObject({ forwarded: texts.length });
  expect(await arrived()).toEqual([...numbered(2), ...texts]);
});

test.each([
  ['is empty', []],
  ['has messages', numbered(4)],
])('a shovel needs a group for a stream with partitions that %s', async (_, earlier) => {
  const host = await linkStage({ dataDir: scratchFolder() });
  const client = await host.client();
  const refused = { state: 'down', reason: expect.stringContaining('Add an x-stream-group') };
  await client.assertQueue('in', { arguments: { ...STREAM.arguments, 'x-partitions': 2 } });
  await client.send('in', earlier);
  await host.putShovel();
  await eventually(() => host.store.catalog.has('link-position', ['/', 'shovel', 's'])).toBe(true);
  await client.send('in', 'new');
  await host.reaches(refused);
  await host.restart();
  await host.reaches(refused);
  expect(await (await host.client()).depth('out')).toBe(0);

  await host.putShovel({ 'src-consumer-args': { 'x-stream-group': 'g', 'x-stream-offset': 'first' } });
  await host.reaches({ ...RUNNING, forwarded: earlier.length + 1 });
});

test.each([
  ['whose filter hides the last message', { 'src-consumer-args': { 'x-stream-filter': 'red' } }, 100],
  ['that gets no second connection', {}, 1],
])('a shovel %s forwards nothing from before its start', async (_, settings, connections) => {
  const [host, far] = [await linkStage({ dataDir: scratchFolder() }), await linkStage()];
  const source = await far.client();
  const send = (text, value) => source.send('in', text, { headers: { 'x-stream-filter-value': value } });
  await far.addUser('link');
  await far.api('PUT', '/user-limits/link/max-connections', { value: connections });
  await source.assertQueue('in', STREAM);
  await send('old', 'red');
  await send('old', 'blue');
  for (const broker of [host, far]) await broker.advance(60_000);
  const uri = `amqp://link:${PASSWORD}@${new URL(far.url).host}?heartbeat=3600&connection_timeout=3600000`;
  await host.putShovel({ 'src-uri': uri, ...settings });
  await eventually(() => host.store.catalog.has('link-position', ['/', 'shovel', 's'])).toBe(true);
  await host.restart(() => eventually(() => far.api('GET', '/connections/username/link')).toEqual([]));
  await host.reaches(RUNNING);
  for (const broker of [far, host]) await broker.advance(31_000);
  expect(await host.status()).toMatchObject(RUNNING);
  await send('new', 'red');
  await host.reaches({ forwarded: 1 });
  expect(await (await host.client()).drainTexts('out')).toEqual(['new']);
});
