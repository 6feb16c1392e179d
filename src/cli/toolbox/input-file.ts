import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { unreadable } from '../../runtime/read-bytes.ts';

/** Opens a file, or standard input for `-`, so that it can be read twice. A pipe is first copied to the disk. */
export async function openForRereading(path: string): Promise<FileHandle> {
  if (path === '-' && process.stdin.isTTY) throw new Error('standard input is a terminal. Redirect it, or give a file');
  try {
    if (path === '-') return await copyOf(process.stdin);
    const file = await open(path);
    return (await file.stat()).isFile() ? file : await copyOf(file.createReadStream());
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** The copy loses its name at once, so nothing is left however the command ends. */
async function copyOf(input: Readable): Promise<FileHandle> {
  const path = join(tmpdir(), `leveret-import-${randomUUID()}`);
  const copy = await open(path, 'wx+', 0o600);
  try {
    await unlink(path);
    await writeFile(copy, input);
    return copy;
  } catch (error) {
    await copy.close();
    throw error;
  }
}
