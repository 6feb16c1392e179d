// Runs each shape of overload at full size and at a tenth, under a small heap, and checks the stated limits.

import { Argument, Command } from 'commander';
import { startRabbitMQ } from '../../compat/rabbitmq.ts';
import { failed, messageOf, type Outcome, passed, report } from '../../compat/report.ts';
import { rounded, whole } from '../../src/cli/perf/describe.ts';
import { SMALL_HEAP, STATED_LIMITS, table } from '../figures.ts';
import { Leveret } from '../leveret.ts';
import { LoadClient } from '../load-client.ts';
import { Probe, type Readings } from '../probe/probe.ts';
import { CONSUMER_SHAPES } from './consumers.ts';
import { POSTGRES_SHAPES } from './postgres.ts';
import { RESOURCE_SHAPES } from './resources.ts';
import type { Shape } from './shape.ts';
import { WIDE_SHAPES } from './width.ts';

const SHAPES = [...WIDE_SHAPES, ...CONSUMER_SHAPES, ...RESOURCE_SHAPES, ...POSTGRES_SHAPES];
/** Less than this at full size is too little to tell growth from noise. */
const NEGLIGIBLE = { cpuMs: 500, writtenMiB: 10 };

type Result = Readings & { remark: string | undefined };
type Broker = Pick<Leveret, 'url' | 'pid' | 'stop'> & { restart(): Promise<void> };

const program = new Command('npm run bench -- overload')
  .addArgument(new Argument('[shape...]', 'what to run (default: all)').choices(SHAPES.map(({ name }) => name)))
  .option('--no-rabbitmq', 'leave RabbitMQ out')
  .option('--broker-args <flags>', `Node's flags for Leveret, such as "--cpu-prof"`, '')
  .parse();
const flags = program.opts<{ rabbitmq: boolean; brokerArgs: string }>();
const probe = new Probe();
const rows = [
  ['Shape', 'Peak MiB', 'A tenth', 'Stall ms', 'A tenth', 'CPU s', 'Growth', 'Written MiB', 'Growth', 'RabbitMQ'],
];

await report(outcomes());
probe.close();
console.log(`\n${table(rows)}`);

async function* outcomes(): AsyncGenerator<Outcome> {
  for (const shape of SHAPES.filter(({ name }) => program.args.length === 0 || program.args.includes(name))) {
    const title = `${shape.name}: ${shape.description}`;
    try {
      const [tenth, full] = [await onLeveret(shape, 0.1), await onLeveret(shape, 1)];
      const theirs =
        shape.runsOnRabbitMQ && flags.rabbitmq ? await measure(shape, 1, await startRabbitMQ()) : undefined;
      rows.push(rowOf(shape, tenth, full, theirs));
      console.error(rows.at(-1)?.join(' | '));
      const misses = missesOf(tenth, full);
      const named = full.remark ? `${title}; ${full.remark}` : title;
      yield misses.length === 0 ? passed(named) : failed(named, misses.join('\n'));
    } catch (thrown) {
      yield failed(title, messageOf(thrown));
    }
  }
}

async function onLeveret(shape: Shape, size: number): Promise<Result> {
  const { cleanUp, ...options } = (await shape.prepare?.()) ?? {};
  try {
    const leveret = await Leveret.start([SMALL_HEAP, ...(flags.brokerArgs.match(/\S+/g) ?? [])], options);
    const result = await measure(shape, size, leveret);
    // Writes that fail on a full disk are logged as errors, and rightly so.
    if (leveret.errors.length > 0 && !options.parentDir) throw new Error(`it logged: ${leveret.errors[0]}`);
    return result;
  } finally {
    await cleanUp?.();
  }
}

async function measure(shape: Shape, size: number, broker: Broker): Promise<Result> {
  const clients: LoadClient[] = [];
  const leveret = broker as Leveret;
  let before = { peakMiB: 0, stallMs: 0 };
  probe.follow(() => ({ pid: broker.pid, url: broker.url, hasEventLoop: broker instanceof Leveret }));
  await probe.read();
  try {
    const remark = await shape.run({
      leveret,
      scaled: (count) => Math.round(count * size),
      restart: () => broker.restart(),
      async client(vhost = '/') {
        const client = await LoadClient.open(
          Object.assign(new URL(broker.url), { pathname: encodeURIComponent(vhost) }).href,
        );
        clients.push(client);
        return client;
      },
      async startCounting() {
        before = await probe.read();
      },
    });
    const { peakMiB, stallMs, ...rest } = await probe.read();
    return { ...rest, remark, peakMiB: Math.max(peakMiB, before.peakMiB), stallMs: Math.max(stallMs, before.stallMs) };
  } finally {
    for (const client of clients) client.destroy();
    await broker.stop();
  }
}

function missesOf(tenth: Result, full: Result): string[] {
  const misses: string[] = [];
  for (const figure of ['peakMiB', 'stallMs'] as const) {
    const worst = Math.max(tenth[figure], full[figure]);
    if (worst > STATED_LIMITS[figure])
      misses.push(`${figure} is ${whole(worst)}, and the limit is ${STATED_LIMITS[figure]}`);
  }
  // The bytes written are shown and not judged. They include LevelDB's compactions, which a small run never reaches.
  const growth = full.cpuMs / tenth.cpuMs;
  if (growth > STATED_LIMITS.growth && full.cpuMs > NEGLIGIBLE.cpuMs)
    misses.push(`cpuMs grows ${rounded(growth)} times`);
  return misses;
}

function rowOf({ name }: Shape, tenth: Result, full: Result, theirs: Result | undefined): string[] {
  const growthOf = (figure: keyof typeof NEGLIGIBLE): string =>
    full[figure] > NEGLIGIBLE[figure] ? (full[figure] / tenth[figure]).toFixed(1) : '';
  return [
    name,
    ...[full.peakMiB, tenth.peakMiB, full.stallMs, tenth.stallMs].map(whole),
    ...[(full.cpuMs / 1000).toFixed(1), growthOf('cpuMs'), whole(full.writtenMiB), growthOf('writtenMiB')],
    theirs ? `${whole(theirs.peakMiB)} MiB, ${whole(theirs.stallMs)} ms, ${(theirs.cpuMs / 1000).toFixed(1)} s` : '',
  ];
}
