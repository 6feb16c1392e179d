// Backups that meet other features: `stop_app`, `reset`, deletions that are not swept yet, and messages that wait.
import { expect, test } from 'vitest';
import { ctlStage, must } from '../../cli/ctl/support.ts';
import { durableStage, numbered, PERSISTENT, scratchFolder, stage, textOf } from '../../support/stage.ts';
import { backupOf, inTheMiddle, JOBS, restored, withJobs } from './backing-up.ts';

const depthIn = async (file: string) => (await (await stage({ dataDir: await restored(file) })).client()).depth('jobs');

test('a backup outlasts stop_app and start_app, and none begins between them', async () => {
  const broker = await withJobs(await ctlStage({ dataDir: scratchFolder() }));
  inTheMiddle(broker.store, () => must('stop_app', 'start_app', 'stop_app'));

  expect(await depthIn(await backupOf(broker))).toBe(JOBS.length);

  await expect(backupOf(broker)).rejects.toThrow('start_app');
});

test('a reset is not held up by a backup, and ends it with its user', async () => {
  const broker = await withJobs(await ctlStage({ dataDir: scratchFolder() }));
  inTheMiddle(broker.store, () => must('stop_app', 'reset', 'start_app'));

  await expect(backupOf(broker)).rejects.toThrow('its user was changed or deleted');

  await expect(depthIn(await backupOf(broker))).rejects.toThrow('404');
});

test('what was purged or deleted stays gone, though the backup has its records', async () => {
  const broker = await withJobs(await ctlStage({ dataDir: scratchFolder() }));
  const filler = await broker.client();
  await filler.assertQueue('gone');
  await filler.send('gone', JOBS);
  await broker.restart();
  const client = await broker.client();
  // The sweeps read before they delete, and a snapshot's reads do not pass this valve.
  broker.engine.reads.shut();
  await client.purgeQueue('jobs');
  await client.deleteQueue('gone');
  await client.assertQueue('gone');
  await client.send('jobs', numbered(2));

  const again = await (await stage({ dataDir: await restored(await backupOf(broker)) })).client();

  expect([await again.drainTexts('jobs'), await again.drainTexts('gone')]).toEqual([numbered(2), []]);
});

test('a large body, a delayed message and a returned one come back as they were', async () => {
  const broker = await durableStage({ httpPort: 0 });
  const client = await broker.client();
  const large = numbered(500_000).join();
  await client.assertQueue('jobs', { arguments: { 'x-queue-type': 'quorum' } });
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await client.bindQueue('jobs', 'later', '');
  await client.send('jobs', ['returned', large]);
  client.reject(await client.take('jobs'));
  client.publish('later', '', Buffer.from('delayed'), { ...PERSISTENT, headers: { 'x-delay': 5000 } });
  await client.waitForConfirms();

  const again = await stage({ dataDir: await restored(await backupOf(broker)) });

  const reader = await again.client();
  const [returned, ...rest] = await reader.drain('jobs');
  expect([textOf(returned), returned.properties.headers?.['x-delivery-count']]).toEqual(['returned', 1]);
  expect(rest.map((message) => textOf(message) === large)).toEqual([true]);
  await again.advance(5000);
  await expect.poll(() => reader.drainTexts('jobs')).toEqual(['delayed']);
});
