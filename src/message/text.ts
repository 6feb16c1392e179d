// AMQP strings are bytes, and need not be UTF-8. To carry them unchanged as JavaScript strings, each byte of
// a string that is not UTF-8 becomes a lone surrogate (U+DC80 to U+DCFF), which no UTF-8 text decodes to.
import { isUtf8 } from 'node:buffer';
import { InvalidInput } from '../runtime/invalid-input.ts';

export const MAX_SHORTSTR_BYTES = 255;

const ESCAPE_BASE = 0xdc00;
const ESCAPED_BYTE = /([\udc80-\udcff])/u;

export function isWellFormed(text: string): boolean {
  return !ESCAPED_BYTE.test(text);
}

export function decodeText(buffer: Buffer, start: number, end: number): string {
  const text = buffer.toString('utf8', start, end);
  if (!text.includes('\ufffd') || isUtf8(buffer.subarray(start, end))) return text;
  const units = Buffer.allocUnsafe(2 * (end - start));
  for (let at = start; at < end; at++) {
    const byte = buffer[at] as number;
    units.writeUInt16LE(byte < 0x80 ? byte : ESCAPE_BASE + byte, 2 * (at - start));
  }
  return units.toString('utf16le');
}

export const textOfBytes = (bytes: Buffer): string => decodeText(bytes, 0, bytes.length);

export function encodeText(text: string): Buffer {
  if (isWellFormed(text)) return Buffer.from(text);
  // Splitting on a capturing pattern leaves the escapes at the odd indexes.
  const parts = text.split(ESCAPED_BYTE);
  return Buffer.concat(parts.map((part, index) => Buffer.from(part, index % 2 ? 'latin1' : 'utf8')));
}

export function fitsShortString(text: string): boolean {
  // No UTF-16 unit takes more than three bytes.
  return 3 * text.length <= MAX_SHORTSTR_BYTES || encodeText(text).length <= MAX_SHORTSTR_BYTES;
}

/** Checks the length of text that did not come off the wire. `what` names the text in the error. */
export function checkShortString(text: string, what: string): string {
  const { length } = encodeText(text);
  if (length <= MAX_SHORTSTR_BYTES) return text;
  throw new InvalidInput(`${what} has ${length} bytes, and AMQP allows ${MAX_SHORTSTR_BYTES}`);
}

const RECENT_SLOTS = 4096;
const recent: string[] = new Array(RECENT_SLOTS).fill('');

/** Like `decodeText`, with a cache for short strings that recur: a hit costs no allocation and no native call. */
export function decodeName(buffer: Buffer, start: number, end: number): string {
  let hash = 0;
  let seenBits = 0;
  for (let at = start; at < end; at++) {
    const byte = buffer[at] as number;
    hash = (Math.imul(hash, 31) + byte) | 0;
    seenBits |= byte;
  }
  if (seenBits >= 0x80) return decodeText(buffer, start, end);

  const slot = hash & (RECENT_SLOTS - 1);
  const candidate = recent[slot] as string;
  if (equalsAscii(candidate, buffer, start, end)) return candidate;
  const name = buffer.toString('latin1', start, end);
  recent[slot] = name;
  return name;
}

/** Whether the bytes are exactly this ASCII text. */
export function equalsAscii(ascii: string, buffer: Buffer, start: number, end: number): boolean {
  if (ascii.length !== end - start) return false;
  for (let index = 0; index < ascii.length; index++) {
    if (ascii.charCodeAt(index) !== buffer[start + index]) return false;
  }
  return true;
}
