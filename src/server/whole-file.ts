// Writes a file so that a failure leaves the one that was there.
import { randomBytes } from 'node:crypto';
import type { Stats } from 'node:fs';
import {
  access,
  constants,
  type FileHandle,
  open,
  readlink,
  realpath,
  rename,
  rm,
  stat,
  writeFile,
} from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { errorCode, errorText } from '../runtime/startup-error.ts';
import { ignoreMissing, syncFolder } from '../storage/engines/leveldb/files.ts';

/** For a file that holds messages or password hashes. */
export const PRIVATE = 0o600;
/** The errors for a file that is a mount of its own, is in a read-only folder, or has an owner that cannot be copied. */
const NOT_REPLACEABLE = ['EBUSY', 'EACCES', 'EROFS', 'EPERM', 'EINVAL', 'ENOTSUP'];
/** Whoever opened such a file for this process would not see one that takes its name. */
const OPEN_DESCRIPTOR = /^\/(dev\/std(out|err)|(dev|proc\/\w+)\/fd\/\d+)$/;
/** A file's name may have 255 bytes, and a character takes up to three. */
const MAX_STEM_CHARS = 75;

export class UnwritableFile extends InvalidInput {
  constructor(
    file: string,
    override readonly cause: unknown,
  ) {
    const isInNoFolder = errorCode(cause) === 'ENOENT';
    super(`${file} cannot be written (${isInNoFolder ? `there is no folder ${dirname(file)}` : errorText(cause)})`);
  }
}

/** A file beside its target, which takes the target's name only when it is whole. */
export class PartialFile {
  readonly path: string;
  private handle: FileHandle | undefined;

  private constructor(private readonly target: string) {
    const stem = target.slice(0, target.length - basename(target).length + MAX_STEM_CHARS);
    this.path = `${stem}.${randomBytes(4).toString('hex')}.partial`;
  }

  /** It creates nothing yet. A link stays a link, and the file that it points at is replaced. */
  static async beside(file: string): Promise<PartialFile> {
    return new PartialFile(await targetOf(file));
  }

  /** With `like`, it gets that file's owner and mode. */
  create(mode = PRIVATE, like?: Stats): Promise<void> {
    return this.attempt(async () => {
      this.handle = await open(this.path, 'wx', mode);
      if (!like) return;
      await this.handle.chown(like.uid, like.gid);
      await this.handle.chmod(like.mode);
    });
  }

  write(chunk: string | Buffer): Promise<void> {
    return this.attempt(async () => this.handle?.writeFile(chunk));
  }

  commit(): Promise<void> {
    return this.attempt(async () => {
      await this.handle?.sync();
      await this.handle?.close();
      await rename(this.path, this.target);
      await syncFolder(dirname(this.target));
    });
  }

  /** Removes whatever is not committed. */
  async close(): Promise<void> {
    if (!this.handle) return;
    await this.handle.close().catch(() => {});
    await rm(this.path, { force: true });
  }

  private async attempt(step: () => Promise<void>): Promise<void> {
    await step().catch((error) => {
      throw new UnwritableFile(this.target, error);
    });
  }
}

/**
 * A file that exists keeps its owner and mode. One that no other can replace, such as a device or a file that is mounted
 * into a container, is written in place.
 */
export async function writeWhole(file: string, content: string | Buffer, mode = PRIVATE): Promise<void> {
  try {
    const existing = await stat(file).catch(ignoreMissing);
    if (!existing) return await replace(file, content, mode);
    await access(file, constants.W_OK);
    if (!existing.isFile() || OPEN_DESCRIPTOR.test(file)) return await writeFile(file, content);
    await replace(file, content, PRIVATE, existing).catch((error) => {
      if (!NOT_REPLACEABLE.includes(String(errorCode(error.cause)))) throw error;
      return writeFile(file, content);
    });
  } catch (error) {
    throw error instanceof UnwritableFile ? error : new UnwritableFile(file, error);
  }
}

async function replace(file: string, content: string | Buffer, mode: number, like?: Stats): Promise<void> {
  const partial = await PartialFile.beside(file);
  try {
    await partial.create(mode, like);
    await partial.write(content);
    await partial.commit();
  } finally {
    await partial.close();
  }
}

/** Follows links, even to a file that does not exist yet. */
async function targetOf(file: string): Promise<string> {
  const existing = await realpath(file).catch(ignoreMissing);
  if (existing) return existing;
  const linked = await readlink(file).catch(ignoreMissing);
  return linked ? targetOf(resolve(await realpath(dirname(file)), linked)) : file;
}
