import type { FileHandle } from 'node:fs/promises';
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { InvalidInput } from './invalid-input.ts';
import { readBytes } from './read-bytes.ts';

/** The character that `readLooseText` substitutes for invalid bytes. */
export const UNREADABLE = '\ufffd';

const CHUNK_BYTES = 256 * 1024;

export const linesOf = (text: string): string[] => text.split(/\r\n?|\n/);

/** Decodes UTF-8, or the encoding that a byte order mark names. The mark is dropped. */
const decoderFor = (start: Uint8Array, options: { fatal: boolean }): InstanceType<typeof TextDecoder> =>
  new TextDecoder(getBOMEncoding(start) ?? 'utf-8', options);

const decode = (bytes: Uint8Array, options: { fatal: boolean }): string => decoderFor(bytes, options).decode(bytes);

/** `text` was decoded loosely, and follows `linesBefore` whole lines. */
function invalidBytesIn(text: string, linesBefore = 0): InvalidInput {
  const [before = ''] = text.split(UNREADABLE, 1);
  return new InvalidInput(`not UTF-8 at line ${linesBefore + linesOf(before).length}. Save it as UTF-8`);
}

/** Refuses invalid bytes, because replacing them would silently change names and passwords. */
export function textOf(bytes: Uint8Array): string {
  try {
    return decode(bytes, { fatal: true });
  } catch {
    throw invalidBytesIn(decode(bytes, { fatal: false }));
  }
}

/** Reads a regular file from its start as `textOf` would, with only one chunk and one line in memory. */
export async function* readLines(file: FileHandle, maxLineChars: number): AsyncGenerator<string> {
  const buffer = Buffer.alloc(CHUNK_BYTES);
  let decoder: ReturnType<typeof decoderFor> | undefined;
  let [position, count, unfinished, endsInCr] = [0, 0, '', false];
  for (let isLast = false; !isLast; ) {
    const chunk = buffer.subarray(0, (await file.read({ buffer, position })).bytesRead);
    isLast = chunk.length === 0;
    decoder ??= decoderFor(chunk, { fatal: true });
    let text: string;
    try {
      text = decoder.decode(chunk, { stream: !isLast });
    } catch {
      // A later chunk may begin with the end of a valid character.
      const loose = new TextDecoder(decoder.encoding).decode(chunk);
      throw invalidBytesIn(position === 0 ? loose : loose.replace(/^\ufffd{1,3}/, ''), count);
    }
    const lines = linesOf(endsInCr ? text.replace(/^\n/, '') : text);
    lines[0] = unfinished + lines[0];
    if (lines[0].length > maxLineChars)
      throw new InvalidInput(`line ${count + 1} has more than ${maxLineChars} characters`);
    unfinished = lines.pop() ?? '';
    [position, count, endsInCr] = [position + chunk.length, count + lines.length, text.endsWith('\r')];
    yield* lines;
  }
  if (unfinished !== '') yield unfinished;
}

/** Tolerates invalid bytes, which are harmless in comments. The caller must check values for `UNREADABLE`. */
export async function readLooseText(path: string): Promise<string> {
  return decode(await readBytes(path), { fatal: false });
}
