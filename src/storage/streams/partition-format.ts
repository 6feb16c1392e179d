// Beside its segments, a stream's partition has one state record, and for each segment a record in its time index.
import type { Reader } from '../../message/reader.ts';
import type { Writer } from '../../message/writer.ts';
import type { StorageContext } from '../journal/storage-context.ts';

/** What one segment holds. */
export interface Span {
  readonly first: number;
  /** The offset after its last. */
  readonly end: number;
  /** Of properties and bodies. */
  readonly bytes: number;
  /** When its last message came. Times never fall within a partition. */
  readonly timeMs: number;
}

/** All of a partition's spans as one, and where the last of them starts. */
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

/** One that is damaged is worked out again, the slow way. */
export async function loadState(storage: StorageContext, owner: number, partition: number): Promise<PartitionState> {
  const { keys, recordReader } = storage;
  const key = keys.partitionState(owner, partition);
  const [record] = await recordReader.getUnchecked([key]);
  if (!record) return EMPTY_STATE;
  const reader = recordReader.check(key, record);
  return reader ? { ...readSpan(reader), lastFirst: reader.longlong() } : deriveState(storage, owner, partition);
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
