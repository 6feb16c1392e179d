import type { Reader } from '../../message/reader.ts';
import type { Writer } from '../../message/writer.ts';
import { positionOf, segmentPartOf } from '../format/keys.ts';
import { readAll } from '../format/record.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { type Entry, Tally } from './entry.ts';
import { applyAckState, readEntries, type Slots } from './segment-format.ts';
import type { Sweep } from './sweeper.ts';

export interface PriorityIndex {
  readonly level: number;
  /** `count` and `bytes` cover the unsettled durable entries. */
  readonly count: number;
  readonly bytes: number;
  readonly mayExpire: boolean;
}

/** A summary of a queue's messages, so that start-up need not read them. */
export interface QueueIndex {
  readonly nextSeq: number;
  /** Entries before this sequence number were in the queue at an unclean stop, and may have been delivered. */
  readonly suspectEnd: number;
  readonly priorities: readonly PriorityIndex[];
}

export const EMPTY_INDEX: QueueIndex = { nextSeq: 0, suspectEnd: 0, priorities: [] };

export function writeIndex(writer: Writer, index: QueueIndex): void {
  writer.longlong(index.nextSeq);
  writer.longlong(index.suspectEnd);
  for (const priority of index.priorities) {
    writer.octet(priority.level);
    writer.longlong(priority.count);
    writer.longlong(Math.max(0, priority.bytes));
    writer.octet(Number(priority.mayExpire));
  }
}

export function readIndex(reader: Reader): QueueIndex {
  return {
    nextSeq: reader.longlong(),
    suspectEnd: reader.longlong(),
    priorities: readAll(reader, () => ({
      level: reader.octet(),
      count: reader.longlong(),
      bytes: reader.longlong(),
      mayExpire: reader.octet() !== 0,
    })),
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
      if (!reader || purges.some((purge) => purge.section === section && purge.from <= seq && seq < purge.to)) continue;
      if (ackState?.reader && ackState.seq === seq) applyAckState(ackState.reader, slots);
      const durable = slots.filter((entry): entry is Entry => entry?.durable === true);
      for (const entry of durable) tally.add(entry);
      await visit?.(durable);
    }
  }
  const priorities = [...tallies].map(([level, { count, bytes }]) => ({ level, count, bytes, mayExpire: true }));
  return { nextSeq, suspectEnd: nextSeq, priorities };
}
