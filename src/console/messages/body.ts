// Decodes a message's body as text, JSON or a hex dump.

const HEX_ROW_BYTES = 16;
const MAX_INDENT = 24;
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"(?:\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],"]+/g;

/** Returns undefined if the bytes are binary. They may end in the middle of a character. */
export function textOf(bytes: Uint8Array): string | undefined {
  if (bytes.includes(0)) return undefined;
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes, { stream: true });
  } catch {
    return undefined;
  }
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export interface Token {
  readonly kind: 'name' | 'string' | 'literal' | 'mark';
  readonly text: string;
}

/** Indents the text itself: parsing and printing it would round big numbers and drop repeated names. */
export function indentedJson(json: string): Token[] {
  let depth = 0;
  const newLine = (): string => `\n${'  '.repeat(Math.min(depth, MAX_INDENT))}`;
  return Array.from(json.matchAll(JSON_TOKEN), ([text]): Token => {
    if (text === '{' || text === '[') depth++;
    if (text === '}' || text === ']') depth--;
    if (/^[{[,]$/.test(text)) return { kind: 'mark', text: text + newLine() };
    if (/^[}\]]$/.test(text)) return { kind: 'mark', text: newLine() + text };
    if (!text.startsWith('"')) return { kind: 'literal', text };
    return text.endsWith(':') ? { kind: 'name', text: `${text} ` } : { kind: 'string', text };
  });
}

export function hexDump(bytes: Uint8Array): string {
  const hex = (value: number, digits: number): string => value.toString(16).padStart(digits, '0');
  const printable = (byte: number): string => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : '.');
  const rows: string[] = [];
  for (let offset = 0; offset < bytes.length; offset += HEX_ROW_BYTES) {
    const row = [...bytes.subarray(offset, offset + HEX_ROW_BYTES)];
    const digits = row.map((byte) => hex(byte, 2)).join(' ');
    rows.push(`${hex(offset, 4)}  ${digits.padEnd(3 * HEX_ROW_BYTES)} ${row.map(printable).join('')}`);
  }
  return rows.join('\n');
}
