// Orders and places the slots of each column from top to bottom.

const ROW_GAP = 16;
const SWEEPS = 3;

export type Side = 'left' | 'right';

/** A place in a column, for a node or for an edge that passes through. */
export interface Slot {
  readonly column: number;
  /** The slots that it is linked to, in the column on each side. */
  readonly linked: Record<Side, Slot[]>;
  height: number;
  middle: number;
}

export const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;

/**
 * Sweeps right and left, sorting each column by its neighbours, which removes most crossings. The last sort goes left,
 * so that queues end up grouped by their dead-letter exchange, which usually means by service. Returns the bottom.
 */
export function arrangeRows(slots: Slot[], top: number): number {
  const columns: Slot[][] = [];
  for (const slot of slots) {
    columns[slot.column] ??= [];
    columns[slot.column]?.push(slot);
  }
  for (let count = 0; count < SWEEPS; count++) {
    for (const column of columns) sortAndAlign(column, 'left');
    for (const column of columns.toReversed()) sortAndAlign(column, 'right');
  }
  // The tallest column cannot spread, so the columns to its right follow it.
  const heights = columns.map((column) => column.reduce((sum, { height }) => sum + height + ROW_GAP, 0));
  const tallest = heights.indexOf(Math.max(...heights));
  for (const column of columns.slice(tallest + 1)) sortAndAlign(column, 'left');

  const highest = slots.reduce((y, { middle, height }) => Math.min(y, middle - height / 2), Infinity);
  for (const slot of slots) slot.middle += top - highest;
  return slots.reduce((y, { middle, height }) => Math.max(y, middle + height / 2), top);
}

/** Neighbouring slots that touch, and so move together. */
interface Run {
  readonly slots: Slot[];
  height: number;
  /** The sum, over its slots, of the top that would put each where it wants to be. */
  sumOfTops: number;
}

const topOf = ({ sumOfTops, slots }: Run): number => sumOfTops / slots.length;

/**
 * Puts each slot as near to the level of its neighbours as it can be without overlap. This is isotonic regression by
 * pooling adjacent violators.
 */
function sortAndAlign(column: Slot[], side: Side): void {
  for (const slot of column) {
    if (slot.linked[side].length > 0) slot.middle = mean(slot.linked[side].map(({ middle }) => middle));
  }
  column.sort((a, b) => a.middle - b.middle);

  const runs: Run[] = [];
  for (const slot of column) {
    let run: Run = { slots: [slot], height: slot.height + ROW_GAP, sumOfTops: slot.middle - slot.height / 2 };
    for (let above = runs.at(-1); above && topOf(above) + above.height > topOf(run); above = runs.at(-1)) {
      above.sumOfTops += run.sumOfTops - above.height * run.slots.length;
      above.height += run.height;
      above.slots.push(...run.slots);
      run = runs.pop() as Run;
    }
    runs.push(run);
  }
  for (const run of runs) {
    let y = topOf(run);
    for (const slot of run.slots) {
      slot.middle = y + slot.height / 2;
      y += slot.height + ROW_GAP;
    }
  }
}
