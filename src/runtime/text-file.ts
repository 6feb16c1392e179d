import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { InvalidInput } from './invalid-input.ts';
import { readBytes } from './read-bytes.ts';

/** The character that `readLooseText` substitutes for invalid bytes. */
export const UNREADABLE = '\ufffd';

export const linesOf = (text: string): string[] => text.split(/\r\n?|\n/);

/** Decodes UTF-8, or the encoding that a byte order mark names. The mark is dropped. */
function decode(bytes: Uint8Array, options: { fatal: boolean }): string {
  return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', options).decode(bytes);
}

/** Refuses invalid bytes, because replacing them would silently change names and passwords. */
export function textOf(bytes: Uint8Array): string {
  try {
    return decode(bytes, { fatal: true });
  } catch {
    const [before = ''] = decode(bytes, { fatal: false }).split(UNREADABLE, 1);
    throw new InvalidInput(`not UTF-8 at line ${linesOf(before).length}. Save it as UTF-8`);
  }
}

/** Tolerates invalid bytes, which are harmless in comments. The caller must check values for `UNREADABLE`. */
export async function readLooseText(path: string): Promise<string> {
  return decode(await readBytes(path), { fatal: false });
}
