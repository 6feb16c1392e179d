// What the LevelDB engine adds to LevelDB: a lock that holds, a flush of the drive, and a careful reopening.
import { once } from 'node:events';
import { existsSync, renameSync, rmSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { Change } from '../../src/storage/engine.ts';
import { LevelEngine } from '../../src/storage/engines/level-engine.ts';
import { durableStage, recordsIn, scratchFolder } from '../support/stage.ts';
import { Valve } from '../support/watched-engine.ts';
import { copyOf, fileOf, flipBit, NAMES_THE_REPAIR, rewrite, storeCommand } from './damaging.ts';

const put = (name: string): Change[] => [{ type: 'put', key: Buffer.from(name), value: Buffer.alloc(100, name) }];

async function opened(...args: Parameters<typeof LevelEngine.open>) {
  const engine = await LevelEngine.open(...args);
  onTestFinished(() => engine.close());
  return engine;
}

test('a worker thread that is refused the folder leaves its lock in place', async () => {
  const { dataDir } = await durableStage();
  const source = `
    const { parentPort, workerData: { tsx, engine, dataDir } } = require('node:worker_threads');
    import(tsx)
      .then(({ tsImport }) => tsImport(engine, engine))
      .then(({ LevelEngine }) => LevelEngine.open(dataDir))
      .then(() => 'opened', (error) => error.code)
      .then((result) => parentPort.postMessage(result));`;
  const engine = new URL('../../src/storage/engines/level-engine.ts', import.meta.url).href;
  const worker = new Worker(source, {
    eval: true,
    workerData: { tsx: import.meta.resolve('tsx/esm/api'), engine, dataDir },
  });
  onTestFinished(async () => void (await worker.terminate()));

  expect(await once(worker, 'message')).toEqual(['LEVERET_DATA_LOCKED']);

  expect(await storeCommand('check', dataDir)).toMatchObject({ code: 1, text: expect.stringContaining('is in use') });
});

test('a program that copies the folder of its running broker still keeps other processes out', async () => {
  const { dataDir } = await durableStage();

  copyOf(dataDir);

  expect(await storeCommand('check', dataDir)).toMatchObject({ code: 1, text: expect.stringContaining('is in use') });
});

test.each<[string, (dataDir: string) => void]>([
  ['the log is deleted', (dataDir) => rmSync(fileOf(dataDir, /\.log$/))],
  ['the folder is deleted', (dataDir) => rmSync(dataDir, { recursive: true })],
  ['the database is moved', (dataDir) => renameSync(join(dataDir, 'leveldb'), join(dataDir, 'moved'))],
  [
    'the database is replaced by a copy',
    (dataDir) => {
      const copy = copyOf(dataDir);
      rmSync(dataDir, { recursive: true });
      renameSync(copy, dataDir);
    },
  ],
])('no write succeeds once %s', async (_, change) => {
  const dataDir = scratchFolder();
  const engine = await opened(dataDir);
  await engine.write(put('a'));

  change(dataDir);

  await expect(engine.write(put('b'))).rejects.toThrow('.log was deleted or replaced while the broker ran');
});

test('writes go on while compactions replace the log', async () => {
  const dataDir = scratchFolder();
  const engine = await opened(dataDir);
  const everything = { gte: Buffer.of(0), lt: Buffer.of(255) };
  const compactions = (async () => {
    for (let round = 0; round < 20; round++) await engine.compact(everything);
  })();

  for (let number = 0; number < 200; number++) await engine.write(put(String(number)));
  await compactions;
  await engine.compact(everything);
  await engine.close();

  expect(await recordsIn(await opened(dataDir))).toHaveLength(200);
});

test.each([
  ['emptied', (log: Buffer) => log.subarray(0, 0)],
  ['zeroed at its start', (log: Buffer) => log.fill(0, 0, 16)],
])('a log that was written during the flush of the one before is missed when it is %s', async (_, change) => {
  const dataDir = scratchFolder();
  const engine = await opened(dataDir);
  const firstLog = fileOf(dataDir, /\.log$/);
  await engine.write([{ type: 'put', key: Buffer.from('large'), value: Buffer.alloc(32 * 2 ** 20) }]);
  await engine.write(put('a'));
  await vi.waitUntil(() => !existsSync(firstLog), 10_000);
  await engine.close();

  rewrite(fileOf(dataDir, /\.log$/), change);

  await expect(opened(dataDir)).rejects.toThrow(NAMES_THE_REPAIR);
});

/** Every `fsync` that goes through Node from here on. */
async function watchSyncs() {
  const handle = await open(new URL(import.meta.url));
  await handle.close();
  const sync = vi.spyOn(Object.getPrototypeOf(handle) as FileHandle, 'sync');
  onTestFinished(() => sync.mockRestore());
  return sync;
}

test('on macOS a write ends only when the drive is flushed, and elsewhere it needs no flush', async () => {
  const [mac, linux] = [
    await opened(scratchFolder(), { platform: 'darwin' }),
    await opened(scratchFolder(), { platform: 'linux' }),
  ];
  const drive = new Valve();
  drive.shut();
  const sync = (await watchSyncs()).mockImplementation(() => drive.pass());
  const onWritten = vi.fn();

  await linux.write(put('a'));
  const written = mac.write(put('a')).then(onWritten);
  await vi.waitUntil(() => sync.mock.calls.length > 0);
  await recordsIn(mac);

  expect([sync.mock.calls.length, onWritten.mock.calls.length]).toEqual([1, 0]);
  drive.open();
  await written;
});

test('the first write to a new log also syncs the name of that log', async () => {
  const engine = await opened(scratchFolder(), { platform: 'linux' });
  await engine.write(put('a'));
  // A compaction starts a new log.
  await engine.compact({ gte: Buffer.from('y'), lt: Buffer.from('z') });
  const sync = await watchSyncs();

  await engine.write(put('b'));
  await engine.write(put('c'));

  expect(sync).toHaveBeenCalledOnce();
});

test('after a failed write, the log is verified before LevelDB reads it again', async () => {
  const dataDir = scratchFolder();
  const engine = await opened(dataDir, { platform: 'darwin' });
  const sync = await watchSyncs();
  const failOnce = async (name: string) => {
    sync.mockRejectedValueOnce(new Error('Input/output error'));
    await expect(engine.write(put(name))).rejects.toThrow('Input/output error');
  };
  await failOnce('a');
  await engine.write(put('a'));
  await engine.write(put('b'));
  await failOnce('c');

  flipBit(fileOf(dataDir, /\.log$/), (bytes) => bytes.indexOf('bbbb'));

  await expect(engine.write(put('c'))).rejects.toThrow(NAMES_THE_REPAIR);
});
