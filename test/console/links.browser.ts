import { expect } from 'vitest';
import { type Desk, deskAt, test } from './support/desk.ts';
import { upload } from './support/files.ts';
import { PEOPLE } from './support/people.ts';

const PASSWORD = 'hunter2@/ x';
const LINKS = '.entries-list';

/** The link's other broker is this one, reached over its socket. */
async function addressOf(desk: Desk): Promise<string> {
  await desk.api('PUT', 'users/carrier', { password: PASSWORD, tags: '' });
  await desk.api('PUT', 'permissions/%2F/carrier', { configure: '.*', write: '.*', read: '.*' });
  return `amqp://${new URL(desk.broker.url).host}`;
}

async function reaches(desk: Desk, text: RegExp): Promise<void> {
  const shown = () => desk.skip().then(() => desk.page.locator(LINKS).allInnerTexts());
  await expect.poll(async () => (await shown()).join('\n')).toMatch(text);
}

test('a shovel is added, says why it is down, is mended and deleted, and its password never comes back', async ({
  browser,
}) => {
  const desk = await deskAt(browser);
  const address = await addressOf(desk);
  const answers: Promise<string>[] = [];
  desk.page.on('response', (answer) => answers.push(answer.text().catch(() => '')));
  await desk.channel.assertQueue('orders');
  await desk.send('', 'orders', 'parcel');
  await desk.logIn('links');
  const destination = { 'Destination URI': address, 'Destination user': 'carrier' };
  const queues = { 'Source queue': 'orders', 'Destination queue': 'shipped' };
  await desk.submit('Add shovel', {
    Name: 'out',
    ...queues,
    ...destination,
    'Destination URI': 'amqp://x:hunter2@:port',
    'Destination user': '',
  });
  await desk.page.locator('dialog [role=alert]').waitFor();
  await desk.press('Cancel');
  await desk.act('Add shovel', { Name: 'out', ...queues, ...destination, 'Destination password': 'hunter2 is wrong' });
  await reaches(desk, /down.*Last failure: .*(refused|REFUSED)/s);

  await desk.act('Edit', { 'Source URI': 'amqp://', ...destination, 'Destination password': PASSWORD });
  await reaches(desk, /running.*orders.*queue shipped at amqp:\/\/.*1 moved/s);
  await desk.press('Edit');
  expect(await desk.page.getByLabel('Destination password').inputValue()).toBe('');
  expect(await desk.page.content()).not.toContain('hunter2');
  await desk.press('Cancel');

  await desk.follow('Topology');
  await desk.lists('.node.endpoint text', ['shipped', `queue at ${address}`]);
  await desk.lists('.edge.link text', ['out']);
  await desk.follow('Definitions');
  const value = { 'src-uri': 'amqp://', 'src-queue': 'orders', 'dest-uri': address.replace('//', '//a:hunter2@') };
  await upload(desk, JSON.stringify({ parameters: [{ vhost: '/', component: 'shovel', name: 'out', value }] }));
  await desk.sees('shovel out', '.consequences');

  await desk.follow('Links');
  await desk.act('Delete');
  await desk.sees('No shovels');
  const received = (await Promise.all(answers)).join();
  expect([received.includes('dest-uri'), received.includes('hunter2')]).toEqual([true, false]);
});

test('an upstream is added, another’s change to it is not overwritten, and its link says why it is left idle', async ({
  browser,
}) => {
  const desk = await deskAt(browser, { testControls: 'real' });
  const upstream = { Name: 'hq', 'Upstream URI': await addressOf(desk), 'Other settings': { 'max-hops': 2 } };
  await desk.channel.assertExchange('news', 'fanout');
  await desk.logIn('links');
  await desk.act('Add upstream', upstream);
  await desk.sees('Nothing uses it yet', LINKS);
  await desk.submit('Add upstream', upstream);
  await desk.sees('That name is taken', 'dialog');
  await desk.press('Cancel');

  await desk.press('Edit');
  await desk.fill({ 'Upstream URI': upstream['Upstream URI'] });
  await desk.api('PUT', 'parameters/federation-upstream/%2F/hq', { value: { uri: upstream['Upstream URI'] } });
  await desk.press('Save');
  await desk.sees('Someone has changed this upstream', 'dialog');
  await desk.press('Cancel');

  await desk.api('PUT', 'policies/%2F/federate', { pattern: '^news$', definition: { 'federation-upstream': 'hq' } });
  await reaches(desk, /idle.*exchange news at amqp.*Left idle: .*remote/s);
  await desk.follow('Topology');
  await desk.lists('.edge.link text', ['hq (idle)']);
  await desk.follow('Links');
  await desk.press('Delete');
  await desk.sees('This stops 1 link.', 'dialog');
  await desk.page.locator('dialog [type=submit]').click();
  await desk.sees('No upstreams');
});

test('a user who may not see links is told which tag that needs, and still has the topology', async ({ browser }) => {
  const desk = await deskAt(browser, { definitions: PEOPLE });
  await desk.channel.assertQueue('jobs');
  await desk.logIn('links', 'reader', 'reader');
  await desk.sees('This needs the tag “policymaker” or “monitoring”.', '[role=alert]');
  await desk.follow('Topology');
  await desk.lists('.node .name', ['jobs']);
});
