import { useMemo, useRef } from 'preact/hooks';

const WINDOW_MS = 5 * 60_000;
/** A change triggers an extra poll, and a rate over so short a time would be noise. */
const MIN_GAP_MS = 1000;

export interface Reading<Data> {
  readonly atMs: number;
  readonly data: Data;
}

/** Returns the responses of the last few minutes, oldest first. */
export function useReadings<Data>(data: Data | undefined): Reading<Data>[] {
  const kept = useRef<Reading<Data>[]>([]);
  return useMemo(() => {
    const atMs = Date.now();
    if (data !== undefined && atMs - (kept.current.at(-1)?.atMs ?? 0) >= MIN_GAP_MS) {
      kept.current = [...kept.current.filter((reading) => atMs - reading.atMs <= WINDOW_MS), { atMs, data }];
    }
    return kept.current;
  }, [data]);
}

/** Returns each reading's rate per second. It is null for the first, and where a restart has reset the total. */
export function ratesOf<Data>(readings: Reading<Data>[], totalOf: (data: Data) => number): (number | null)[] {
  return readings.map(({ atMs, data }, index) => {
    const before = readings[index - 1];
    if (!before) return null;
    const growth = totalOf(data) - totalOf(before.data);
    return growth < 0 ? null : (1000 * growth) / (atMs - before.atMs);
  });
}
