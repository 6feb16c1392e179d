// Where a backup or an export goes: a file that gets its name only when it is whole, or standard output.

import { rmSync } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { sep } from 'node:path';
import { PartialFile } from '../server/whole-file.ts';
import { ignoreMissing } from '../storage/engines/leveldb/files.ts';
import { describeWriteError } from './standard-output.ts';

const INTERRUPTIONS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const START_BYTES = 4096;

/** Gets the start of the file that is in the way. Returns why it must be kept, in words that follow its name. */
export type ReplaceGuard = (start: Buffer) => string | undefined;

export interface OutputFile {
  write(chunk: Buffer): Promise<void>;
  /** Call it once all that was written has proved whole. */
  commit(): Promise<void>;
  /** Removes whatever is not committed. */
  close(): Promise<void>;
}

export async function openOutput(file: string, guard: ReplaceGuard): Promise<OutputFile> {
  return file === '-' ? standardOutput() : openFile(file, guard);
}

function standardOutput(): OutputFile {
  if (process.stdout.isTTY) throw new Error('standard output is a terminal. Redirect it, or give a file');
  return {
    write: (chunk) =>
      new Promise((resolve, reject) => {
        process.stdout.write(chunk, (error) => (error ? reject(new Error(describeWriteError(error))) : resolve()));
      }),
    commit: async () => {},
    close: async () => {},
  };
}

async function openFile(file: string, guard: ReplaceGuard): Promise<OutputFile> {
  if (file === '' || file.endsWith('/') || file.endsWith(sep)) throw new Error('give the name of a file to write');
  await checkReplaceable(file, guard);
  const partial = await PartialFile.beside(file);
  // The signal is raised again without a handler, so that a shell or a script sees what ended the command.
  const interrupt = (signal: NodeJS.Signals): void => {
    rmSync(partial.path, { force: true });
    process.kill(process.pid, signal);
  };
  const close = async (): Promise<void> => {
    await partial.close();
    for (const signal of INTERRUPTIONS) process.off(signal, interrupt);
  };
  for (const signal of INTERRUPTIONS) process.once(signal, interrupt);
  await partial.create().catch(async (error) => {
    await close();
    throw error;
  });
  return { write: (chunk) => partial.write(chunk), commit: () => partial.commit(), close };
}

/** Only an empty file or one that the guard accepts may be replaced, so that a mistyped name destroys nothing. */
async function checkReplaceable(file: string, guard: ReplaceGuard): Promise<void> {
  const existing = await stat(file).catch(ignoreMissing);
  if (!existing) return;
  if (existing.isDirectory()) throw new Error(`${file} is a folder. Give the name of a file in it`);
  if (!existing.isFile()) throw new Error(`${file} is not a regular file. Give - to write to standard output`);
  const handle = await open(file, 'r');
  const { buffer, bytesRead } = await handle.read(Buffer.alloc(START_BYTES)).finally(() => handle.close());
  const objection = bytesRead > 0 && guard(buffer.subarray(0, bytesRead));
  if (objection) throw new Error(`${file} ${objection}`);
}
