// Shrinks a program until removing any step, argument, property or flag would remove the difference too.
import type { FieldTable } from '../../src/message/field.ts';
import type { Step } from './program.ts';
import { divergenceIndexOf, judge, type Pair, type Verdict } from './verdict.ts';

export interface Shrunk {
  steps: Step[];
  verdict: Verdict;
}

/** Returns the smallest program found on which the brokers differ, which may be the original. */
export async function shrinkDifference(pair: Pair, original: Shrunk): Promise<Shrunk> {
  const differs = async (steps: Step[]): Promise<boolean> => {
    const [reference, subject] = await Promise.all([pair.reference(steps), pair.subject(steps)]);
    if (divergenceIndexOf(reference, subject) < 0) return false;
    return divergenceIndexOf(reference, await pair.reference(steps, { careful: true })) < 0;
  };
  const { reference, subject } = original.verdict;
  const lastStep = reference.observations[divergenceIndexOf(reference, subject)]?.step ?? original.steps.length;
  const history = await shrink(original.steps.slice(0, lastStep + 1), differs);
  // Two runs are weak evidence, so the last reductions may have traded the difference for a race.
  for (const steps of history.reverse()) {
    const verdict = await judge(pair, steps);
    if (verdict.kind === 'different') return { steps, verdict };
  }
  return original;
}

/** Returns each program that still failed, from the original to the smallest. */
async function shrink(start: Step[], fails: (steps: Step[]) => Promise<boolean>): Promise<Step[][]> {
  const history = [start];
  let steps = start;
  const attempt = async (candidate: Step[]): Promise<boolean> => {
    if (!(await fails(candidate))) return false;
    history.push(candidate);
    steps = candidate;
    return true;
  };
  const removeRuns = async (length: number): Promise<void> => {
    for (let end = steps.length; end > 0; end -= length) {
      await attempt([...steps.slice(0, Math.max(0, end - length)), ...steps.slice(end)]);
    }
  };
  const simplify = async (index: number): Promise<void> => {
    for (let choice = 0; ; ) {
      const simpler = simplifications(steps[index] as Step)[choice];
      if (!simpler) return;
      if (!(await attempt(steps.with(index, simpler)))) choice++;
    }
  };

  for (let length = steps.length >> 2; length > 1; length >>= 1) await removeRuns(length);
  for (let before = 0; before < history.length; ) {
    before = history.length;
    await removeRuns(1);
    for (let index = 0; index < steps.length; index++) await simplify(index);
  }
  return history;
}

function simplifications(step: Step): Step[] {
  const simpler: Step[] = withOneLess(step.method).map((method) => ({ ...step, method }) as Step);
  if (step.kind === 'settle' && step.pick !== 0) simpler.push({ ...step, pick: 0 });
  if (step.kind !== 'publish') return simpler;
  const entries = Object.entries(step.properties);
  const fewer = entries.map((_, index) => Object.fromEntries(entries.toSpliced(index, 1)));
  return [...simpler, ...[...fewer, ...withOneLess(step.properties)].map((properties) => ({ ...step, properties }))];
}

/** Returns copies of the fields, each with one flag cleared or one table entry removed. */
function withOneLess<Fields extends object>(fields: Fields): Fields[] {
  return Object.entries(fields).flatMap(([key, value]): Fields[] => {
    if (value === true) return [{ ...fields, [key]: false }];
    if (!(value instanceof Map)) return [];
    return [...value.keys()].map((name) => ({ ...fields, [key]: without(value, name) }));
  });
}

/**
 * The dead-letter arguments are removed together: an exchange without its key leads to other queues, and so to races.
 */
function without(table: FieldTable, name: string): FieldTable {
  const isRoute = (key: string) => key.startsWith('x-dead-letter-');
  return new Map([...table].filter(([key]) => key !== name && !(isRoute(key) && isRoute(name))));
}
