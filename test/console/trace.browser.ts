import { expect } from 'vitest';
import { type Desk, test } from './support/desk.ts';
import { refresh } from './support/refresh.ts';

async function startTracing(desk: Desk): Promise<void> {
  await desk.channel.assertQueue('jobs');
  await desk.logIn('trace');
  await desk.press('Start tracing');
  await desk.sees('Stop tracing');
}

/** Each message makes two events. */
async function sendHealthy({ channel }: Desk, count: number): Promise<void> {
  for (let index = 0; index < count; index++) channel.sendToQueue('jobs', Buffer.from(`healthy ${index}`));
  await channel.waitForConfirms();
}

test('each hop of a message is explained with its own exchange, key and headers', async ({ desk }) => {
  const { channel } = desk;
  const id = { '!': 'int64', value: 1234567890123456789n };
  await channel.assertQueue('reports', { deadLetterExchange: 'amq.match', deadLetterRoutingKey: 'failed' });
  await channel.assertQueue('rejects');
  const headers = { id, version: '2', 'a=b ': 'two\nlines' };
  await channel.bindQueue('reports', 'amq.headers', '', headers);
  await channel.bindQueue('rejects', 'amq.match', '', { 'x-match': 'all-with-x', 'x-first-death-reason': 'rejected' });
  await startTracing(desk);
  await desk.send('amq.headers', 'report', 'body', { headers });
  channel.reject(await desk.take('reports'), false);
  await expect.poll(() => desk.depthOf('rejects')).toBe(1);
  await refresh(desk);

  await desk.follow('Explain its route');
  await desk.lists('.node.lit .name', ['amq.headers', 'reports']);
  await desk.page.goBack();
  await desk.follow('Explain the dead letter’s route');
  await desk.lists('.node.lit .name', ['amq.match', 'rejects']);
  expect(await desk.page.getByLabel('Routing key').inputValue()).toBe('failed');
});

test('a hop whose headers were too large to keep says that its explanation may differ', async ({ desk }) => {
  await startTracing(desk);
  await desk.send('', 'jobs', 'body', { headers: { stack: 'x'.repeat(5000) } });
  await refresh(desk);
  await desk.sees('The trace left out its largest headers', '.timeline');
});

test('events stay when tracing stops, until they are cleared', async ({ desk }) => {
  await startTracing(desk);
  await desk.send('', 'jobs', 'kept');
  await desk.press('Stop tracing');
  await desk.sees('These events are from before it stopped', '.banner');
  await desk.lists('[role=option] .clipped', ['kept']);
  await desk.act('Clear');
  await desk.sees('Nothing traced yet');
});

test('a filter that finds nothing says how much of a body it sees', async ({ desk }) => {
  await startTracing(desk);
  await desk.send('', 'jobs', `early ${'.'.repeat(100)} late`);
  await desk.page.getByRole('searchbox').fill('late');
  await desk.sees('The filter sees only the first 80 bytes of a body', '.empty');
  await desk.page.getByRole('searchbox').fill('EARLY');
  await desk.lists('[role=option] code', ['jobs']);
});

test('passing to an alternate exchange is a step of its own', async ({ desk }) => {
  await desk.channel.assertExchange('orders', 'direct', { alternateExchange: 'amq.fanout' });
  await startTracing(desk);
  await desk.channel.bindQueue('jobs', 'amq.fanout', '');
  await desk.send('orders', 'unknown', 'stray');
  await refresh(desk);
  await desk.lists('.timeline > li > div > .badge', ['published', 'alternate', 'routed']);
  await desk.sees('amq.fanout', '.timeline');
});

test('a troubled message is found thousands of messages later, and stays open when the trace drops it', async ({
  desk,
}) => {
  await startTracing(desk);
  await desk.send('amq.direct', 'nowhere', 'astray');
  await sendHealthy(desk, 2600);
  await refresh(desk);
  await desk.sees('1–100 of 2,601');
  await desk.follow('Troubled');
  await desk.lists('[role=option] .clipped', ['astray']);

  await desk.page.getByRole('option', { name: 'astray' }).click();
  await sendHealthy(desk, 2600);
  await desk.send('amq.direct', 'nowhere', 'second');
  await refresh(desk);
  await desk.lists('[role=option] .clipped', ['second']);
  await desk.sees(/the trace has dropped it.*astray/s, '[aria-label="Selected message"]');
  await desk.sees('Earlier events have been dropped');
});

test('the repeats of a message that is requeued again and again are shown as a count', async ({ desk }) => {
  await startTracing(desk);
  await desk.send('', 'jobs', 'poison');
  for (let round = 0; round < 50; round++) desk.channel.reject(await desk.take('jobs'), true);
  await desk.depthOf('jobs');
  await refresh(desk);
  await desk.lists('[role=option] .badge', ['requeued × 50']);
  const steps = await desk.page.locator('.timeline > li > div > .badge').allTextContents();
  expect(steps.length).toBeLessThan(15);
  expect(steps.at(-1)).toMatch(/^requeued × 4\d$/);
});

test('a paused list keeps still until it is resumed', async ({ desk }) => {
  await startTracing(desk);
  await desk.send('', 'jobs', 'before');
  await refresh(desk);
  await desk.lists('[role=option] .clipped', ['before']);
  await desk.press('Pause');
  await desk.send('', 'jobs', 'after');
  await desk.press('Stop tracing');
  await desk.sees('Tracing is off');
  await desk.lists('[role=option] .clipped', ['before']);
  await desk.press('Resume');
  await desk.lists('[role=option] .clipped', ['after', 'before']);
});

test('a double click does not start the trace again, and a failure to switch it stays in view', async ({ desk }) => {
  await startTracing(desk);
  await desk.press('Stop tracing');
  const start = desk.page.getByRole('button', { name: 'Start tracing' });
  const switches: string[] = [];
  await desk.page.route(/api\/trace\/%2F$/, (route) => {
    switches.push(route.request().method());
    return route.abort();
  });
  await start.dispatchEvent('click', { detail: 2 });
  await start.click();
  await desk.sees(/Start tracing: It is not known whether this was done.*Dismiss/, '.notices');
  expect(switches).toEqual(['PUT']);
});
