// How start-up treats LevelDB files that are damaged, and files that are only torn.
import {
  appendFileSync,
  existsSync,
  linkSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { Level } from 'level';
import { expect, onTestFinished, test } from 'vitest';
import { type Database, LevelEngine } from '../../src/storage/engines/level-engine.ts';
import { runLeveret } from '../support/process.ts';
import { durableStage, recordsIn, scratchFolder, stage } from '../support/stage.ts';
import {
  copyOf,
  edit,
  fileOf,
  flipBit,
  healthOf,
  JOBS,
  NAMES_THE_REPAIR,
  rewrite,
  stoppedWithJobs,
} from './damaging.ts';
import { fingerprint } from './sweep/injuries.ts';

const [LOG, TABLE, MANIFEST] = [/\.log$/, /\.ldb$/, /^MANIFEST/];
const middle = (bytes: Buffer) => bytes.length >> 1;
const zeroSector = (path: string) => rewrite(path, (bytes) => bytes.fill(0, 4096, 4608));
const halve = (path: string) => rewrite(path, (bytes) => bytes.subarray(0, middle(bytes)));

/** The first block of a table ends with its offsets, of which the first is 0, their count, and then its type. */
const firstBlockType = (table: Buffer) => table.indexOf(Buffer.from('000000000100000000', 'hex'), 4096) + 8;

/** Starts the broker in its own process, because LevelDB aborts on some damage. */
async function refusalOf(dataDir: string) {
  const { child, output, ended } = runLeveret(['start', '--data-dir', dataDir, '--port', '0', '--http-port', '0']);
  output.on('line', (line) => line.includes('Leveret is ready') && child.kill());
  return ended;
}

test.each<[string, RegExp, (path: string) => void]>([
  ['CURRENT is removed', /^CURRENT/, rmSync],
  ['the manifest is removed', MANIFEST, rmSync],
  ['a bit of the manifest is flipped', MANIFEST, (path) => flipBit(path, () => 10)],
  ['the log is removed', LOG, rmSync],
  ['a bit in the middle of the log is flipped', LOG, (path) => flipBit(path, middle)],
  ["a bit in the log's last batch is flipped", LOG, (path) => flipBit(path, (bytes) => bytes.length - 1)],
  ['a sector of the log is zeroed', LOG, zeroSector],
  ['the log has lost its second half', LOG, halve],
  ['a table is removed', TABLE, rmSync],
  ['a table has lost its second half', TABLE, halve],
  ["a bit of a table's first key length is flipped", TABLE, (path) => flipBit(path, () => 1)],
  ["a bit of a block's type is flipped", TABLE, (path) => flipBit(path, firstBlockType)],
  ['a sector of a table is zeroed', TABLE, zeroSector],
])('when %s, a start names the file and the repair, and touches nothing', async (_, pattern, injure) => {
  const { dataDir } = await stoppedWithJobs();
  const path = fileOf(dataDir, pattern);
  injure(path);
  const before = fingerprint(dataDir);

  const { code, stderr } = await refusalOf(dataDir);

  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(NAMES_THE_REPAIR) });
  expect(stderr).toContain(basename(path));
  expect(fingerprint(dataDir)).toEqual(before);
});

test.each([middle, (bytes: Buffer) => bytes.length - 1])(
  'a flipped bit in the log of an earlier release is found',
  async (at) => {
    const dataDir = copyOf(new URL('../fixtures/format-1', import.meta.url));
    flipBit(fileOf(dataDir, LOG), at);

    await expect(stage({ dataDir })).rejects.toThrow(NAMES_THE_REPAIR);
  },
);

test.each(['with', 'without'])(
  'a last batch that a crash has torn is dropped, %s the marker of syncs',
  async (marker) => {
    const broker = await durableStage();
    const client = await broker.client();
    await client.assertQueue('jobs');
    await client.send('jobs', 'one');
    const beforeCrash = copyOf(broker.dataDir);
    if (marker === 'without') rmSync(join(beforeCrash, 'leveldb', 'SYNCED'), { force: true });
    const whole = statSync(fileOf(beforeCrash, LOG)).size;
    await client.send('jobs', 'torn'.repeat(20_000));
    const log = readFileSync(fileOf(broker.dataDir, LOG));

    for (const torn of [
      ...[whole + 1, whole + 7, 32_768, whole + 40_000, log.length - 1].map((size) => log.subarray(0, size)),
      Buffer.from(log).fill(0, whole),
      Buffer.from(log).fill(0, whole, 4096),
      Buffer.from(log).fill(0, 36_864, 40_960),
    ]) {
      const dataDir = copyOf(beforeCrash);
      writeFileSync(fileOf(dataDir, LOG), torn);
      const recovered = await stage({ dataDir });
      await (await recovered.client()).send('jobs', 'two');
      await recovered.restart();
      expect(await (await recovered.client()).drainTexts('jobs')).toEqual(['one', 'two']);
    }
  },
);

test.each([
  ['cut short', '1234567840000102'],
  ['half zeros', '12345678040001020000000000'],
])('a last edit of the manifest that is %s is dropped', async (_, hex) => {
  const broker = await stoppedWithJobs();

  await broker.restart(async () => appendFileSync(fileOf(broker.dataDir, MANIFEST), Buffer.from(hex, 'hex')));

  expect(await (await broker.client()).drainTexts('jobs')).toEqual(JOBS);
});

test('a crash while the database was being created leaves a folder that starts', async () => {
  const dataDir = scratchFolder();
  mkdirSync(join(dataDir, 'leveldb'));
  for (const name of ['LOCK', 'LOG', 'MANIFEST-000001']) writeFileSync(join(dataDir, 'leveldb', name), '');

  expect(await (await (await stage({ dataDir })).client()).assertQueue('jobs')).toMatchObject({ messageCount: 0 });
});

const lazily = (dataDir: string) => LevelEngine.open(dataDir, { tableBytesBeforeOpening: 0 });

/** Adds `count` tables' worth of records that no broker reads, in one level below the rest. */
function pad(dataDir: string, count: number) {
  return edit(dataDir, async (engine) => {
    const range = { gte: Buffer.of(0xf0), lt: Buffer.of(0xf1) };
    for (let pass = 0; pass < 2; pass++) {
      const value = Buffer.alloc(2 ** 20, 'padding');
      await engine.write(
        Array.from({ length: 2 * count }, (_, id) => ({ type: 'put', key: Buffer.of(0xf0, id), value })),
      );
      await engine.compact(range);
    }
  });
}

test('tables that are verified after the opening give the same pages', async () => {
  const { dataDir } = await stoppedWithJobs();
  await pad(dataDir, 6);
  const pagesOf = async (engine: LevelEngine) => {
    const range = { gte: Buffer.of(2), lt: Buffer.of(0xff) };
    const limits = [
      { records: 1000, bytes: 5 * 2 ** 20 },
      { records: 50, bytes: 2 ** 30 },
    ];
    const pages = await Promise.all([...limits.map((limit) => engine.read(range, limit)), recordsIn(engine)]);
    await engine.close();
    return pages.map((page) => page.map(([key]) => key.toString('hex')));
  };

  expect(await pagesOf(await lazily(dataDir))).toEqual(await pagesOf(await LevelEngine.open(dataDir)));
  expect(existsSync(join(dataDir, 'leveldb', 'unverified'))).toBe(false);
});

test('damage that is found after the opening stops the engine, and every later start', async () => {
  const { dataDir } = await stoppedWithJobs();
  await pad(dataDir, 3);
  flipBit(fileOf(dataDir, TABLE), middle);

  const engine = await lazily(dataDir);
  onTestFinished(() => engine.close());

  expect((await engine.damaged).message).toMatch(NAMES_THE_REPAIR);
  await expect(engine.write([{ type: 'del', key: Buffer.of(0xf0) }])).rejects.toThrow(NAMES_THE_REPAIR);
  await engine.close();
  await expect(lazily(dataDir)).rejects.toThrow(NAMES_THE_REPAIR);
});

test('a compaction cannot hide damage to a table that was not yet verified', async () => {
  const { dataDir } = await stoppedWithJobs();
  const table = fileOf(dataDir, TABLE);
  flipBit(table, (bytes) => bytes.indexOf('job 7 '));
  mkdirSync(join(dataDir, 'leveldb', 'unverified'));
  linkSync(table, join(dataDir, 'leveldb', 'unverified', basename(table)));

  const db = new Level<Buffer, Buffer>(join(dataDir, 'leveldb'), { keyEncoding: 'buffer' }) as Database;
  await db.open();
  await db.compactRange(Buffer.of(0), Buffer.of(0xff));
  await db.close();

  expect(existsSync(table)).toBe(false);
  await expect(stage({ dataDir })).rejects.toThrow(`${basename(table)} fails its checksum`);
});

test('a block that goes bad under a running broker closes its clients, and fails the health check', async () => {
  const broker = await stoppedWithJobs();
  const table = fileOf(broker.dataDir, TABLE);
  await broker.restart();
  const bytes = readFileSync(table);
  const type = bytes.indexOf(Buffer.from('000000000100000000', 'hex'), bytes.indexOf('job 9 ')) + 8;
  const file = await open(table, 'r+');
  await file.write(Buffer.of(4), 0, 1, type).finally(() => file.close());

  await expect((await broker.client()).drain('jobs')).rejects.toThrow();

  expect(await healthOf(broker)).toEqual({ status: 503, reason: expect.stringMatching(NAMES_THE_REPAIR) });
  expect(broker.logs.filter(({ msg }) => msg === 'Internal error')).toEqual([]);
});
