// The record of what has happened to a segment's entries since they were written.
import type { Reader } from '../../message/reader.ts';
import type { Writer } from '../../message/writer.ts';
import { readList, writeList } from '../format/record.ts';
import { type Entry, WITH_CONSUMER } from './entry.ts';
import type { Slots } from './segment-format.ts';

type SlotRange = [start: number, end: number];
type SlotValue<Value = number> = [slot: number, value: Value];

export interface AckState {
  readonly settled: SlotRange[];
  /** How often each entry has been returned, if it has. */
  readonly returns: SlotValue[];
  /** These two are filled only in a queue that tracks its deliveries. */
  readonly withConsumer: SlotRange[];
  readonly returnOrders: SlotValue[];
  /** Only for the entries whose failures differ from their returns. */
  readonly failures: SlotValue[];
  readonly retryTimes: SlotValue[];
  readonly annotations: SlotValue<Buffer>[];
}

function emptyAckState(): AckState {
  return {
    settled: [],
    returns: [],
    withConsumer: [],
    returnOrders: [],
    failures: [],
    retryTimes: [],
    annotations: [],
  };
}

export const NO_ACKS: AckState = emptyAckState();

/** `slots` start at `firstSlot`, and all before them are settled. `later` is the state of the slots after them. */
export function ackStateOf(slots: Slots, firstSlot = 0, later = NO_ACKS): AckState {
  const state = emptyAckState();
  const { settled } = state;
  if (firstSlot > 0) settled.push([0, firstSlot]);
  for (let index = 0; index < slots.length; index++) {
    const [entry, slot] = [slots[index], firstSlot + index];
    if (!entry) {
      addSlot(settled, slot);
      continue;
    }
    if (entry.returns > 0) state.returns.push([slot, entry.returns]);
    if (entry.failures !== entry.returns) state.failures.push([slot, entry.failures]);
    if (entry.retryAtMs !== undefined) state.retryTimes.push([slot, entry.retryAtMs]);
    if (entry.annotations) state.annotations.push([slot, entry.annotations]);
    if (entry.returnOrder === WITH_CONSUMER) addSlot(state.withConsumer, slot);
    else if (entry.returnOrder > 0) state.returnOrders.push([slot, entry.returnOrder]);
  }
  settled.push(...later.settled);
  state.returns.push(...later.returns);
  state.withConsumer.push(...later.withConsumer);
  state.returnOrders.push(...later.returnOrders);
  state.failures.push(...later.failures);
  state.retryTimes.push(...later.retryTimes);
  state.annotations.push(...later.annotations);
  return state;
}

function addSlot(ranges: SlotRange[], slot: number): void {
  const last = ranges.at(-1);
  if (last?.[1] === slot) last[1]++;
  else ranges.push([slot, slot + 1]);
}

export function isSettled({ settled }: AckState, slot: number): boolean {
  return settled.some(([start, end]) => start <= slot && slot < end);
}

export function settledCountOf({ settled }: AckState): number {
  return settled.reduce((count, [start, end]) => count + end - start, 0);
}

/** The slot must not be settled yet. The given state stays as it is, since a batch may be about to encode it. */
export function withSettled(state: AckState, slot: number): AckState {
  const last = state.settled.at(-1);
  const [earlier, start] = last?.[1] === slot ? [state.settled.slice(0, -1), last[0]] : [state.settled, slot];
  return { ...state, settled: [...earlier, [start, slot + 1]] };
}

/** The part of a state that is about this slot and later ones. */
export function ackStateFrom(state: AckState, firstSlot: number): AckState {
  const ranges = (all: SlotRange[]): SlotRange[] =>
    all.filter(([, end]) => end > firstSlot).map(([start, end]) => [Math.max(start, firstSlot), end]);
  const values = <Value>(all: SlotValue<Value>[]): SlotValue<Value>[] => all.filter(([slot]) => slot >= firstSlot);
  return {
    settled: ranges(state.settled),
    returns: values(state.returns),
    withConsumer: ranges(state.withConsumer),
    returnOrders: values(state.returnOrders),
    failures: values(state.failures),
    retryTimes: values(state.retryTimes),
    annotations: values(state.annotations),
  };
}

/** Writes three pairs of lists and then the annotations. Empty pairs and annotations at the end are left out. */
export function writeAckState(writer: Writer, state: AckState): void {
  const { settled, returns, withConsumer, returnOrders, failures, retryTimes, annotations } = state;
  const writeRange = ([start, end]: SlotRange): void => {
    writer.short(start);
    writer.short(end);
  };
  const writeCount = ([slot, count]: SlotValue): void => {
    writer.short(slot);
    writer.long(count);
  };
  const writeWide = ([slot, value]: SlotValue): void => {
    writer.short(slot);
    writer.longlong(value);
  };
  const hasThirdPair = failures.length + retryTimes.length + annotations.length > 0;
  writeList(writer, settled, writeRange);
  writeList(writer, returns, writeCount);
  if (withConsumer.length + returnOrders.length === 0 && !hasThirdPair) return;
  writeList(writer, withConsumer, writeRange);
  writeList(writer, returnOrders, writeWide);
  if (!hasThirdPair) return;
  writeList(writer, failures, writeCount);
  writeList(writer, retryTimes, writeWide);
  if (annotations.length === 0) return;
  writeList(writer, annotations, ([slot, table]) => {
    writer.short(slot);
    writer.bytes(table);
  });
}

export function readAckState(reader: Reader): AckState {
  const readRange = (): SlotRange => [reader.short(), reader.short()];
  const readCount = (): SlotValue => [reader.short(), reader.long()];
  const readWide = (): SlotValue => [reader.short(), reader.longlong()];
  const optional = <Item>(read: () => Item): Item[] => (reader.remaining === 0 ? [] : readList(reader, read));
  return {
    settled: readList(reader, readRange),
    returns: readList(reader, readCount),
    withConsumer: optional(readRange),
    returnOrders: optional(readWide),
    failures: optional(readCount),
    retryTimes: optional(readWide),
    annotations: optional((): SlotValue<Buffer> => [reader.short(), reader.bytes()]),
  };
}

/** `slots` start at `firstSlot`, and the state must say nothing about earlier ones. */
export function applyAckState(state: AckState, slots: Slots, firstSlot = 0): void {
  const assign = <Name extends keyof Entry>(values: SlotValue<Entry[Name]>[], name: Name): void => {
    for (const [slot, value] of values) {
      const entry = slots[slot - firstSlot];
      if (entry) entry[name] = value;
    }
  };
  for (const [start, end] of state.settled) slots.fill(undefined, start - firstSlot, end - firstSlot);
  for (const [start, end] of state.withConsumer) {
    for (const entry of slots.slice(start - firstSlot, end - firstSlot)) if (entry) entry.returnOrder = WITH_CONSUMER;
  }
  assign(state.returns, 'returns');
  assign([...state.returns, ...state.failures], 'failures');
  assign(state.returnOrders, 'returnOrder');
  assign(state.retryTimes, 'retryAtMs');
  assign(state.annotations, 'annotations');
}
