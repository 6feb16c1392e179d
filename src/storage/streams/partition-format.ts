// Besides its segments, a stream partition has one state record, and one time index record per segment.
import type { Reader } from '../../message/reader.ts';
import type { Writer } from '../../message/writer.ts';
import { openRecord } from '../format/record.ts';
import type { StorageContext } from '../journal/storage-context.ts';

/** A summary of one segment. */
export interface Span {
  readonly first: number;
  /** The offset after the last message. */
  readonly end: number;
  /** The size of the properties and bodies. */
  readonly bytes: number;
  /** The arrival time of the last message. Times never decrease within a partition. */
  readonly timeMs: number;
}

/** All of a partition's spans combined, and the first offset of the last span. */
export interface PartitionState extends Span {
  readonly lastFirst: number;
}

export const EMPTY_STATE: PartitionState = { first: 0, end: 0, bytes: 0, timeMs: 0, lastFirst: 0 };

export function writeSpan(writer: Writer, { first, end, bytes, timeMs }: Span): void {
  for (const number of [first, end, bytes, timeMs]) writer.longlong(number);
}

export function readSpan(reader: Reader): Span {
  return { first: reader.longlong(), end: reader.longlong(), bytes: reader.longlong(), timeMs: reader.longlong() };
}

export function writeState(writer: Writer, state: PartitionState): void {
  writeSpan(writer, state);
  writer.longlong(state.lastFirst);
}

/** A damaged state record is rebuilt from the time index. */
export async function loadState(storage: StorageContext, owner: number, partition: number): Promise<PartitionState> {
  const { keys, recordReader } = storage;
  const key = keys.partitionState(owner, partition);
  const [record] = await recordReader.getUnchecked([key]);
  if (!record) return EMPTY_STATE;
  const reader = recordReader.check(key, record);
  return reader ? { ...readSpan(reader), lastFirst: reader.longlong() } : deriveState(storage, owner, partition);
}

/** How many messages the time index lists from an offset on. An empty segment hides the loss of the one before it. */
export async function countListed(
  { keys, recordReader }: StorageContext,
  owner: number,
  partition: number,
  from: number,
): Promise<number> {
  let count = 0;
  for await (const page of recordReader.pages(keys.times(owner, partition, 0))) {
    for (const [key, record] of page) {
      const reader = openRecord(key, record);
      const span = reader && readSpan(reader);
      if (span && span.first >= from) count += span.end - span.first;
    }
  }
  return count;
}

async function deriveState(
  { keys, recordReader }: StorageContext,
  owner: number,
  partition: number,
): Promise<PartitionState> {
  let state: PartitionState | undefined;
  for await (const page of recordReader.pages(keys.times(owner, partition, 0))) {
    for (const [key, record] of page) {
      const reader = recordReader.check(key, record);
      const span = reader && readSpan(reader);
      if (span)
        state = {
          ...span,
          first: state?.first ?? span.first,
          bytes: (state?.bytes ?? 0) + span.bytes,
          lastFirst: span.first,
        };
    }
  }
  return state ?? EMPTY_STATE;
}
