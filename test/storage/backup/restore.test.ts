// What a restore refuses, and what it leaves when it is interrupted.
import { chownSync, createReadStream, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { restore } from '../../../src/cli/restore.ts';
import { LevelEngine } from '../../../src/storage/engines/level-engine.ts';
import { MemoryEngine } from '../../../src/storage/engines/memory-engine.ts';
import { FORMAT_KEY } from '../../../src/storage/format/keys.ts';
import { sealRecord } from '../../../src/storage/format/record.ts';
import { BlockKind, BlockWriter, InvalidBackup, SIGNATURE } from '../../../src/storage/maintenance/backup/blocks.ts';
import { readBackup } from '../../../src/storage/maintenance/backup/reader.ts';
import { restoreBackup } from '../../../src/storage/maintenance/backup/restore.ts';
import { repairStore } from '../../../src/storage/repair/repair.ts';
import { fileWith, folderWith } from '../../support/operated.ts';
import { durableStage, scratchFolder, stage } from '../../support/stage.ts';
import { WatchedEngine } from '../../support/watched-engine.ts';
import { backupOf, JOBS, restored, withJobs } from './backing-up.ts';

const SMALL = readFileSync(new URL('../../fixtures/format-1.backup', import.meta.url));

const verify = (...chunks: Buffer[]) => readBackup(Readable.from(chunks), () => {});
const jobsBackup = async () => backupOf(await withJobs(await stage({ httpPort: 0 })));
const changedAt = (bytes: Buffer, at: number, value: number) => Buffer.from(bytes).fill(value, at, at + 1);

/** The preamble, and then each block. */
function partsOf(file: Buffer): Buffer[] {
  const parts = [file.subarray(0, 16)];
  for (let at = 16; at < file.length; at += parts.at(-1).length)
    parts.push(file.subarray(at, at + 13 + file.readUInt32BE(at + 1)));
  return parts;
}

test('a backup reads the same byte by byte', async () => {
  expect(await verify(...[...SMALL].map((byte) => Buffer.of(byte)))).toEqual(await verify(SMALL));
});

test('a file that is cut at any byte, or changed at any byte, is refused', async () => {
  for (const [at, byte] of SMALL.entries()) {
    await expect(verify(SMALL.subarray(0, at))).rejects.toThrow(
      at === 0 ? 'it is empty' : `cut short after ${at} bytes`,
    );
    await expect(verify(changedAt(SMALL, at, byte ^ (1 << (at % 8))))).rejects.toThrow(InvalidBackup);
  }
});

test('a block that is missing, repeated or out of place is noticed', async () => {
  const [preamble, description, first, second, ...rest] = partsOf(readFileSync(await jobsBackup()));

  await verify(preamble, description, first, second, ...rest);
  for (const middle of [[first], [first, first, second], [second, first]])
    await expect(verify(preamble, description, ...middle, ...rest)).rejects.toThrow('fails its checksum');
});

const long = (number: number) => Buffer.from(number.toString(16).padStart(8, '0'), 'hex');
const framed = (...fields: Buffer[]) => fields.flatMap((field) => [long(field.length), field]);
const record = (key: Buffer, number = 2) =>
  framed(
    key,
    sealRecord(key, (writer) => writer.long(number)),
  );

/** A file with good checksums around any contents. */
function fileOf(records: Buffer[], count: number, description = '{"takenAt":"","node":"","leveret":""}'): Buffer {
  const writer = new BlockWriter();
  return Buffer.concat([
    writer.preamble,
    writer.block(BlockKind.description, [Buffer.from(description)]),
    writer.block(BlockKind.records, records),
    writer.block(BlockKind.end, [long(0), long(count)]),
  ]);
}

test.each<[string, Buffer | string, string]>([
  ['is cut', SMALL.subarray(0, -1), 'it is cut short'],
  ['is damaged', changedAt(SMALL, 300, SMALL[300] ^ 1), 'fails its checksum'],
  ['goes on after its end', Buffer.concat([SMALL, SMALL]), 'other data after its end'],
  [
    'is of a later format',
    changedAt(SMALL, SIGNATURE.length + 3, 2),
    'backup format 2, and this Leveret reads up to 1',
  ],
  ['holds a later store', fileOf(record(FORMAT_KEY, 99), 1), 'storage format 99'],
  ['is compressed', gzipSync(SMALL), 'Unpack it first'],
  ['went through PowerShell 5', Buffer.from(`\ufeff${SMALL.toString('latin1')}`, 'utf16le'), 'took it for text'],
  ['lost its carriage returns', Buffer.from(SMALL.toString('latin1').replaceAll('\r\n', '\n'), 'latin1'), 'for text'],
  ['holds definitions', '\ufeff{"rabbit_version":"4.2.0"}', 'import_definitions'],
  ['is something else', 'listeners.tcp.default = 5672', 'not a file that `leveret backup` wrote'],
  ['has no description', fileOf(record(FORMAT_KEY), 1, 'null'), 'does not describe a backup'],
  ['has no record', fileOf([], 0), 'holds no store'],
  ['has no format record', fileOf(record(Buffer.of(1)), 1), 'out of order'],
  ['has a record twice', fileOf([...record(FORMAT_KEY), ...record(FORMAT_KEY)], 2), 'out of order'],
  ['has a damaged record', fileOf(framed(FORMAT_KEY, Buffer.alloc(8)), 1), 'a record that fails its checksum'],
  ['has half a record', fileOf(framed(FORMAT_KEY), 1), 'ends within a record'],
  ['has fewer records than it counts', fileOf(record(FORMAT_KEY), 2), 'counts 2 records, but there are 1'],
])('a file that %s is refused before any folder is made', async (_, bytes, cause) => {
  const dataDir = join(scratchFolder(), 'new');

  await expect(restored(fileWith('file', bytes), dataDir)).rejects.toThrow(cause);

  expect(existsSync(dataDir)).toBe(false);
});

test('flags and paths that cannot work are refused by name', async () => {
  const [file, dataDir] = [fileWith('file', SMALL), scratchFolder()];

  await expect(restore(file, {})).rejects.toThrow('--data-dir DIR or --store URL');
  await expect(restore(file, { dataDir: 'postgres://127.0.0.1/x' })).rejects.toThrow('Give a database with --store');
  await expect(restore(file, { store: dataDir })).rejects.toThrow('must be a URL');
  await expect(restore(file, { dataDir: file })).rejects.toThrow('cannot be used');
  await expect(restore(dataDir, { dataDir })).rejects.toThrow('it is a folder');
  await expect(restore('-', { dataDir })).rejects.toThrow('must be a regular file');
  await expect(restore(`${file}s`, { dataDir })).rejects.toThrow('no such file');
});

test('a folder with a store, running or stopped, is refused, and none of its files changes', async () => {
  const broker = await durableStage();
  const folder = join(broker.dataDir, 'leveldb');
  const files = () => readdirSync(folder).map((name) => [name, statSync(join(folder, name)).mtimeMs]);
  const overwrite = () => restored(fileWith('file', SMALL), broker.dataDir);
  await expect(overwrite()).rejects.toThrow('a restore never overwrites');
  await broker.close();
  const before = files();

  await expect(overwrite()).rejects.toThrow('a restore never overwrites');

  expect(files()).toEqual(before);
});

test('an engine that holds any record is refused', async () => {
  const engine = new MemoryEngine();
  await engine.write([{ type: 'put', key: Buffer.from('key'), value: Buffer.from('value') }]);

  await expect(restoreBackup(Readable.from([SMALL]), engine, () => {})).rejects.toThrow('never overwrites');
});

test("a volume's other files stay, and the store belongs to the volume's owner", async () => {
  const dataDir = join(folderWith({ 'volume/notes.txt': 'mine' }), 'volume');
  mkdirSync(join(dataDir, 'lost+found'));
  if (process.getuid?.() === 0) chownSync(dataDir, 999, 999);

  await restored(fileWith('file', SMALL), dataDir);

  expect(readFileSync(join(dataDir, 'notes.txt'), 'utf8')).toBe('mine');
  expect(statSync(join(dataDir, 'leveldb', 'CURRENT')).uid).toBe(statSync(dataDir).uid);
});

test('a restore that stops after any of its writes is neither served nor repaired', async () => {
  const file = await jobsBackup();
  for (let writes = 1; ; writes++) {
    const dataDir = scratchFolder();
    const engine = new WatchedEngine(await LevelEngine.open(dataDir));
    const write = engine.write.bind(engine);
    engine.write = (changes) =>
      engine.batches.length < writes ? write(changes) : Promise.reject(new Error('disk full'));
    const failure = await restoreBackup(createReadStream(file), engine, () => {}).catch((error) => error);
    await engine.close();

    if (!failure) {
      expect(writes).toBeGreaterThan(4);
      expect(await (await (await stage({ dataDir })).client()).depth('jobs')).toBe(JOBS.length);
      return;
    }
    await expect(stage({ dataDir })).rejects.toThrow('a restore that did not finish');
    await expect(repairStore(dataDir, () => {})).rejects.toThrow('a restore that did not finish');
  }
});

test('a file that is cut between its verification and its second reading gives no store', async () => {
  const dataDir = scratchFolder();
  const engine = await LevelEngine.open(dataDir);

  await expect(restoreBackup(Readable.from([SMALL.subarray(0, -1)]), engine, () => {})).rejects.toThrow('cut short');

  await engine.close();
  await expect(stage({ dataDir })).rejects.toThrow('a restore that did not finish');
});
