// How a database's tables are arranged, and which of them LevelDB will compact next.
import { groupBy } from '../../../runtime/multimap.ts';
import type { Manifest, Table } from './manifest.ts';

/** The tables of each level, in key order. Those of level 0 overlap, so each counts as a level. */
export function levelsOf(tables: Table[]): Table[][] {
  const sorted = tables.toSorted((a, b) => a.smallest.compare(b.smallest));
  return [...groupBy(sorted, ({ level, number }) => (level === 0 ? -number : level)).values()];
}

/** The place of a level's first table that ends at this key or after it. */
export function firstReaching(level: Table[], key: Buffer): number {
  let [low, high] = [0, level.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((level[middle] as Table).largest.compare(key) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A compaction of level 0 takes all of it and of level 1, and may start the moment that LevelDB opens. */
export const isInTopLevels = ({ level }: Table): boolean => level <= 1;

/**
 * The tables that compactions will read, about in that order: the top levels, each other level's next table with those
 * below it, and then the rest. A table that overlaps none in the next level is moved there unread.
 */
export function tablesMergedSoon({ tables, compactPointers }: Manifest): Table[] {
  const levels = new Map(levelsOf(tables).map((level) => [level[0]?.level, level]));
  const overlapping = ({ level, smallest, largest }: Table, step: 1 | -1): Table[] => {
    const other = levels.get(level + step) ?? [];
    const reached = other.slice(firstReaching(other, smallest), firstReaching(other, largest) + 1);
    return reached.filter((table) => table.smallest.compare(largest) <= 0);
  };
  const next = [...levels].flatMap(([number = 0, level]) => {
    const pointer = compactPointers.get(number);
    const table = level.find(({ largest }) => !pointer || largest.compare(pointer) > 0) ?? level[0];
    return table ? [table, ...overlapping(table, 1)] : [];
  });
  const later = tables.filter((table) => overlapping(table, -1).length + overlapping(table, 1).length > 0);
  return [...new Set([...tables.filter(isInTopLevels), ...next, ...later.sort((a, b) => a.level - b.level)])];
}
