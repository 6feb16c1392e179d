import { preconditionFailed } from '../../message/errors.ts';
import { type Field, integerOf } from '../../message/field.ts';
import type { PartitionLog } from '../../storage/streams/partition-log.ts';
import { ageMsOf } from '../queue/arguments.ts';

/** Where to start reading: the value of `x-stream-offset`, with an age converted to a time. */
export type Start = 'first' | 'last' | 'next' | number | { readonly timeMs: number };

/** The argument must have been checked. */
export function startOf(given: Field | undefined, nowMs: number): Start {
  if (given?.type === 'T') return { timeMs: 1000 * Number(given.value) };
  return given?.type === 'S' ? startNamed(given.value, nowMs) : (integerOf(given) ?? 'next');
}

export function startNamed(name: string, nowMs: number): Start {
  if (name === 'first' || name === 'last' || name === 'next') return name;
  const ageMs = ageMsOf(name);
  if (ageMs === undefined) throw preconditionFailed(`'${name}' is none of first, last, next, or an age such as 1h`);
  return { timeMs: nowMs - ageMs };
}

/** Returns a promise only for a time, which needs a read. */
export function offsetsFor(start: Start, partitions: PartitionLog[]): number[] | Promise<number[]> {
  if (typeof start === 'object') return Promise.all(partitions.map((log) => log.offsetAt(start.timeMs)));
  return partitions.map(({ first, lastBatchStart, next }) =>
    typeof start === 'number'
      ? Math.min(Math.max(first, start), Number.MAX_SAFE_INTEGER)
      : { first, last: lastBatchStart, next }[start],
  );
}
