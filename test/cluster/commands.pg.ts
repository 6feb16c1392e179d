import { cpSync } from 'node:fs';
import { expect, test } from 'vitest';
import { LevelEngine } from '../../src/storage/engines/level-engine.ts';
import { runLeveret, startLeveret } from '../support/process.ts';
import { clientFor, recordsIn, scratchFolder, stage } from '../support/stage.ts';
import { emptyStore, sql, startNode } from './support/nodes.ts';

const store = (...args: string[]) => runLeveret(['store', ...args]).ended;
const withPassword = (url: string) => url.replace('leveret@', 'leveret:hush-hush@');

function formatOne(): string {
  const folder = scratchFolder();
  cpSync(new URL('../fixtures/format-1', import.meta.url), folder, { recursive: true });
  return folder;
}

async function recordsOf(folder: string) {
  const engine = await LevelEngine.open(folder);
  return recordsIn(engine).finally(() => engine.close());
}

test('a store goes to PostgreSQL and back, record for record, and serves in both', async () => {
  const [folder, url, back, later] = [formatOne(), await emptyStore(), scratchFolder(), scratchFolder()];

  expect(await store('copy', folder, url)).toMatchObject({
    code: 0,
    lines: [expect.stringMatching(/^Copied \d+ records/)],
    stderr: expect.stringContaining('Copying: '),
  });
  expect(await store('check', url)).toMatchObject({ code: 0, lines: [expect.stringContaining('Problems: none')] });
  await store('copy', url, back);
  expect(await recordsOf(back)).toEqual(await recordsOf(folder));

  const node = await startNode(url, 'a');
  const client = await node.client();
  expect(await client.drainTexts('purged')).toEqual(['after the purge']);
  await client.send('purged', 'from the cluster');
  expect(await store('copy', url, later)).toMatchObject({ code: 1, stderr: expect.stringContaining('is in use') });
  await node.close();
  await store('copy', url, later);
  expect(await (await (await stage({ dataDir: later })).client()).drainTexts('purged')).toEqual(['from the cluster']);
});

test('a copy overwrites nothing, and needs something to copy', async () => {
  expect(await store('copy', formatOne(), formatOne())).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('holds data already'),
  });
  expect(await store('copy', await emptyStore(), scratchFolder())).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('There is no store in'),
  });
});

test('the check refuses a database that holds no store, and creates no table in it', async () => {
  const url = await emptyStore();

  expect(await store('check', url)).toMatchObject({ code: 1, stderr: expect.stringContaining('There is no store in') });
  expect(await sql(url, 'SELECT tablename FROM pg_tables WHERE schemaname = current_schema()')).toEqual([]);
});

test('--store is all that a node needs, and its password is never printed', async () => {
  const url = withPassword(await emptyStore());
  const node = await startLeveret(['start', '--store', url]);
  await (await clientFor(node.url)).assertQueue('jobs');
  node.child.kill('SIGTERM');

  const endings = await Promise.all([
    node.ended,
    runLeveret(['config', '--store', url]).ended,
    runLeveret(['start', '--store', url.replace('/postgres?', '/missing?')]).ended,
  ]);

  expect(endings).toMatchObject([
    { code: 0 },
    { code: 0 },
    { code: 1, stderr: expect.stringContaining('"missing" does not exist') },
  ]);
  expect(JSON.stringify(endings)).not.toContain('hush-hush');
});
