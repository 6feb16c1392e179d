import { readFile, stat } from 'node:fs/promises';
import { InvalidInput } from './invalid-input.ts';
import { errorCode, errorText } from './startup-error.ts';

/** Reads a file that an operator named. A failure becomes an `InvalidInput`. */
export async function readBytes(path: string): Promise<Buffer> {
  try {
    return await readFile(path);
  } catch (error) {
    throw unreadable(path, error);
  }
}

export function unreadable(path: string, error: unknown): InvalidInput {
  return new InvalidInput(
    errorCode(error) === 'ENOENT' ? `${path} does not exist` : `${path} cannot be read (${errorText(error)})`,
  );
}

export async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}
