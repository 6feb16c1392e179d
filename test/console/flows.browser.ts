// The main flows, by keyboard alone, in the settings that the other files leave out.
import { connect } from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import { Postgres } from '../../compat/cluster/postgres.ts';
import { startNode } from '../cluster/support/nodes.ts';
import { CA, secureBroker } from '../server/transports/secure-broker.ts';
import { PREVIEW } from './support/admin.ts';
import { KeyboardUser } from './support/keyboard-user.ts';
import { DRY_RUN, MESSAGE } from './support/toolbox.ts';

const TIMEOUT_MS = 240_000;
const PREFIX = '/ops/broker';

/** It is 5 hours and 45 minutes ahead of UTC, where `SECONDS` is 22:13:20 on the day before. */
const TIME_ZONE = 'Asia/Kathmandu';
const SECONDS = 1_700_000_000;
const LOCAL_TIME = /11\/15\/2023 03:58:20/;

async function logIn(user: KeyboardUser): Promise<void> {
  await user.sees('Log in to Leveret', 'h1');
  await user.fill({ Username: 'guest', Password: 'guest\n' });
  await user.sees('Overview', 'h1');
}

async function declareAndBind(user: KeyboardUser): Promise<void> {
  await user.goTo('e', 'Exchanges');
  await user.openDialog('Add exchange');
  await user.fill({ Name: 'shop' });
  await user.confirm();

  await user.goTo('q', 'Queues');
  await user.openDialog('Add queue');
  await user.fill({ Name: 'failed' });
  await user.confirm();
  await user.openDialog('Add queue');
  await user.fill({ Name: 'orders' });
  await user.press('x-dead-letter-exchange');
  await user.fill({ 'Value 1': 'amq.fanout' });
  await user.confirm();

  await user.goTo('b', 'Bindings');
  for (const fields of [
    { 'From exchange': 'shop', 'To queue': 'orders', 'Binding key': 'placed' },
    { 'From exchange': 'amq.fanout', 'To queue': 'failed' },
  ]) {
    await user.openDialog('Add binding');
    await user.fill(fields);
    await user.confirm();
  }
}

async function publishTypedValues(user: KeyboardUser): Promise<void> {
  await user.goTo('p', 'Publish');
  await user.fill({ Exchange: 'shop', 'Routing key': 'placed', Body: '{"n":"typed"}' });
  const headers = [
    ['sha', 'text', '550e8400'],
    ['id', 'number', '1234567890123456789'],
    ['at', 'timestamp', String(SECONDS)],
  ];
  for (const [index, [name, type, value]] of headers.entries()) {
    await user.press('Add to Headers');
    await user.fill({ [`Name ${index + 1}`]: name, [`Type ${index + 1}`]: type, [`Value ${index + 1}`]: value });
  }
  await user.sees('orders', '[aria-label=Route]');
  await user.press('Publish');
  await user.sees('Published.', '.notices');
}

async function openQueue(user: KeyboardUser, name: string): Promise<void> {
  await user.goTo('q', 'Queues');
  await user.sees(name, 'tbody');
  await user.press(name);
  await user.sees(name, 'h1');
  await user.sees(/./, MESSAGE);
}

async function replay(user: KeyboardUser): Promise<void> {
  await openQueue(user, 'failed');
  await user.sees(/sha\s+550e8400\s.*id\s+1234567890123456789\s/s, MESSAGE);
  await user.sees(LOCAL_TIME, MESSAGE);
  await user.openDialog('Replay all');
  await user.sees('It would replay 1 message to orders', DRY_RUN);
  await user.confirm();
}

async function findAndMove(user: KeyboardUser): Promise<void> {
  await openQueue(user, 'orders');
  await user.fill({ 'Filter the messages': 'header.sha=550e8400\n' });
  await user.sees('1 of 101 messages', '[aria-label=Matches]');
  await user.openDialog('Move matching');
  await user.fill({ 'To queue': 'failed' });
  await user.sees('It would move 1 message to failed', DRY_RUN);
  await user.confirm();
}

async function capByPolicy(user: KeyboardUser): Promise<void> {
  await user.goTo('l', 'Policies');
  await user.openDialog('Add policy');
  await user.fill({ Name: 'cap', Pattern: '^orders' });
  await user.press('max-length');
  await user.fill({ 'Value 1': '60' });
  await user.sees('It drops 40 messages at once', PREVIEW);
  await user.tabTo(/^I accept/);
  await user.type(' ');
  await user.confirm();
}

async function tryRoute(user: KeyboardUser): Promise<void> {
  await user.goTo('m', 'Topology');
  await user.sees('failed', '.node .name');
  await user.fill({ Exchange: 'shop', 'Routing key': 'placed' });
  await user.press('Show route');
  await user.sees(/^shop\norders$/, '.node.lit .name');
}

async function runMainFlows(user: KeyboardUser, amqpUrl: string): Promise<void> {
  const connection = await connect(amqpUrl, { ...CA, servername: 'localhost' });
  const channel = await connection.createConfirmChannel();
  const depths = async () =>
    Promise.all(['orders', 'failed'].map(async (name) => (await channel.checkQueue(name)).messageCount));

  await logIn(user);
  await declareAndBind(user);
  await publishTypedValues(user);
  const message = await channel.get('orders');
  expect(message.properties.headers).toMatchObject({ sha: '550e8400', at: { '!': 'timestamp', value: SECONDS } });
  channel.reject(message, false);
  for (let n = 0; n < 100; n++) channel.publish('shop', 'placed', Buffer.from(JSON.stringify({ n })));
  await expect.poll(depths).toEqual([100, 1]);

  await replay(user);
  await expect.poll(depths).toEqual([101, 0]);
  await findAndMove(user);
  await expect.poll(depths).toEqual([100, 1]);
  await capByPolicy(user);
  await expect.poll(depths).toEqual([60, 41]);
  await tryRoute(user);
  await connection.close();
}

test('the main flows work in Firefox, over TLS and behind a path prefix', { timeout: TIMEOUT_MS }, async () => {
  const { amqpsPort, httpsPort } = await secureBroker({}, `management.path_prefix = ${PREFIX}`);
  const user = await KeyboardUser.at(`https://127.0.0.1:${httpsPort}${PREFIX}/`, 'firefox', 1280, TIME_ZONE);
  await runMainFlows(user, `amqps://127.0.0.1:${amqpsPort}`);
});

test('the main flows work at a phone’s width, on a node that does not own the vhost', {
  timeout: TIMEOUT_MS,
}, async () => {
  const server = await Postgres.start();
  onTestFinished(() => server.stop());
  const owner = await startNode(server.url, 'owner@here');
  const other = await startNode(server.url, 'other@here', { http: { pathPrefix: PREFIX } });
  expect([owner.owned(), other.owned()]).toEqual([['/'], []]);
  await runMainFlows(await KeyboardUser.at(`${other.httpUrl}/`, 'chromium', 375, TIME_ZONE), owner.url);
});
