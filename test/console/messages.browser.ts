import { expect } from 'vitest';
import { type Desk, test } from './support/desk.ts';
import { runJob } from './support/toolbox.ts';

async function killAll(desk: Desk, bodies: string[]): Promise<void> {
  await desk.channel.assertQueue('failed');
  await desk.channel.assertQueue('jobs', { deadLetterExchange: '', deadLetterRoutingKey: 'failed' });
  for (const body of bodies) {
    await desk.send('', 'jobs', body);
    desk.channel.reject(await desk.take('jobs'), false);
  }
  await expect.poll(() => desk.depthOf('failed')).toBe(bodies.length);
}

test('what is published reaches a client as it was typed', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await desk.channel.bindQueue('jobs', 'amq.topic', 'job.*');
  await desk.logIn('publish');
  await desk.fill({ Exchange: 'amq.topic', 'Routing key': 'jobs.resize' });
  await desk.sees(/Reaches no queue.*Nearest misses.*job\.\*/s);
  await desk.press('Publish');
  await desk.sees('no queue took it', '[role=status]');

  await desk.fill({
    'Routing key': 'job.resize',
    Body: 'größe',
    Headers: { attempt: 2, size: '2' },
    Properties: { message_id: '7' },
  });
  await desk.sees('Reaches 1 queue');
  await desk.press('Publish');
  await desk.lists('[role=status]', ['Published.']);
  const { content, properties } = await desk.take('jobs');
  expect(content.toString()).toBe('größe');
  expect(properties).toMatchObject({ headers: { attempt: 2, size: '2' }, messageId: '7', deliveryMode: 2 });
});

test('bodies show as JSON, text and hex, by a link that can be shared, and stay untouched', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await desk.send('', 'jobs', '{"id":9007199254740993,"tags":[],"note":"a, \\"b\\": {"}');
  await desk.send('', 'jobs', Buffer.from([0, 255, 65]));
  await desk.send('', 'jobs', 'x'.repeat(100_000));
  await desk.logIn('queues/jobs');
  await desk.lists('pre', ['{\n  "id": 9007199254740993,\n  "tags": [],\n  "note": "a, \\"b\\": {"\n}']);
  await desk.follow('Hex');
  await desk.sees('0000  7b 22 69 64', 'pre');

  await desk.page.getByRole('option', { name: 'binary' }).click();
  await desk.page.reload();
  await desk.sees(/^0000 {2}00 ff 41 +\.\.A$/, 'pre');
  await desk.page.getByRole('option', { name: 'xxx' }).click();
  await desk.follow('Text');
  await desk.lists('pre', ['x'.repeat(100_000)]);

  expect((await desk.take('jobs')).fields).toMatchObject({ redelivered: false, messageCount: 2 });
});

test('dead letters show their history, and are replayed one or all', async ({ desk }) => {
  await killAll(desk, ['first', 'second', 'third']);
  await desk.logIn('queues/failed');
  await desk.page.getByRole('option', { name: 'second' }).click();
  await desk.sees(/Rejected by a consumer of\s+jobs/, '[aria-label="Death history"]');
  await runJob(desk, 'Replay', {}, 'replay 1 message to jobs');
  expect((await desk.take('jobs')).content.toString()).toBe('second');

  await runJob(desk, 'Replay all', {}, 'replay 2 messages to jobs');
  await desk.sees('Replayed 2 messages', '[role=status]');
  expect([await desk.depthOf('jobs'), await desk.depthOf('failed')]).toEqual([2, 0]);
});

test('a delayed exchange shows what it holds', async ({ desk }) => {
  await desk.channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  await desk.send('later', 'remind', 'in an hour', { headers: { 'x-delay': 3_600_000 } });
  await desk.logIn('exchanges/later');
  await desk.sees(/in an hour.*Due/s, '[aria-label="Selected message"]');
});

test('the trace is started, and tells each message’s life', async ({ desk }) => {
  await desk.logIn('trace');
  await desk.press('Start tracing');
  await desk.sees('Stop tracing');
  await desk.send('amq.direct', 'nowhere', 'astray');
  await killAll(desk, ['doomed']);
  await desk.send('', 'jobs', 'healthy');
  await desk.lists('[role=option] .badge', ['routed', 'dead-lettered', 'unroutable']);

  await desk.follow('Troubled');
  await desk.lists('.timeline .badge', ['published', 'routed', 'delivered', 'rejected', 'dead-lettered', 'routed']);
  await desk.page.getByRole('searchbox').fill('astray');
  await desk.lists('.timeline .badge', ['published', 'unroutable']);
  await desk.follow('Explain its route');
  await desk.sees('Reaches no queue');
});
