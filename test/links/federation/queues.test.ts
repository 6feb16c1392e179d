import type { Message } from 'amqplib';
import { expect, test } from 'vitest';
import { numbered, textOf } from '../../support/stage.ts';
import { eventually } from '../support.ts';
import { site } from './support.ts';

async function pair(settings: object = {}, given: object = {}) {
  const [up, down] = [await site(), await site()];
  const [far, near] = [await up.client(), await down.client()];
  await down.federateFrom(up, settings);
  await near.assertQueue('fed', { arguments: given });
  await down.untilRunning();
  const pullers = async () => (await far.checkQueue('fed')).consumerCount;
  return { up, down, far, near, pullers };
}

test.each(['classic', 'quorum'])('a %s queue pulls only while it has a consumer', async (type) => {
  const { up, far, near, pullers } = await pair({}, { 'x-queue-type': type });
  expect(await up.api('GET', '/queues')).toMatchObject([{ name: 'fed', type, consumers: 0 }]);
  await far.send('fed', numbered(3));
  expect(await near.get('fed')).toBe(false);

  const messages = await near.receive('fed', 3);
  expect(messages.map(textOf)).toEqual(numbered(3));
  await eventually(() => up.api('GET', '/consumers')).toMatchObject([
    { consumer_tag: 'federation-link-up', prefetch_count: 1000, arguments: { 'x-priority': -1 } },
  ]);
  await near.cancel(messages[0].fields.consumerTag);
  await eventually(pullers).toBe(0);
});

test('it stops pulling while messages wait locally, and goes on when they are taken', async () => {
  const { far, near, pullers } = await pair();
  const held: Message[] = [];
  await near.prefetch(1);
  await near.consume('fed', (message) => held.push(message));
  await eventually(pullers).toBe(1);
  await near.send('fed', ['busy', 'waiting']);
  await eventually(pullers).toBe(0);
  await far.send('fed', 'remote');
  expect(await far.depth('fed')).toBe(1);

  for (const [index, text] of ['busy', 'waiting', 'remote'].entries()) {
    await eventually(() => held[index] && textOf(held[index])).toBe(text);
    near.ack(held[index]);
  }
});

test('a busy consumer leaves most of a backlog upstream', async () => {
  const { far, near, pullers } = await pair({ 'prefetch-count': 5 });
  await far.send('fed', numbered(200));
  await near.prefetch(1);
  await near.consume('fed', () => {});
  await eventually(() => near.depth('fed')).toBeGreaterThan(0);
  await eventually(pullers).toBe(0);
  expect(await far.depth('fed')).toBeGreaterThanOrEqual(190);
});

test("the upstream's own consumers come first", async () => {
  const { far, near, pullers } = await pair();
  await near.consume('fed', () => {});
  await eventually(pullers).toBe(1);
  const received = far.receive('fed', 4);
  await eventually(pullers).toBe(2);
  await far.send('fed', numbered(4));
  expect((await received).map(textOf)).toEqual(numbered(4));
});

test('a message goes back and forth to wherever a consumer is, and its header counts the visits', async () => {
  const { up, down, far, near } = await pair();
  await up.federateFrom(down);
  await up.untilRunning();
  await far.assertQueue('copy');
  await near.assertQueue('copy');
  await far.send('fed', 'job', { CC: ['copy'] });

  let headers: unknown;
  for (const broker of [down, up, down]) {
    const client = await broker.client();
    headers = await new Promise((resolve) => client.consume('fed', (message) => resolve(message.properties.headers)));
    await client.disconnect();
    for (const each of [up, down]) await eventually(() => each.api('GET', '/consumers')).toEqual([]);
  }
  const hopFrom = ({ url }, visits: number) => ({
    uri: `amqp://${new URL(url).host}`,
    queue: 'fed',
    'visit-count': visits,
  });
  expect(headers).toMatchObject({
    'x-original-exchange': '',
    'x-original-routing-key': 'fed',
    'x-original-cc': ['copy'],
    'x-received-from': [hopFrom(up, 2), hopFrom(down, 1)],
  });
  expect(await near.depth('copy')).toBe(0);
});

test('what is on its way when the queue is deleted stays upstream', async () => {
  const { down, far, near } = await pair();
  const definition = { 'federation-upstream': 'up', 'max-length': 1, overflow: 'reject-publish' };
  await down.setPolicy(definition);
  await far.send('fed', numbered(10));
  await near.prefetch(1);
  await near.consume('fed', () => {});
  await eventually(() => down.api('GET', '/links')).toMatchObject([{ forwarded: 2, obstacle: expect.any(String) }]);
  await near.deleteQueue('fed');
  await eventually(() => far.depth('fed')).toBe(8);
  expect(await down.links()).toEqual([]);
});

test('a queue that is deleted and declared again at once gets a new link', async () => {
  const { down, far, near } = await pair();
  await Promise.all([near.deleteQueue('fed'), near.assertQueue('fed')]);
  await far.send('fed', 'job');
  expect((await near.receive('fed', 1)).map(textOf)).toEqual(['job']);
  expect(await down.statuses()).toEqual(['running']);
});

test.each(['on-publish', 'no-ack'])('it moves messages in the mode %s, and keeps a trusted user id', async (mode) => {
  const { far, near } = await pair({ 'ack-mode': mode, 'trust-user-id': true, 'prefetch-count': 1 });
  await far.send('fed', numbered(3), { userId: 'guest' });
  const messages = await near.receive('fed', 3);
  expect(messages.map((message) => [textOf(message), message.properties.userId])).toEqual(
    numbered(3).map((text) => [text, 'guest']),
  );
});

test.each([{ 'x-max-length': 3 }, { 'x-max-length': 0 }, { 'x-max-length-bytes': 5 }])(
  'it pulls no message out of a queue with %j',
  async (limit) => {
    const [up, down] = [await site(), await site()];
    const [far, near] = [await up.client(), await down.client()];
    await far.assertQueue('fed');
    await far.send('fed', numbered(30));
    await down.federateFrom(up);
    await near.assertQueue('fed', { arguments: limit });
    await near.prefetch(1);
    const texts: string[] = [];
    await near.consume('fed', (message) => {
      texts.push(textOf(message));
      near.ack(message);
    });
    await eventually(() => texts).toEqual(numbered(30));
  },
);
