// Where a backup or an export goes: a file that gets its name only when it is whole, or standard output.
import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { type FileHandle, open, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, sep } from 'node:path';
import { errorCode, errorText } from '../runtime/startup-error.ts';
import { ignoreMissing, syncFolder } from '../storage/engines/leveldb/files.ts';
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
  return file === '-' ? standardOutput() : PartialFile.create(file, guard);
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

class PartialFile implements OutputFile {
  private readonly path: string;
  private handle: FileHandle | undefined;

  private constructor(private readonly target: string) {
    this.path = `${target}.${randomBytes(4).toString('hex')}.partial`;
    for (const signal of INTERRUPTIONS) process.once(signal, this.interrupt);
  }

  static async create(file: string, guard: ReplaceGuard): Promise<PartialFile> {
    if (file === '' || file.endsWith('/') || file.endsWith(sep)) throw new Error('give the name of a file to write');
    await checkReplaceable(file, guard);
    // A link stays a link, and the output goes to the disk that it points at.
    const partial = new PartialFile((await realpath(file).catch(ignoreMissing)) ?? file);
    partial.handle = await open(partial.path, 'wx', 0o600).catch((error) => {
      partial.removeSignalHandlers();
      throw errorCode(error) === 'ENOENT' ? new Error(`there is no folder ${dirname(file)}`) : partial.failed(error);
    });
    return partial;
  }

  async write(chunk: Buffer): Promise<void> {
    await this.handle?.writeFile(chunk).catch((error) => {
      throw this.failed(error);
    });
  }

  async commit(): Promise<void> {
    try {
      await this.handle?.sync();
      await this.handle?.close();
      await rename(this.path, this.target);
      await syncFolder(dirname(this.target));
    } catch (error) {
      throw this.failed(error);
    }
  }

  async close(): Promise<void> {
    await this.handle?.close().catch(() => {});
    await rm(this.path, { force: true });
    this.removeSignalHandlers();
  }

  /** The signal is raised again without a handler, so that a shell or a script sees what ended the command. */
  private readonly interrupt = (signal: NodeJS.Signals): void => {
    rmSync(this.path, { force: true });
    process.kill(process.pid, signal);
  };

  private removeSignalHandlers(): void {
    for (const signal of INTERRUPTIONS) process.off(signal, this.interrupt);
  }

  private failed(error: unknown): Error {
    return new Error(`${this.target} cannot be written (${errorText(error)})`);
  }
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
