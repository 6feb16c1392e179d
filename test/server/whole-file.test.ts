import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  lstatSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { open, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { PartialFile, UnwritableFile, writeWhole } from '../../src/server/whole-file.ts';

function oldFile() {
  const folder = mkdtempSync(join(tmpdir(), 'leveret-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, 'old');
  writeFileSync(file, 'old');
  return { folder, file };
}

function failOnce(step: 'write' | 'commit', code: string) {
  const error = new UnwritableFile('old', Object.assign(new Error(code), { code }));
  const spy = vi.spyOn(PartialFile.prototype, step).mockRejectedValueOnce(error);
  onTestFinished(() => spy.mockRestore());
}

test('a write that fails leaves the old file, and nothing beside it', async () => {
  const { folder, file } = oldFile();
  failOnce('write', 'ENOSPC');
  await expect(writeWhole(file, 'new')).rejects.toThrow('cannot be written (ENOSPC)');
  expect([readdirSync(folder), readFileSync(file, 'utf8')]).toEqual([['old'], 'old']);
});

test('a new file is private, and one that is replaced keeps its mode and the link to it', async () => {
  const { folder, file } = oldFile();
  chmodSync(file, 0o664);
  symlinkSync(file, join(folder, 'link'));
  for (const name of ['link', 'new']) await writeWhole(join(folder, name), 'new');
  expect([file, join(folder, 'new')].map((path) => statSync(path).mode & 0o777)).toEqual([0o664, 0o600]);
  expect([lstatSync(join(folder, 'link')).isSymbolicLink(), readFileSync(file, 'utf8')]).toEqual([true, 'new']);
});

test('a pipe, and a file that is a mount of its own, are written in place', async () => {
  const { folder, file } = oldFile();
  const pipe = join(folder, 'pipe');
  execFileSync('mkfifo', [pipe]);
  failOnce('commit', 'EBUSY');
  const [piped] = await Promise.all([readFile(pipe, 'utf8'), writeWhole(pipe, 'piped'), writeWhole(file, 'new')]);
  expect([piped, readFileSync(file, 'utf8'), readdirSync(folder)]).toEqual(['piped', 'new', ['old', 'pipe']]);
});

test('a link to a file that does not exist yet stays a link', async () => {
  const { folder } = oldFile();
  symlinkSync('later', join(folder, 'link'));
  await writeWhole(join(folder, 'link'), 'new');
  expect(readFileSync(join(folder, 'later'), 'utf8')).toBe('new');
});

test('a name of the greatest length can be written', async () => {
  const file = join(oldFile().folder, '語'.repeat(85));
  await writeWhole(file, 'new');
  expect(readFileSync(file, 'utf8')).toBe('new');
});

test('a file that is named by its descriptor is written for whoever holds that', async () => {
  const handle = await open(oldFile().file, 'r+');
  onTestFinished(() => handle.close());
  await writeWhole(`/dev/fd/${handle.fd}`, 'new');
  expect(await handle.readFile('utf8')).toBe('new');
});
