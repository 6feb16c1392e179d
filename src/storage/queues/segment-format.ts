// A segment is two records: its entries, written once, and its ack state, which lists the settled and returned ones.

import { bodySize, type Message } from '../../message/message.ts';
import type { Reader } from '../../message/reader.ts';
import type { Writer } from '../../message/writer.ts';
import { encodedSize, readMessage, writeMessage } from '../format/message-format.ts';
import { readAll, readList, writeList } from '../format/record.ts';
import { LARGE_MESSAGE_BYTES } from './body-store.ts';
import { Entry } from './entry.ts';

export const MAX_SEGMENT_BYTES = 128 * 1024;
export const MAX_SEGMENT_ENTRIES = 1024;

const DURABLE = 1;
const EXPIRES = 2;
const RETURNED = 4;
const EXTERNAL_BODY = 8;

export function isLarge(message: Message): boolean {
  return message.bytes.length >= LARGE_MESSAGE_BYTES;
}

/** Estimates what a message adds to its segment. A large message is overestimated, to keep segments short. */
export function sizeInSegment(message: Message): number {
  return isLarge(message) ? 512 : 17 + encodedSize(message);
}

export function writeEntry(writer: Writer, entry: Omit<Entry, 'level' | 'weight'>): void {
  const { expiresAtMs, returns, bodyId } = entry;
  writer.octet(
    (entry.durable ? DURABLE : 0) |
      (expiresAtMs === undefined ? 0 : EXPIRES) |
      (returns > 0 ? RETURNED : 0) |
      (bodyId > 0 ? EXTERNAL_BODY : 0),
  );
  writer.longlong(entry.seq);
  if (expiresAtMs !== undefined) writer.longlong(expiresAtMs);
  if (returns > 0) writer.long(returns);
  if (bodyId > 0) {
    writer.longlong(bodyId);
    writer.long(entry.bodyBytes);
  } else {
    writeMessage(writer, entry.message as Message);
  }
}

function readEntry(reader: Reader): Entry {
  const flags = reader.octet();
  const seq = reader.longlong();
  const expiresAtMs = flags & EXPIRES ? reader.longlong() : undefined;
  const returns = flags & RETURNED ? reader.long() : 0;
  const bodyId = flags & EXTERNAL_BODY ? reader.longlong() : 0;
  const message = bodyId > 0 ? undefined : readMessage(reader);
  const entry = new Entry(
    seq,
    (flags & DURABLE) !== 0,
    expiresAtMs,
    message ? bodySize(message) : reader.long(),
    message,
  );
  entry.returns = returns;
  entry.bodyId = bodyId;
  return entry;
}

export function readEntries(reader: Reader): Entry[] {
  return readAll(reader, readEntry);
}

/** A segment's entries by slot. The slot of a settled entry is empty. */
export type Slots = (Entry | undefined)[];

/** Writes the ranges of settled slots, then each returned slot with its count of returns. */
export function writeAckState(writer: Writer, slots: Slots): void {
  const settled: [start: number, end: number][] = [];
  const returned: [slot: number, returns: number][] = [];
  for (let slot = 0; slot < slots.length; slot++) {
    const entry = slots[slot];
    const last = settled.at(-1);
    if (entry) {
      if (entry.returns > 0) returned.push([slot, entry.returns]);
    } else if (last?.[1] === slot) last[1]++;
    else settled.push([slot, slot + 1]);
  }
  writeList(writer, settled, ([start, end]) => {
    writer.short(start);
    writer.short(end);
  });
  writeList(writer, returned, ([slot, returns]) => {
    writer.short(slot);
    writer.long(returns);
  });
}

export function applyAckState(reader: Reader, slots: Slots): void {
  for (const [start, end] of readList(reader, () => [reader.short(), reader.short()] as const)) {
    slots.fill(undefined, start, end);
  }
  for (const [slot, returns] of readList(reader, () => [reader.short(), reader.long()] as const)) {
    (slots[slot] as Entry).returns = returns;
  }
}

/** Splits entries into runs that fit a segment. Only a run of one message can exceed `MAX_SEGMENT_BYTES`. */
export function* segmentSizedRuns(entries: Entry[], sizeOf: (message: Message) => number): Generator<Entry[]> {
  let start = 0;
  let bytes = 0;
  for (let end = 0; end < entries.length; end++) {
    const size = sizeOf(entries[end]?.message as Message);
    if (end > start && (bytes + size > MAX_SEGMENT_BYTES || end - start === MAX_SEGMENT_ENTRIES)) {
      yield entries.slice(start, end);
      start = end;
      bytes = 0;
    }
    bytes += size;
  }
  if (start < entries.length) yield entries.slice(start);
}
