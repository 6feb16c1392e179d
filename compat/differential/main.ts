// Runs generated programs on a reference broker and a subject, and reports where their clients saw different things.
import { Command, InvalidArgumentError, Option } from 'commander';
import { DEFAULT_VERSION_NAME, VERSION_NAMES, type VersionName } from '../../src/core/version/versions.ts';
import { alreadyRunning, startLeveret, startReference } from './brokers.ts';
import { FEATURES, type Feature } from './generator/features.ts';
import { generate } from './generator/generate.ts';
import { describeDivergence, Summary } from './report.ts';
import { runProgram } from './run.ts';
import { shrinkDifference } from './shrink.ts';
import { Target } from './target.ts';
import { judge, type Pair } from './verdict.ts';
import { fitToVersion } from './versions.ts';

interface Options {
  seed: number;
  programs: number;
  steps: number;
  jobs: number;
  maxDifferences: number;
  rabbitmqVersion: VersionName;
  with?: Feature[];
  reference?: string;
  subject?: string;
  disk?: boolean;
  showRaces?: boolean;
}

const PROGRESS_EVERY = 250;

function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

function amqpUrl(text: string): string {
  if (!text.startsWith('amqp://') || !URL.canParse(text)) throw new InvalidArgumentError('It must be an amqp:// URL.');
  return text;
}

const options = new Command('npm run compat -- differential')
  .option('--seed <n>', 'the seed of the first program; each next one has the next seed', positiveInteger, 1)
  .option('--programs <n>', 'how many programs to run', positiveInteger, 200)
  .option('--steps <n>', 'steps in a program, not counting acks, nacks and rejects', positiveInteger, 55)
  .option('--jobs <n>', 'how many programs run at once', positiveInteger, 6)
  .option('--max-differences <n>', 'start no more programs after this many differences', positiveInteger, 10)
  .addOption(new Option('--with <feature...>', 'features that every program has').choices(FEATURES))
  .addOption(
    new Option('--rabbitmq-version <version>', 'for both brokers').choices(VERSION_NAMES).default(DEFAULT_VERSION_NAME),
  )
  .option('--reference <url>', 'the broker that is right (default: start RabbitMQ)', amqpUrl)
  .option('--subject <url>', 'the broker under test (default: Leveret, in this process)', amqpUrl)
  .option('--disk', 'keep that Leveret in LevelDB instead of memory')
  .option('--show-races', 'print the programs on which the reference disagreed with itself')
  .parse()
  .opts<Options>();

async function compare(pair: Pair): Promise<Summary> {
  const summary = new Summary();
  const interruption = new AbortController();
  // Running programs still finish, so that they leave nothing behind on the brokers.
  process.once('SIGINT', () => interruption.abort());
  const required = options.with ? ` --with ${options.with.join(' ')}` : '';
  let started = 0;

  const work = async (): Promise<void> => {
    while (started < options.programs && summary.differences < options.maxDifferences && !interruption.signal.aborted) {
      const seed = options.seed + started++;
      const steps = fitToVersion(generate(seed, options.steps, options.with), options.rabbitmqVersion);
      const verdict = await judge(pair, steps);
      summary.add(seed, verdict);
      if (summary.programs % PROGRESS_EVERY === 0) console.error(`${summary.programs} of ${options.programs} programs`);
      const repeat = `--seed ${seed} --steps ${options.steps} --programs 1 --rabbitmq-version ${options.rabbitmqVersion}${required}`;
      if (verdict.kind === 'raced' && options.showRaces) console.log(describeDivergence(`Race (${repeat})`, verdict));
      if (verdict.kind === 'undecided') console.log(describeDivergence(`Undecided (${repeat})`, verdict));
      if (verdict.kind !== 'different') continue;
      const shrunk = await shrinkDifference(pair, { steps, verdict });
      const heading = `Difference (${repeat}), shrunk from ${steps.length} steps to ${shrunk.steps.length}`;
      console.log(describeDivergence(heading, shrunk.verdict));
    }
  };
  await Promise.all(Array.from({ length: options.jobs }, work));
  return summary;
}

const endings: (() => Promise<void>)[] = [];
try {
  const referenceBroker = options.reference
    ? alreadyRunning(options.reference)
    : await startReference(options.rabbitmqVersion);
  endings.push(() => referenceBroker.stop());
  const subjectBroker = options.subject
    ? alreadyRunning(options.subject)
    : await startLeveret(referenceBroker.url, !!options.disk, options.rabbitmqVersion);
  endings.push(() => subjectBroker.stop());
  const reference = new Target(referenceBroker.url, options.rabbitmqVersion);
  const subject = new Target(subjectBroker.url, options.rabbitmqVersion);
  endings.push(
    () => reference.close(),
    () => subject.close(),
  );

  const summary = await compare({
    reference: (steps, how) => runProgram(reference, steps, how),
    subject: (steps, how) => runProgram(subject, steps, how),
  });
  console.log(String(summary));
  process.exitCode = summary.passed && summary.programs === options.programs ? 0 : 1;
} catch (error) {
  console.error(`The comparison could not go on: ${error}`);
  process.exitCode = 2;
} finally {
  for (const end of endings.reverse()) await end().catch((error) => console.error(`could not tidy up: ${error}`));
}
