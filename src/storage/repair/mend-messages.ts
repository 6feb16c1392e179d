// Works out a queue's index, or a stream's spans and states, again from the segments that were saved.

import { idOf, positionOf, StreamSection, segmentPartOf } from '../format/keys.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { ackStateOf, applyAckState, readAckState, writeAckState } from '../queues/ack-state.ts';
import { readBodies } from '../queues/body-records.ts';
import { type Entry, Tally } from '../queues/entry.ts';
import { indexOfCounts, readIndex, writeIndex } from '../queues/queue-index.ts';
import { readEntries, type Slots, writeEntry } from '../queues/segment-format.ts';
import type { Sweep } from '../queues/sweeper.ts';
import { isPurged } from '../queues/sweeper.ts';
import { countListed, EMPTY_STATE, loadState, writeSpan, writeState } from '../streams/partition-format.ts';
import { spanOf } from '../streams/partition-log.ts';
import { readGroups } from '../streams/stream-log.ts';

export interface Mending {
  readonly storage: StorageContext;
  readonly sweeps: Sweep[];
  /** For each large body that was saved, the owners whose entries refer to it. It is filled in here. */
  readonly holders: Map<number, number[]>;
  /** The queues whose definition is lost, and their dead-letter exchange with it. */
  readonly adopted: ReadonlySet<number>;
  /** Whether records may be lost without a trace. */
  readonly hasUnknownLoss: boolean;
  onMessages(count: number): void;
}

export interface Counts {
  /** Undefined if the record that says so is lost. */
  readonly listed: number | undefined;
  readonly saved: number;
}

/** Notes the entry as a holder of its body. False if that body is lost. */
function holdBody({ holders }: Mending, owner: number, { bodyId }: Entry): boolean {
  return bodyId === 0 || holders.get(bodyId)?.push(owner) !== undefined;
}

export async function mendQueue(mending: Mending, owner: number): Promise<Counts> {
  const { keys, recordReader, journal } = mending.storage;
  const purges = mending.sweeps.filter((sweep) => sweep.owner === owner);
  const [indexRecord] = await recordReader.get([keys.index(owner)]);
  const index = indexRecord && readIndex(indexRecord);
  const tallies = new Map<number, Tally>();
  let nextSeq = Math.max(index?.nextSeq ?? 0, ...purges.map(({ to }) => to));
  let ackState: [key: Buffer, record: Buffer] | undefined;

  for await (const page of recordReader.pages({ gte: keys.numbered('messages', owner), lt: keys.index(owner) })) {
    for (const [key, record] of page) {
      const position = positionOf(key);
      const ackStateKey = keys.segment(position, 'ackState');
      const ownAckState = ackState?.[0].equals(ackStateKey) ? ackState : undefined;
      if (ackState && !ownAckState) journal.delete(ackState[0]);
      ackState = segmentPartOf(key) === 'ackState' ? [key, record] : undefined;
      if (ackState) continue;
      const { section, seq } = position;
      const stored = readEntries(recordReader.require(key, record));
      const slots: Slots = [...stored];
      nextSeq = Math.max(nextSeq, (slots.at(-1)?.seq ?? seq) + 1);
      if (isPurged(purges, { section, seq })) continue;
      if (ownAckState) applyAckState(readAckState(recordReader.require(...ownAckState)), slots);
      const kept = slots.map((entry) => (entry?.durable && holdBody(mending, owner, entry) ? entry : undefined));
      const entries = kept.filter((entry) => entry !== undefined);
      if (entries.length === 0) {
        journal.delete(key);
        journal.delete(ackStateKey);
      } else if (entries.length < slots.filter(Boolean).length) {
        journal.put(ackStateKey, (writer) => writeAckState(writer, ackStateOf(kept)));
      }
      // The queue has lost its dead-letter exchange, so a deadline would drop the message at the next start.
      if (entries.length > 0 && mending.adopted.has(owner)) {
        journal.put(key, (writer) => {
          for (const entry of stored) writeEntry(writer, { ...entry, expiresAtMs: undefined });
        });
      }
      const tally = tallies.get(section) ?? new Tally();
      tallies.set(section, tally);
      for (const entry of entries) tally.add(entry);
      mending.onMessages(entries.length);
    }
    await journal.flush();
  }
  if (ackState) journal.delete(ackState[0]);

  const mended = indexOfCounts(nextSeq, tallies);
  if (nextSeq > 0) journal.put(keys.index(owner), (writer) => writeIndex(writer, mended));
  const total = (all: readonly { count: number }[]): number => all.reduce((sum, { count }) => sum + count, 0);
  return { listed: index ? total(index.priorities) : nextSeq > 0 ? undefined : 0, saved: total(mended.priorities) };
}

/** The sections in which an owner has a record. */
export async function sectionsOf({ keys, recordReader }: StorageContext, owner: number): Promise<number[]> {
  const sections: number[] = [];
  for (let section = 0; section <= 0xffff; section++) {
    const range = { gte: keys.bound({ owner, section, seq: 0 }), lt: keys.area('messages').lt };
    const [record] = await recordReader.page(range, { records: 1, bytes: 1 });
    if (!record || idOf(record[0]) !== owner) break;
    section = positionOf(record[0]).section;
    sections.push(section);
  }
  return sections;
}

export function partitionsAmong(sections: number[]): number[] {
  return [
    ...new Set(
      sections.filter((section) => section < StreamSection.groups).map((section) => section % StreamSection.times),
    ),
  ];
}

export async function mendStream(mending: Mending, owner: number): Promise<Counts> {
  const { storage } = mending;
  const groups = (await readGroups(storage, owner)).map(({ offsets }) => offsets);
  const partitions = new Set([...partitionsAmong(await sectionsOf(storage, owner)), ...(groups[0]?.keys() ?? [])]);
  let [lost, saved] = [0, 0];
  for (const partition of partitions) {
    // A group that is beyond the end shows a loss only in a damaged store. Otherwise it waits for a future offset.
    const readUpTo = mending.hasUnknownLoss ? Math.max(0, ...groups.map((offsets) => offsets[partition] ?? 0)) : 0;
    const counts = await mendPartition(mending, owner, partition, readUpTo);
    lost += counts.lost;
    saved += counts.saved;
  }
  return { listed: lost + saved, saved };
}

/** Offsets keep their meaning: each run of lost ones becomes a segment without entries. */
async function mendPartition(mending: Mending, owner: number, section: number, readUpTo: number) {
  const { keys, recordReader, journal } = mending.storage;
  const before = await loadState(mending.storage, owner, section);
  const trims = mending.sweeps.filter((sweep) => sweep.owner === owner && sweep.section === section);
  let first = Math.max(before.first, ...trims.map(({ to }) => to));
  const state = { ...EMPTY_STATE, first, end: first, lastFirst: first };
  const counts = { lost: 0, saved: 0 };
  const listed = await countListed(mending.storage, owner, section, first);
  const putSegment = (entries: Entry[], end: number): void => {
    journal.put(keys.segment({ owner, section, seq: end - 1 }), (writer) => {
      for (const entry of entries) writeEntry(writer, entry);
    });
  };
  const loseUpTo = (end: number): void => {
    if (end <= state.end) return;
    putSegment([], end);
    counts.lost += end - state.end;
    state.end = end;
  };

  for await (const page of recordReader.pages(keys.times(owner, section, 0))) {
    for (const [key] of page) journal.delete(key);
    await journal.flush();
  }
  const segments = {
    gte: keys.bound({ owner, section, seq: first }),
    lt: keys.bound({ owner, section: section + 1, seq: 0 }),
  };
  for await (const page of recordReader.pages(segments)) {
    for (const [key, record] of page) {
      const stored = readEntries(recordReader.require(key, record));
      // Without the state, offsets before the first segment may have gone by retention.
      if (before === EMPTY_STATE && state.end === 0) first = state.end = stored[0]?.seq ?? 0;
      if (stored.length === 0) state.end = positionOf(key).seq + 1;
      const kept = stored.filter((entry) => holdBody(mending, owner, entry));
      if (kept.length < stored.length) journal.delete(key);
      for (const run of consecutiveRuns(kept)) {
        await loadBodies(mending.storage, run);
        const span = spanOf(run);
        loseUpTo(span.first);
        if (kept.length < stored.length) putSegment(run, span.end);
        journal.put(keys.time(owner, section, span), (writer) => writeSpan(writer, span));
        Object.assign(state, { ...span, bytes: state.bytes + span.bytes, lastFirst: span.first });
      }
      loseUpTo((stored.at(-1)?.seq ?? -1) + 1);
      counts.saved += kept.length;
      mending.onMessages(kept.length);
    }
    await journal.flush();
  }
  loseUpTo(Math.max(before.end, readUpTo));
  const timeMs = Math.max(state.timeMs, before.timeMs);
  journal.put(keys.partitionState(owner, section), (writer) => writeState(writer, { ...state, first, timeMs }));
  return { ...counts, lost: Math.max(counts.lost, listed - counts.saved) };
}

function consecutiveRuns(entries: Entry[]): Entry[][] {
  const runs: Entry[][] = [];
  for (const entry of entries) {
    const run = runs.at(-1);
    if (run?.at(-1)?.seq === entry.seq - 1) run.push(entry);
    else runs.push([entry]);
  }
  return runs;
}

/** A span needs the size and the time of each message. */
async function loadBodies(storage: StorageContext, entries: Entry[]): Promise<void> {
  for (const entry of entries.filter(({ bodyId }) => bodyId > 0)) {
    [entry.message] = await readBodies(storage, [entry.bodyId]);
  }
}
