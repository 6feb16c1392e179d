import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { expect } from 'vitest';
import { nodeId } from '../../src/console/topology/graph.ts';
import { type Desk, test } from './support/desk.ts';

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');
const LONG = 'order-service.payments.eu-central.settlement-reconciliation.retry.consumer';
const QUEUE = `queues/${LONG}.v1`;
const PAGES = [
  'overview',
  'queues?vhosts=all',
  QUEUE,
  `${QUEUE}?tab=consumers`,
  'exchanges',
  'exchanges/amq.headers',
  'bindings',
  `publish?key=${LONG}.v1&headers=[["attempt","number","2"]]`,
  'connections',
  'consumers',
  `queues/${LONG}.v2?where=size>1&by=header.region`,
  'jobs',
  'find?id=order-7',
  'links',
  `topology?exchange=amq.headers&headers=[["region","text","eu"]]`,
  `topology?focus=${encodeURIComponent(nodeId('queue', `${LONG}.v1`))}`,
  'trace',
  `${QUEUE}?tab=charts`,
  `${QUEUE}?tab=bindings`,
  `${QUEUE}?tab=settings`,
  'queues/log?tab=groups',
  'policies',
  'policies/cap',
  'users',
  'users/guest',
  'vhosts',
  'limits',
  'definitions',
];

async function beBusy(desk: Desk): Promise<void> {
  await desk.api('PUT', 'trace/%2F', { enabled: true });
  await desk.api('PUT', 'policies/%2F/cap', { pattern: '^jobs', definition: { 'max-length': 9 } });
  await desk.api('PUT', 'vhost-limits/%2F/max-queues', { value: 50 });
  await desk.channel.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  for (const name of [`${LONG}.v1`, `${LONG}.v2`, 'x'.repeat(255), 'jobs ']) {
    await desk.channel.assertQueue(name, { messageTtl: 600_000, maxLength: 1, deadLetterExchange: 'amq.fanout' });
    await desk.channel.bindQueue(name, 'amq.headers', '', { 'x-match': 'all', region: 'eu' });
  }
  await desk.channel.consume(`${LONG}.v1`, () => {}, { consumerTag: 'reconciler' });
  await desk.send('amq.headers', '', '{"id":7,"ok":true}', {
    messageId: 'order-7',
    headers: { region: 'eu', trace: 'Error\n  at a.js:1' },
  });
  await desk.send('', `${LONG}.v2`, 'pushes the first out', { messageId: 'order-7' });
  const ends = { 'src-uri': 'amqp://', 'src-queue': LONG, 'src-predeclared': true, 'dest-uri': 'amqp://' };
  await desk.api('PUT', 'parameters/shovel/%2F/waiting', { value: { ...ends, 'dest-queue': 'jobs ' } });
  await desk.broker.broker.alarms.force('low on memory');
  await desk.api('POST', 'jobs/%2F', { action: 'copy', queue: `${LONG}.v2`, to: `${LONG}.v1` });
  await desk.logIn('overview');
  await desk.sees('low on memory');
}

async function visit(desk: Desk, route: string): Promise<void> {
  await desk.open(route);
  await desk.page.locator('main .card').first().waitFor();
  await desk.lists('.loading', []);
}

/** The words, other than in names, that are split over two lines. */
const BROKEN_WORDS = `[...document.querySelectorAll('main :is(td, th, dt, .badge, button, a)')]
  .flatMap((element) => [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE))
  .flatMap((node) => [...node.data.matchAll(/[a-z]{2,20}/gi)].filter((word) => {
    const range = new Range();
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map(String))`;

test('at a phone’s width and at 1024 px, no page is too wide and no word is broken', async ({ desk }) => {
  await beBusy(desk);
  for (const width of [375, 1024]) {
    await desk.page.setViewportSize({ width, height: 800 });
    for (const route of PAGES) {
      await visit(desk, route);
      expect(await desk.page.evaluate('document.documentElement.scrollWidth'), route).toBeLessThanOrEqual(width);
      expect(await desk.page.evaluate(BROKEN_WORDS), route).toEqual([]);
    }
    await visit(desk, 'queues?filter=consumer.v');
    await desk.lists('tbody a', [`${LONG}.v1`, `${LONG}.v2`]);
  }
});

test.for(['light', 'dark'] as const)(
  'an accessibility check finds nothing serious on any page, in %s',
  { timeout: 240_000 },
  async (colorScheme, { desk }) => {
    const faults: string[] = [];
    const check = async (where: string) => {
      const found = await desk.page.evaluate<
        string[]
      >(`axe.run({ resultTypes: ['violations'] }).then(({ violations }) =>
      violations
        .filter(({ impact }) => impact === 'serious' || impact === 'critical')
        .flatMap(({ id, nodes }) => nodes.map(({ target, any }) => [id, target, any[0]?.message].join(' '))))`);
      faults.push(...found.map((fault) => `${where}: ${fault}`));
    };
    await desk.page.emulateMedia({ colorScheme });
    await beBusy(desk);
    await desk.page.evaluate(AXE);
    for (const route of PAGES) {
      await visit(desk, route);
      await check(route);
    }
    const sections = await desk.page.locator('.sidebar nav a').evaluateAll((links) => links.map(({ hash }) => hash));
    const sectionOf = (route: string) => /\w+/.exec(route)?.[0];
    expect(PAGES.map(sectionOf)).toEqual(expect.arrayContaining(sections.map(sectionOf)));
    await visit(desk, 'connections');
    await desk.page.locator('tbody a').first().click();
    await desk.sees('Client properties');
    await check('a connection');
    for (const [route, button] of [
      [QUEUE, 'Replay all'],
      [QUEUE, 'Export all'],
      [QUEUE, 'Import'],
      ['links', 'Add shovel'],
    ] as const) {
      await visit(desk, route);
      await desk.press(button);
      await check(button);
      await desk.press('Cancel');
    }
    await visit(desk, 'queues');
    await desk.submit('Add queue', { Name: 'amq.mine', Arguments: { 'x-max-length': 1 } });
    await desk.sees('Choose another name', 'dialog');
    await check('a dialog');
    await desk.press('Cancel');
    await desk.broker.close();
    await desk.skip();
    await desk.lists('.pulse', ['offline']);
    await check('an outage');
    await desk.press('Log out');
    await check('the log-in');
    expect(faults).toEqual([]);
  },
);
