// Decides whether two brokers differ on a program, given that the reference does not always agree with itself.
import type { Step } from './program.ts';
import type { RunOptions, Trace } from './run.ts';

export type Runner = (steps: Step[], options?: RunOptions) => Promise<Trace>;

export interface Pair {
  reference: Runner;
  subject: Runner;
}

export interface Verdict {
  /**
   * - `same`: the first runs agreed.
   * - `raced`: the reference disagreed with itself, and one of its runs was the subject's from start to end.
   * - `undecided`: no run of the reference was the subject's, but it disagreed with itself where they diverge.
   * - `different`: where they diverge, the reference gave the same answer every time.
   */
  kind: 'same' | 'raced' | 'undecided' | 'different';
  /** Unless the kind is `same`, a run of the reference that diverges from the subject's. */
  reference: Trace;
  subject: Trace;
}

const WITNESSES = 6;
const MAX_RERUNS = 24;

/** The index of the first observation that differs, or -1. */
export function divergenceIndexOf(left: Trace, right: Trace): number {
  const length = Math.max(left.observations.length, right.observations.length);
  for (let index = 0; index < length; index++) if (answerAt(left, index) !== answerAt(right, index)) return index;
  return -1;
}

function answerAt({ observations }: Trace, index: number): string | undefined {
  return observations[index]?.seen.join('\n');
}

export async function judge(pair: Pair, steps: Step[]): Promise<Verdict> {
  const [first, subject] = await Promise.all([pair.reference(steps), pair.subject(steps)]);
  if (divergenceIndexOf(first, subject) < 0) return { kind: 'same', reference: first, subject };

  // The witnesses are the reruns that matched the subject's run for longest.
  let witnesses: Trace[] = [];
  let furthest = -1;
  const unanimous = () => new Set(witnesses.map((witness) => answerAt(witness, furthest))).size === 1;
  for (let rerun = 0; rerun < MAX_RERUNS; rerun++) {
    const reference = await pair.reference(steps, { careful: true });
    const divergence = divergenceIndexOf(reference, subject);
    if (divergence < 0) return { kind: 'raced', reference: first, subject };
    if (divergence > furthest) [furthest, witnesses] = [divergence, []];
    if (divergence === furthest) witnesses.push(reference);
    if (witnesses.length >= WITNESSES && unanimous()) break;
  }
  const stable = witnesses.length > 1 && unanimous();
  return { kind: stable ? 'different' : 'undecided', reference: witnesses[0] ?? first, subject };
}
