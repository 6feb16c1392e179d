import { InvalidInput } from '../../runtime/invalid-input.ts';
import { readBytes } from '../../runtime/read-bytes.ts';
import { errorText } from '../../runtime/startup-error.ts';
import { linesOf, textOf } from '../../runtime/text-file.ts';
import type { BackendContext } from './backend.ts';
import type { NamedFile } from './settings.ts';

export type FileContext = Pick<BackendContext, 'logger' | 'toleratesMissingFiles'>;

/** Reads a key or a certificate, however it was saved. Resolves with undefined only for a file that may be missing. */
export async function readKeyFile<Value>(
  { path, content, setting }: NamedFile,
  { logger, toleratesMissingFiles }: FileContext,
  wanted: string,
  parse: (text: string) => Value,
): Promise<Value | undefined> {
  const reading = content === undefined ? readBytes(path) : Promise.resolve(Buffer.from(content));
  const bytes = await reading.catch((error) => {
    const note = `${setting}: ${errorText(error)}`;
    if (!toleratesMissingFiles) throw new InvalidInput(note);
    logger.warn({ note }, 'Logins that need this file are refused');
  });
  try {
    return bytes ? parse(trimmed(textOf(bytes))) : undefined;
  } catch {
    // The parser's own message might quote a secret.
    throw new InvalidInput(`${setting}: ${path} must hold ${wanted}`);
  }
}

const trimmed = (text: string): string =>
  linesOf(text)
    .map((line) => line.trim())
    .filter(Boolean)
    .join('\n');
