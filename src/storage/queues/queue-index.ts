import type { Reader } from '../../message/reader.ts';
import type { Writer } from '../../message/writer.ts';
import { positionOf, segmentPartOf } from '../format/keys.ts';
import { readAll } from '../format/record.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { applyAckState, readAckState } from './ack-state.ts';
import { type Entry, Tally } from './entry.ts';
import { readEntries, type Slots } from './segment-format.ts';
import type { Sweep } from './sweeper.ts';
import { isPurged } from './sweeper.ts';

export interface PriorityIndex {
  readonly level: number;
  /** `count` and `bytes` cover the unsettled durable entries. */
  readonly count: number;
  readonly bytes: number;
  readonly mayExpire: boolean;
  /** Whether any entry may be with a consumer or returned, in a queue that tracks that. */
  readonly mayBeDelivered: boolean;
}

/** A summary of a queue's messages, so that start-up need not read them. */
export interface QueueIndex {
  readonly nextSeq: number;
  /** Entries before this sequence number were in the queue at an unclean stop, and may have been delivered. */
  readonly suspectEnd: number;
  readonly priorities: readonly PriorityIndex[];
}

const MAY_EXPIRE = 1;
const MAY_BE_DELIVERED = 2;

export const EMPTY_INDEX: QueueIndex = { nextSeq: 0, suspectEnd: 0, priorities: [] };

export function writeIndex(writer: Writer, index: QueueIndex): void {
  writer.longlong(index.nextSeq);
  writer.longlong(index.suspectEnd);
  for (const priority of index.priorities) {
    writer.octet(priority.level);
    writer.longlong(priority.count);
    writer.longlong(Math.max(0, priority.bytes));
    writer.octet((priority.mayExpire ? MAY_EXPIRE : 0) | (priority.mayBeDelivered ? MAY_BE_DELIVERED : 0));
  }
}

export function readIndex(reader: Reader): QueueIndex {
  return {
    nextSeq: reader.longlong(),
    suspectEnd: reader.longlong(),
    priorities: readAll(reader, () => {
      const [level, count, bytes, flags] = [reader.octet(), reader.longlong(), reader.longlong(), reader.octet()];
      return {
        level,
        count,
        bytes,
        mayExpire: (flags & MAY_EXPIRE) !== 0,
        mayBeDelivered: (flags & MAY_BE_DELIVERED) !== 0,
      };
    }),
  };
}

/** Rebuilds an index by reading all the queue's segments. `purges` are the purges that are not yet swept. */
export async function deriveIndex(
  { keys, recordReader }: StorageContext,
  owner: number,
  purges: Sweep[],
  visit?: (durable: Entry[]) => Promise<void>,
): Promise<QueueIndex> {
  const tallies = new Map<number, Tally>();
  let nextSeq = Math.max(0, ...purges.map((purge) => purge.to));
  let ackState: { reader: Reader | undefined; seq: number } | undefined;
  for await (const page of recordReader.pages({ gte: keys.numbered('messages', owner), lt: keys.index(owner) })) {
    for (const [key, record] of page) {
      const { section, seq } = positionOf(key);
      const reader = recordReader.check(key, record);
      if (segmentPartOf(key) === 'ackState') {
        ackState = { reader, seq };
        continue;
      }
      const slots: Slots = reader ? readEntries(reader) : [];
      nextSeq = Math.max(nextSeq, (slots.at(-1)?.seq ?? seq) + 1);
      const tally = tallies.get(section) ?? new Tally();
      tallies.set(section, tally);
      if (!reader || isPurged(purges, { section, seq })) continue;
      if (ackState?.reader && ackState.seq === seq) applyAckState(readAckState(ackState.reader), slots);
      const durable = slots.filter((entry): entry is Entry => entry?.durable === true);
      for (const entry of durable) tally.add(entry);
      await visit?.(durable);
    }
  }
  return indexOfCounts(nextSeq, tallies);
}

/** An index that knows only the counts of each level, and so assumes the worst about the rest. */
export function indexOfCounts(nextSeq: number, tallies: Map<number, Tally>): QueueIndex {
  const priorities = [...tallies].map(([level, { count, bytes }]) => {
    return { level, count, bytes, mayExpire: true, mayBeDelivered: true };
  });
  return { nextSeq, suspectEnd: nextSeq, priorities };
}
