// The record of what has happened to a segment's entries since they were written.
import type { Reader } from '../../message/reader.ts';
import type { Writer } from '../../message/writer.ts';
import { readList, writeList } from '../format/record.ts';
import { WITH_CONSUMER } from './entry.ts';
import type { Slots } from './segment-format.ts';

type SlotRange = [start: number, end: number];
type SlotValue = [slot: number, value: number];

export interface AckState {
  readonly settled: SlotRange[];
  /** How often each entry has been returned, if it has. */
  readonly returns: SlotValue[];
  /** These two are filled only in a queue that tracks its deliveries. */
  readonly withConsumer: SlotRange[];
  readonly returnOrders: SlotValue[];
}

export const NO_ACKS: AckState = { settled: [], returns: [], withConsumer: [], returnOrders: [] };

/** `slots` start at `firstSlot`, and all before them are settled. `later` is the state of the slots after them. */
export function ackStateOf(slots: Slots, firstSlot = 0, later = NO_ACKS): AckState {
  const settled: SlotRange[] = firstSlot > 0 ? [[0, firstSlot]] : [];
  const state: AckState = { settled, returns: [], withConsumer: [], returnOrders: [] };
  for (let index = 0; index < slots.length; index++) {
    const [entry, slot] = [slots[index], firstSlot + index];
    if (!entry) {
      addSlot(settled, slot);
      continue;
    }
    if (entry.returns > 0) state.returns.push([slot, entry.returns]);
    if (entry.returnOrder === WITH_CONSUMER) addSlot(state.withConsumer, slot);
    else if (entry.returnOrder > 0) state.returnOrders.push([slot, entry.returnOrder]);
  }
  settled.push(...later.settled);
  state.returns.push(...later.returns);
  state.withConsumer.push(...later.withConsumer);
  state.returnOrders.push(...later.returnOrders);
  return state;
}

function addSlot(ranges: SlotRange[], slot: number): void {
  const last = ranges.at(-1);
  if (last?.[1] === slot) last[1]++;
  else ranges.push([slot, slot + 1]);
}

/** The part of a state that is about this slot and later ones. */
export function ackStateFrom(state: AckState, firstSlot: number): AckState {
  const ranges = (all: SlotRange[]): SlotRange[] =>
    all.filter(([, end]) => end > firstSlot).map(([start, end]) => [Math.max(start, firstSlot), end]);
  const values = (all: SlotValue[]): SlotValue[] => all.filter(([slot]) => slot >= firstSlot);
  return {
    settled: ranges(state.settled),
    returns: values(state.returns),
    withConsumer: ranges(state.withConsumer),
    returnOrders: values(state.returnOrders),
  };
}

export function writeAckState(writer: Writer, { settled, returns, withConsumer, returnOrders }: AckState): void {
  const writeRange = ([start, end]: SlotRange): void => {
    writer.short(start);
    writer.short(end);
  };
  writeList(writer, settled, writeRange);
  writeList(writer, returns, ([slot, count]) => {
    writer.short(slot);
    writer.long(count);
  });
  if (withConsumer.length + returnOrders.length === 0) return;
  writeList(writer, withConsumer, writeRange);
  writeList(writer, returnOrders, ([slot, order]) => {
    writer.short(slot);
    writer.longlong(order);
  });
}

export function readAckState(reader: Reader): AckState {
  const readRange = (): SlotRange => [reader.short(), reader.short()];
  const settled = readList(reader, readRange);
  const returns = readList(reader, (): SlotValue => [reader.short(), reader.long()]);
  if (reader.remaining === 0) return { ...NO_ACKS, settled, returns };
  const withConsumer = readList(reader, readRange);
  const returnOrders = readList(reader, (): SlotValue => [reader.short(), reader.longlong()]);
  return { settled, returns, withConsumer, returnOrders };
}

/** `slots` start at `firstSlot`, and the state must say nothing about earlier ones. */
export function applyAckState(state: AckState, slots: Slots, firstSlot = 0): void {
  for (const [start, end] of state.settled) slots.fill(undefined, start - firstSlot, end - firstSlot);
  for (const [slot, returns] of state.returns) {
    const entry = slots[slot - firstSlot];
    if (entry) entry.returns = returns;
  }
  for (const [start, end] of state.withConsumer) {
    for (const entry of slots.slice(start - firstSlot, end - firstSlot)) if (entry) entry.returnOrder = WITH_CONSUMER;
  }
  for (const [slot, order] of state.returnOrders) {
    const entry = slots[slot - firstSlot];
    if (entry) entry.returnOrder = order;
  }
}
