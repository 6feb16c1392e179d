// A remote quorum queue counts a return each time that a link lets go of a message.
import { expect, test } from 'vitest';
import { definitionOf, sourceKeyOf } from '../../src/links/shovel/definition.ts';
import { numbered, scratchFolder, textOf } from '../support/stage.ts';
import { site, subscriber, UPSTREAMS } from './federation/support.ts';
import { eventually } from './support.ts';

const QUORUM = { arguments: { 'x-queue-type': 'quorum' } };
const COPY = { copy: expect.anything() };

/** Two brokers. The queue `out` of `host` takes `room` messages, and refuses more. */
async function brokers({ limit = 20, room = 0, dataDir = undefined }) {
  const [host, far] = [await site({ dataDir }), await site({ rabbitmqVersion: '4.2' })];
  const source = await far.client();
  const setRoom = (messages: number, pattern = '^out$', more = {}) => {
    const definition = { 'max-length': messages, overflow: 'reject-publish', ...more };
    return host.api('PUT', '/policies/%2F/full', { pattern, definition, priority: 1, 'apply-to': 'queues' });
  };
  await far.api('PUT', '/policies/%2F/limit', { pattern: '', definition: { 'delivery-limit': limit } });
  await setRoom(room);
  const shovel = { 'src-uri': `${far.url}?heartbeat=0&connection_timeout=3600000` };
  const total = (field: string) => async () =>
    (await far.api('GET', '/queues')).reduce((sum, queue) => sum + queue[field], 0);
  return { host, far, source, shovel, setRoom, left: total('messages'), taken: total('messages_unacknowledged') };
}

/** What the broker's only link has stored about returned messages. */
async function recordOf(host) {
  const { linkParameters } = host.core;
  const [[parameter], [link]] = [linkParameters.in('/'), await host.api('GET', '/links')];
  return linkParameters.positionOf({ ...parameter, part: link.kind === 'shovel' ? 'returns' : link.name });
}

type Brokers = Awaited<ReturnType<typeof brokers>>;
const TEXTS = ['same', 'same', 'last'];

/** Each starts a link that holds `TEXTS`, and returns what lets them through and collects them. */
const LINKS = {
  async shovel({ host, source, shovel, setRoom }: Brokers) {
    await source.assertQueue('in', QUORUM);
    await source.send('in', TEXTS);
    await host.putShovel(shovel);
    return { queue: 'out', open: () => setRoom(100) };
  },
  async 'federated exchange'({ host, far, source, setRoom }: Brokers) {
    await subscriber(host, '#');
    await host.federateFrom(far, { 'queue-type': 'quorum' });
    await host.untilRunning();
    for (const text of TEXTS) source.publish('fed', '', Buffer.from(text));
    return { queue: 'out', open: () => setRoom(100) };
  },
  async 'federated queue'({ host, far, source, setRoom }: Brokers) {
    const federated = { 'federation-upstream-set': 'all' };
    const consume = async () => (await host.client()).consume('fed', () => {});
    await source.assertQueue('fed', QUORUM);
    await source.send('fed', TEXTS);
    await host.federateFrom(far);
    await setRoom(100, '^fed$', { ...federated, 'max-length-bytes': 0 });
    await (await host.client()).assertQueue('fed');
    await consume();
    return { queue: 'fed', afterStart: consume, open: () => setRoom(100, '^fed$', federated) };
  },
};

test.each(Object.keys(LINKS))("stops and crashes of a %s's link do not use up a limit of 2", async (kind) => {
  const stages = await brokers({ limit: 2, dataDir: scratchFolder() });
  const { host, left, taken } = stages;
  const { queue, afterStart, open } = await LINKS[kind](stages);
  await eventually(taken).toBe(3);
  for (const [index, stop] of [host.restart, host.crash, host.crash, host.restart].entries()) {
    await stop(() => eventually(taken).toBe(0));
    await afterStart?.();
    await eventually(() => host.api('GET', '/links')).toMatchObject([{ obstacle: expect.stringContaining('refuses') }]);
    await eventually(() => recordOf(host)).toMatchObject(index === 0 ? {} : COPY);
    await host.store.journal.flush();
  }
  await host.restart(() => eventually(taken).toBe(0));
  await open();
  const arriving = (await host.client()).receive(queue, 3);
  await eventually(() => host.advance(1000).then(left)).toBe(0);
  expect((await arriving).map(textOf)).toEqual(TEXTS);
});

test.each([
  ['takes one message each time', numbered(24), 1],
  ['refuses large messages', numbered(9).map((text) => text.padEnd(1_100_000)), 0],
])('restarts do not use up the default limit while the destination %s', async (_, texts, step) => {
  const { host, far, source, shovel, setRoom, left } = await brokers({});
  const client = await host.client();
  await source.assertQueue('in', QUORUM);
  await source.send('in', texts);
  await host.putShovel(shovel);
  for (let restarts = 1; restarts <= 22; restarts++) {
    await host.reaches({ blocked_status: 'flow' });
    await setRoom(restarts * step);
    await host.api('DELETE', '/shovels/vhost/%2F/s/restart');
    await eventually(() => client.depth('out')).toBe(restarts * step);
  }
  await setRoom(100);
  await eventually(() => host.advance(1000).then(left)).toBe(0);
  const arrived = (await client.drainTexts('out')).map(Number);
  expect([...new Set(arrived)]).toEqual(texts.map(Number));

  await source.send('in', 'never returned');
  await eventually(() => far.api('GET', '/consumers')).toMatchObject([{ prefetch_count: 1000 }]);
  expect(await recordOf(host)).toBeUndefined();
});

test('a link says that one unroutable message holds up the others, until a queue is bound', async () => {
  const { host, source, shovel, taken } = await brokers({ room: 100, dataDir: scratchFolder() });
  await source.assertQueue('in', QUORUM);
  await source.send('in', 'stray');
  await host.putShovel({ ...shovel, 'dest-queue': undefined, 'dest-exchange': 'amq.fanout' });
  for (let restarts = 0; restarts < 2; restarts++) {
    await host.reaches({ obstacle: expect.stringMatching(/no queue\. They are kept and tried again$/) });
    await host.restart(() => eventually(taken).toBe(0));
  }
  await host.reaches({ obstacle: expect.stringMatching(/no queue.*No other message passes.*delete the link/) });

  const client = await host.client();
  await source.send('in', 'later');
  await client.assertQueue('out');
  await client.bindQueue('out', 'amq.fanout', '');
  await host.reachesInTime({ forwarded: 2 });
  expect((await host.status()).obstacle).toBeFalsy();
  expect(await client.drainTexts('out')).toEqual(['stray', 'later']);
});

test.each(['/queues/%2F/fed', '/vhosts/%2F'])("deleting %s deletes a federated queue's copy", async (path) => {
  const stages = await brokers({ dataDir: scratchFolder() });
  const { host, taken } = stages;
  const { afterStart } = await LINKS['federated queue'](stages);
  await eventually(taken).toBe(3);
  for (const record of [{}, COPY]) {
    await host.restart(() => eventually(taken).toBe(0));
    await afterStart();
    await eventually(() => recordOf(host)).toMatchObject({ source: expect.anything(), ...record });
  }
  const [{ name }] = await host.api('GET', '/links');
  await host.api('DELETE', path);
  await eventually(() => host.store.catalog.has('link-position', ['/', 'federation-upstream', 'up', name])).toBe(false);
});

test("an older store's copy is forwarded, and then deleted", async () => {
  const { host, source, shovel } = await brokers({ room: 100, dataDir: scratchFolder() });
  await source.assertQueue('in', QUORUM);
  await host.putShovel(shovel);
  await host.reaches({ state: 'running' });
  const parameter = host.core.linkParameters.find('/', 'shovel', 's');
  const copy = { exchange: '', routingKey: 'in', bodyOffset: 2, bytes: Buffer.from('\0\0copy').toString('base64') };
  host.core.linkParameters.setPosition(parameter, { source: sourceKeyOf(definitionOf(parameter.value)), copy });
  await host.restart(() => source.send('in', 'later'));
  await host.reaches({ forwarded: 2 });
  expect(await (await host.client()).drainTexts('out')).toEqual(['copy', 'later']);
  await eventually(() => host.store.catalog.has('link-position', ['/', 'shovel', 's'])).toBe(false);
});

test.each(['/policies/%2F/federate', `${UPSTREAMS}/up`])("deleting %s deletes a link's record", async (path) => {
  const stages = await brokers({ dataDir: scratchFolder() });
  const { host, taken } = stages;
  await LINKS['federated exchange'](stages);
  await eventually(taken).toBe(3);
  await host.restart();
  const [{ name }] = await host.api('GET', '/links');
  const isStored = () => host.store.catalog.has('link-position', ['/', 'federation-upstream', 'up', name]);
  await eventually(isStored).toBe(true);
  await host.api('DELETE', path);
  await eventually(isStored).toBe(false);
});
