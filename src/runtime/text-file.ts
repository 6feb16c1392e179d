import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { readBytes } from './read-bytes.ts';

/** UTF-8, or whatever a byte order mark says, as browsers do it. */
export function textOf(bytes: Uint8Array): string {
  return legacyHookDecode(bytes, 'utf-8');
}

export async function readText(path: string): Promise<string> {
  return textOf(await readBytes(path));
}
