// Appends to one stream, seeks in it at a tenth of its size and at full size, and replays it: on Leveret, then RabbitMQ.
import { Command, InvalidArgumentError } from 'commander';
import { startRabbitMQ } from '../../compat/rabbitmq.ts';
import { type Outcome, passed, report } from '../../compat/report.ts';
import { rounded, whole } from '../../src/cli/perf/describe.ts';
import { BACKLOG_PEAK_MIB, parseCount, table, withinMemoryLimit } from '../figures.ts';
import type { BrokerProcess } from '../generator.ts';
import { Leveret } from '../leveret.ts';
import type { BrokerName } from '../speed/plan.ts';
import { hardware } from '../speed/tables.ts';
import { type Figures, measure, tenthOf } from './measure.ts';
import { ACK_BATCH, PREFETCH, SEEKS, TRAFFIC } from './plan.ts';

/** A tenth of this must exceed the window, or no checkpoint would be sure to have messages after it. */
const MIN_MESSAGES = 100_000;

const flags = new Command('npm run bench -- streams')
  .option('--messages <n>', "size of Leveret's stream", parseSize, 10_000_000)
  .option('--rabbitmq-messages <n>', "size of RabbitMQ's stream, if that is less", parseSize, 1_000_000)
  .parse()
  .opts<{ messages: number; rabbitmqMessages: number }>();
await report(outcomes());

function parseSize(text: string): number {
  if (parseCount(text) >= MIN_MESSAGES) return Number(text);
  throw new InvalidArgumentError(`Give at least ${MIN_MESSAGES}.`);
}

async function* outcomes(): AsyncGenerator<Outcome> {
  const ours = await measureAndStop('Leveret', await Leveret.start(), flags.messages);
  const theirs = await measureAndStop(
    'RabbitMQ',
    await startRabbitMQ(),
    Math.min(flags.messages, flags.rabbitmqMessages),
  );
  console.log(describe(ours, theirs));

  const peakMiB = Math.max(ours.appendMiB, ours.seekMiB, ours.replayMiB);
  yield withinMemoryLimit(`a broker with ${whole(ours.messages)} messages`, peakMiB, BACKLOG_PEAK_MIB);
  for (const [by, figure] of [
    ['offset', 'byOffsetMs'],
    ['time', 'byTimeMs'],
  ] as const) {
    const growth = ours.seekAtFull[figure] / ours.seekAtTenth[figure];
    yield passed(
      `a seek by ${by} takes ${rounded(growth)} times as long at ${whole(ours.messages)} as at ${whole(tenthOf(ours.messages))}`,
    );
  }
}

async function measureAndStop(
  name: BrokerName,
  broker: BrokerProcess & { stop(): Promise<void> },
  messages: number,
): Promise<Figures> {
  try {
    return await measure(name, broker, messages);
  } finally {
    await broker.stop();
  }
}

function describe(ours: Figures, theirs: Figures): string {
  const row = (name: string, show: (figures: Figures) => string): string[] => [name, show(ours), show(theirs)];
  const times = (rate: 'appendRate' | 'replayRate'): string => rounded(ours[rate] / theirs[rate]);
  const rows = [
    ['', 'Leveret', 'RabbitMQ'],
    row(`Messages of ${TRAFFIC.bodyBytes} B`, ({ messages }) => whole(messages)),
    row('Append, messages a second', ({ appendRate }) => whole(appendRate)),
    row('Replay, messages a second', ({ replayRate }) => whole(replayRate)),
    row('Peak RssAnon while appending, MiB', ({ appendMiB }) => whole(appendMiB)),
    row('Peak RssAnon while seeking, MiB', ({ seekMiB }) => whole(seekMiB)),
    row('Peak RssAnon while replaying, MiB', ({ replayMiB }) => whole(replayMiB)),
    row('Seek by offset at a tenth of the size, ms', ({ seekAtTenth }) => rounded(seekAtTenth.byOffsetMs)),
    row('Seek by offset at full size, ms', ({ seekAtFull }) => rounded(seekAtFull.byOffsetMs)),
    row('Seek by time at a tenth of the size, ms', ({ seekAtTenth }) => rounded(seekAtTenth.byTimeMs)),
    row('Seek by time at full size, ms', ({ seekAtFull }) => rounded(seekAtFull.byTimeMs)),
  ];
  return [
    `\n${table(rows)}\n`,
    `Leveret appends at ${times('appendRate')} times RabbitMQ's rate, and replays at ${times('replayRate')} times.`,
    ...(theirs.messages < ours.messages
      ? ['RabbitMQ was given fewer messages, to keep the run short: see --rabbitmq-messages.']
      : []),
    `Both over AMQP 0-9-1, after a warm-up: ${whole(TRAFFIC.window)} confirms outstanding, a prefetch of ${whole(PREFETCH)}, one ack for ${ACK_BATCH} or more.`,
    `A seek lasts from basic.consume to the first delivery. Each figure is the median of ${SEEKS}, to random places.`,
    'A timestamp is in whole seconds, so there are only as many places to seek by time as the append took seconds.',
    `Hardware: ${hardware()}.\n`,
  ].join('\n');
}
