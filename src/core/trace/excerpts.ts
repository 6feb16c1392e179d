// What a trace keeps of a message. It is all copied, so that no message stays alive.
import type { Content } from '../../message/content.ts';
import type { FieldTable } from '../../message/field.ts';
import { type Addressed, bodyOf, headersOf } from '../../message/message.ts';
import { Reader } from '../../message/reader.ts';
import { readTableEntries, writeField } from '../../message/table.ts';
import { Writer } from '../../message/writer.ts';
import type { KeptHeaders } from './event.ts';

export const PREVIEW_BYTES = 80;
export const MAX_HEADER_BYTES = 2048;

export function previewOf(content: Content): string {
  const body = bodyOf(content);
  // The cut may fall within the last character.
  const text = body.toString('utf8', 0, PREVIEW_BYTES).replace(/\ufffd$/, '');
  if (/[\ufffd\0]/.test(text)) return '';
  return body.length > PREVIEW_BYTES ? `${text}…` : text;
}

/** If not all headers fit, the smallest are kept: bindings match short values, and not stack traces. */
export function keepHeaders(message: Addressed): KeptHeaders {
  const { copyKeys } = message;
  // A dead letter with a key of its own still has its `CC` header, which no longer routes it.
  const headers = [...headersOf(message)].filter(([name]) => name !== 'CC' || copyKeys);
  const writer = new Writer();
  const entries = headers.map(([name, value]) => {
    writer.shortstr(name);
    writeField(writer, value);
    return writer.take();
  });
  let room = MAX_HEADER_BYTES;
  const fitting = new Set<Buffer>();
  for (const entry of entries.toSorted((a, b) => a.length - b.length)) {
    room -= entry.length;
    if (room >= 0) fitting.add(entry);
  }
  return {
    encoded: Buffer.concat(entries.filter((entry) => fitting.has(entry))).toString('latin1'),
    areComplete: room >= 0 && !copyKeys?.bcc.length,
  };
}

export function tableOfKept({ encoded }: KeptHeaders): FieldTable {
  return readTableEntries(new Reader(Buffer.from(encoded, 'latin1')));
}
