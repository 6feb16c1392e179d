// Works out a queue's index, or a stream's spans and states, again from the segments that were saved.

import { idOf, marksKeyOf, positionOf, StreamLane, segmentPartOf } from '../format/keys.ts';
import { readMessage } from '../format/message-format.ts';
import { readAll } from '../format/record.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { type Entry, Tally } from '../queues/entry.ts';
import { readIndex, writeIndex } from '../queues/queue-index.ts';
import { applyMarks, readEntries, type Slots, writeEntry, writeMarks } from '../queues/segment-format.ts';
import type { Sweep } from '../queues/sweeper.ts';
import { EMPTY_STATE, loadState, writeSpan, writeState } from '../streams/partition-format.ts';
import { spanOf } from '../streams/partition-log.ts';

export interface Mending {
  readonly space: StorageContext;
  readonly sweeps: Sweep[];
  /** For each large body that was saved, the owners whose entries refer to it. It is filled in here. */
  readonly holders: Map<number, number[]>;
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
  const { keys, shelf, journal } = mending.space;
  const purges = mending.sweeps.filter((sweep) => sweep.owner === owner);
  const [indexRecord] = await shelf.get([keys.index(owner)]);
  const index = indexRecord && readIndex(indexRecord);
  const tallies = new Map<number, Tally>();
  let nextSeq = Math.max(index?.nextSeq ?? 0, ...purges.map(({ to }) => to));
  let marks: [key: Buffer, record: Buffer] | undefined;

  for await (const page of shelf.pages({ gte: keys.numbered('messages', owner), lt: keys.index(owner) })) {
    for (const [key, record] of page) {
      const ownMarks = marks?.[0].equals(marksKeyOf(key)) ? marks : undefined;
      if (marks && !ownMarks) journal.delete(marks[0]);
      marks = segmentPartOf(key) === 'marks' ? [key, record] : undefined;
      if (marks) continue;
      const { lane, seq } = positionOf(key);
      const slots: Slots = readEntries(shelf.require(key, record));
      nextSeq = Math.max(nextSeq, (slots.at(-1)?.seq ?? seq) + 1);
      if (purges.some((purge) => purge.lane === lane && purge.from <= seq && seq < purge.to)) continue;
      if (ownMarks) applyMarks(shelf.require(...ownMarks), slots);
      const kept = slots.map((entry) => (entry?.durable && holdBody(mending, owner, entry) ? entry : undefined));
      const entries = kept.filter((entry) => entry !== undefined);
      if (entries.length === 0) {
        journal.delete(key);
        journal.delete(marksKeyOf(key));
      } else if (entries.length < slots.filter(Boolean).length) {
        journal.put(marksKeyOf(key), (writer) => writeMarks(writer, kept));
      }
      const tally = tallies.get(lane) ?? new Tally();
      tallies.set(lane, tally);
      for (const entry of entries) tally.add(entry);
      mending.onMessages(entries.length);
    }
    await journal.flush();
  }
  if (marks) journal.delete(marks[0]);

  const lanes = [...tallies].map(([level, { count, bytes }]) => ({ level, count, bytes, mayExpire: true }));
  if (nextSeq > 0)
    journal.put(keys.index(owner), (writer) => writeIndex(writer, { nextSeq, suspectEnd: nextSeq, lanes }));
  const total = (all: readonly { count: number }[]): number => all.reduce((sum, { count }) => sum + count, 0);
  return { listed: index ? total(index.lanes) : nextSeq > 0 ? undefined : 0, saved: total(lanes) };
}

/** The lanes in which an owner has a record. */
export async function lanesOf({ keys, shelf }: StorageContext, owner: number): Promise<number[]> {
  const lanes: number[] = [];
  for (let lane = 0; lane <= 0xffff; lane++) {
    const range = { gte: keys.bound({ owner, lane, seq: 0 }), lt: keys.area('messages').lt };
    const [record] = await shelf.page(range, { records: 1, bytes: 1 });
    if (!record || idOf(record[0]) !== owner) break;
    lane = positionOf(record[0]).lane;
    lanes.push(lane);
  }
  return lanes;
}

export function partitionsAmong(lanes: number[]): number[] {
  return [...new Set(lanes.filter((lane) => lane < StreamLane.groups).map((lane) => lane % StreamLane.times))];
}

export async function mendStream(mending: Mending, owner: number): Promise<Counts> {
  const { space } = mending;
  const groups = await space.shelf.all(space.keys.groups(owner), (reader) => readAll(reader, () => reader.longlong()));
  const partitions = new Set([...partitionsAmong(await lanesOf(space, owner)), ...(groups[0]?.keys() ?? [])]);
  let [lost, saved] = [0, 0];
  for (const partition of partitions) {
    const readUpTo = Math.max(0, ...groups.map((offsets) => offsets[partition] ?? 0));
    const counts = await mendPartition(mending, owner, partition, readUpTo);
    lost += counts.lost;
    saved += counts.saved;
  }
  return { listed: lost + saved, saved };
}

/** Offsets keep their meaning: each run of lost ones becomes a segment without entries. */
async function mendPartition(mending: Mending, owner: number, lane: number, readUpTo: number) {
  const { keys, shelf, journal } = mending.space;
  const before = await loadState(mending.space, owner, lane);
  const trims = mending.sweeps.filter((sweep) => sweep.owner === owner && sweep.lane === lane);
  let first = Math.max(before.first, ...trims.map(({ to }) => to));
  const state = { ...EMPTY_STATE, first, end: first, lastFirst: first };
  const counts = { lost: 0, saved: 0 };
  const putSegment = (entries: Entry[], end: number): void => {
    journal.put(keys.segment({ owner, lane, seq: end - 1 }), (writer) => {
      for (const entry of entries) writeEntry(writer, entry);
    });
  };
  const loseUpTo = (end: number): void => {
    if (end <= state.end) return;
    putSegment([], end);
    counts.lost += end - state.end;
    state.end = end;
  };

  for await (const page of shelf.pages(keys.times(owner, lane, 0))) {
    for (const [key] of page) journal.delete(key);
    await journal.flush();
  }
  const segments = { gte: keys.bound({ owner, lane, seq: first }), lt: keys.bound({ owner, lane: lane + 1, seq: 0 }) };
  for await (const page of shelf.pages(segments)) {
    for (const [key, record] of page) {
      const stored = readEntries(shelf.require(key, record));
      // Without the state, offsets before the first segment may have gone by retention.
      if (before === EMPTY_STATE && state.end === 0) first = state.end = stored[0]?.seq ?? 0;
      if (stored.length === 0) state.end = positionOf(key).seq + 1;
      const kept = stored.filter((entry) => holdBody(mending, owner, entry));
      if (kept.length < stored.length) journal.delete(key);
      for (const run of consecutiveRuns(kept)) {
        await loadBodies(mending.space, run);
        const span = spanOf(run);
        loseUpTo(span.first);
        if (kept.length < stored.length) putSegment(run, span.end);
        journal.put(keys.time(owner, lane, span), (writer) => writeSpan(writer, span));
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
  journal.put(keys.partitionState(owner, lane), (writer) => writeState(writer, { ...state, first, timeMs }));
  return counts;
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
async function loadBodies({ keys, shelf }: StorageContext, entries: Entry[]): Promise<void> {
  for (const entry of entries.filter(({ bodyId }) => bodyId > 0)) {
    const [reader] = await shelf.get([keys.body(entry.bodyId, 'message')]);
    entry.message = reader && readMessage(reader);
  }
}
