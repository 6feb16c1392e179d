import { inspect } from 'node:util';
import { INPUTS_PER_ROUND, Round } from './round.ts';
import { Tally } from './tally.ts';

interface Failure {
  /** The flags that play it again. */
  readonly replay: string;
  readonly fault: string;
}

const MAX_FAILURES = 10;

/** Plays one round for each seed from the first up, until the inputs are used up or enough has failed. */
export async function fuzz(firstSeed: number, inputs: number, onRound = (_seed: number, _played: number) => {}) {
  const tally = new Tally();
  const failures: Failure[] = [];
  let played = 0;
  for (let seed = firstSeed; played < inputs && failures.length < MAX_FAILURES; seed++) {
    onRound(seed, played);
    const size = Math.min(INPUTS_PER_ROUND, inputs - played);
    const [fault] = await faultsOf(new Round(seed, tally), size);
    if (fault) failures.push({ replay: `--seed ${seed} --inputs ${size}`, fault });
    played += size;
  }
  return { tally, failures };
}

async function faultsOf(round: Round, inputs: number): Promise<string[]> {
  const onUncaught = (thrown: unknown) => round.onFault(`uncaught: ${inspect(thrown)}`);
  process.on('uncaughtException', onUncaught).on('unhandledRejection', onUncaught);
  await round.play(inputs).catch(onUncaught);
  process.off('uncaughtException', onUncaught).off('unhandledRejection', onUncaught);
  return round.faults;
}
