// The record of a segment's entries. It is written once, and `ack-state.ts` has what happens to them afterwards.

import { contentSize } from '../../message/content.ts';
import type { DeathReason } from '../../message/deaths.ts';
import { bodySize, type Message } from '../../message/message.ts';
import type { Reader } from '../../message/reader.ts';
import type { Writer } from '../../message/writer.ts';
import { encodedSize, readMessage, writeMessage } from '../format/message-format.ts';
import { readAll } from '../format/record.ts';
import { Entry } from './entry.ts';

export const MAX_SEGMENT_BYTES = 128 * 1024;
export const MAX_SEGMENT_ENTRIES = 1024;

const DURABLE = 1;
const EXPIRES = 2;
const RETURNED = 4;
const EXTERNAL_BODY = 8;
const SHARED = 16;
const DEAD = 32;
/** Without this flag, every return was a failure. */
const HAS_FAILURES = 64;
const COUNTS_PROPERTIES = 128;

/** By their stored numbers. */
const DEATH_REASONS: DeathReason[] = ['rejected', 'expired', 'maxlen', 'delivery_limit'];

/** A message of this size or more is stored outside its segments. */
const LARGE_MESSAGE_BYTES = 8 * 1024;
/** Below this size, a reference and its release would take as much as a copy. */
const MIN_SHARED_BYTES = 512;
const MIN_SHARED_TOTAL_BYTES = 16 * 1024;

/** Whether a message that goes to this many queues is stored once for all of them. */
export function isWorthSharing({ bytes: { length } }: Message, copies: number): boolean {
  return copies > 1 && length >= MIN_SHARED_BYTES && length * copies >= MIN_SHARED_TOTAL_BYTES;
}

export function countedSize(message: Message, countsProperties: boolean): number {
  return countsProperties ? message.bytes.length : bodySize(message);
}

/** The entry must have its message. */
export function isStoredApart({ isShared, message }: Entry): boolean {
  return isShared || contentSize(message as Message) >= LARGE_MESSAGE_BYTES;
}

/** Estimates what an entry adds to its segment. A reference is overestimated, to keep segments short. */
export function sizeInSegment(entry: Entry): number {
  return isStoredApart(entry) ? 512 : 17 + encodedSize(entry.message as Message);
}

export function writeEntry(writer: Writer, entry: Omit<Entry, 'level' | 'weight'>, message = entry.message): void {
  const { expiresAtMs, returns, failures, bodyId, deathReason } = entry;
  const countsProperties = bodyId === 0 && entry.bodyBytes > bodySize(message as Message);
  writer.octet(
    (entry.durable ? DURABLE : 0) |
      (expiresAtMs === undefined ? 0 : EXPIRES) |
      (returns > 0 ? RETURNED : 0) |
      (bodyId > 0 ? EXTERNAL_BODY : 0) |
      (entry.isShared ? SHARED : 0) |
      (deathReason ? DEAD : 0) |
      (failures === returns ? 0 : HAS_FAILURES) |
      (countsProperties ? COUNTS_PROPERTIES : 0),
  );
  writer.longlong(entry.seq);
  if (expiresAtMs !== undefined) writer.longlong(expiresAtMs);
  if (returns > 0) writer.long(returns);
  if (failures !== returns) writer.long(failures);
  if (deathReason) writer.octet(DEATH_REASONS.indexOf(deathReason));
  if (bodyId > 0) {
    writer.longlong(bodyId);
    writer.long(entry.bodyBytes);
  } else {
    writeMessage(writer, message as Message);
  }
}

export function readEntry(reader: Reader): Entry {
  const flags = reader.octet();
  const seq = reader.longlong();
  const expiresAtMs = flags & EXPIRES ? reader.longlong() : undefined;
  const returns = flags & RETURNED ? reader.long() : 0;
  const failures = flags & HAS_FAILURES ? reader.long() : returns;
  const deathReason = flags & DEAD ? DEATH_REASONS[reader.octet()] : undefined;
  const bodyId = flags & EXTERNAL_BODY ? reader.longlong() : 0;
  const message = bodyId > 0 ? undefined : readMessage(reader);
  const entry = new Entry(
    seq,
    (flags & DURABLE) !== 0,
    expiresAtMs,
    message ? countedSize(message, (flags & COUNTS_PROPERTIES) !== 0) : reader.long(),
    message,
  );
  entry.returns = returns;
  entry.failures = failures;
  entry.bodyId = bodyId;
  entry.isShared = (flags & SHARED) !== 0;
  entry.deathReason = deathReason;
  return entry;
}

export function readEntries(reader: Reader): Entry[] {
  return readAll(reader, readEntry);
}

/** A segment's entries by slot. The slot of a settled entry is empty. */
export type Slots = (Entry | undefined)[];

/** Splits entries into runs that fit a segment. Only a run of one message can exceed `MAX_SEGMENT_BYTES`. */
export function* segmentSizedRuns(entries: Entry[], sizeOf: (entry: Entry) => number): Generator<Entry[]> {
  let start = 0;
  let bytes = 0;
  for (let end = 0; end < entries.length; end++) {
    const size = sizeOf(entries[end] as Entry);
    if (end > start && (bytes + size > MAX_SEGMENT_BYTES || end - start === MAX_SEGMENT_ENTRIES)) {
      yield entries.slice(start, end);
      start = end;
      bytes = 0;
    }
    bytes += size;
  }
  if (start < entries.length) yield entries.slice(start);
}
