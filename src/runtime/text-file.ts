import { getBOMEncoding, legacyHookDecode, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { InvalidInput } from './invalid-input.ts';
import { readBytes } from './read-bytes.ts';

/** What `readLooseText` puts in the place of bytes that are not text. */
export const UNREADABLE = '\ufffd';

export const linesOf = (text: string): string[] => text.split(/\r\n?|\n/);

/** UTF-8, or what a byte order mark says. Anything else is refused: it would change names and passwords unseen. */
export function textOf(bytes: Uint8Array): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    const [before = ''] = legacyHookDecode(bytes).split(UNREADABLE, 1);
    throw new InvalidInput(`not UTF-8 at line ${linesOf(before).length}. Save it as UTF-8`);
  }
}

/** For a file with comments, whose encoding need not matter. */
export async function readLooseText(path: string): Promise<string> {
  return legacyHookDecode(await readBytes(path));
}
