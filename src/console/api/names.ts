// AMQP names are bytes. In a name that is not UTF-8, the broker gives each byte above 127 as U+DC80 to U+DCFF.

const ESCAPE_BASE = 0xdc00;

/** As `encodeURIComponent`, which throws for such a name. */
export function encodeName(name: string | number): string {
  return String(name).replace(/(\p{Cs})|\P{Cs}+/gu, (text, byte) =>
    byte ? `%${(text.charCodeAt(0) & 0xff).toString(16).toUpperCase().padStart(2, '0')}` : encodeURIComponent(text),
  );
}

/** Undoes `encodeName`. A stray `%` stays as it is. */
export function decodeName(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text.replace(/%([\da-f]{2})/gi, (_, digits) => characterOf(Number.parseInt(digits, 16)));
  }
}

export const characterOf = (byte: number): string => String.fromCharCode(byte < 0x80 ? byte : ESCAPE_BASE + byte);

export const bytesOfName = (name: string): Uint8Array =>
  Uint8Array.from(
    [...name].flatMap((character) =>
      /\p{Cs}/u.test(character) ? character.charCodeAt(0) & 0xff : [...new TextEncoder().encode(character)],
    ),
  );

export const isBuiltInExchange = (name: string): boolean => name === '' || name.startsWith('amq.');
