// Runs the stream benchmark on one broker. Both brokers get the same jobs from the same generator.
import { fileURLToPath } from 'node:url';
import { whole } from '../../src/cli/perf/describe.ts';
import { field, tableOf } from '../../src/message/field.ts';
import { callExpectingOk, openClient } from '../client.ts';
import { peak } from '../figures.ts';
import { type BrokerProcess, runForJson } from '../generator.ts';
import { untilQuiet, watchingMemory } from '../process-stats.ts';
import { progress } from '../speed/comparison.ts';
import type { BrokerName } from '../speed/plan.ts';
import type { AppendResult, ReplayResult, SeekTimes, Task } from './plan.ts';

export type Figures = Awaited<ReturnType<typeof measure>>;

const LOAD = fileURLToPath(new URL('load.ts', import.meta.url));
const WARM_UP_MESSAGES = 100_000;
const STREAM_TYPE = tableOf({ 'x-queue-type': field.string('stream') });

export const tenthOf = (messages: number): number => Math.ceil(messages / 10);

export async function measure(name: BrokerName, { url, pid }: BrokerProcess, messages: number) {
  const run = async <Result>(stream: string, task: Task): Promise<Result & { peakMiB: number }> => {
    await untilQuiet([pid]);
    progress(`${task.task} ${stream}`, name, `${whole(task.messages)} messages`);
    const job = JSON.stringify({ url, stream, ...task });
    const [result, samples] = await watchingMemory(pid, () => runForJson<Result>([...process.execArgv, LOAD, job]));
    return { ...result, peakMiB: peak(samples) };
  };

  const client = await openClient(url);
  for (const queue of ['warm-up', 'log'])
    await callExpectingOk(client, 1, 'queue.declare', { queue, durable: true, arguments: STREAM_TYPE });
  await client.close();

  const few = Math.min(WARM_UP_MESSAGES, messages);
  await run('warm-up', { task: 'append', from: 0, messages: few });
  await run('warm-up', { task: 'replay', messages: few });

  const tenth = tenthOf(messages);
  const start = await run<AppendResult>('log', { task: 'append', from: 0, messages: tenth });
  const seekAtTenth = await run<SeekTimes>('log', { task: 'seek', messages: tenth, checkpoints: start.checkpoints });
  const rest = await run<AppendResult>('log', { task: 'append', from: tenth, messages });
  const checkpoints = [...start.checkpoints, ...rest.checkpoints];
  const seekAtFull = await run<SeekTimes>('log', { task: 'seek', messages, checkpoints });
  const replayed = await run<ReplayResult>('log', { task: 'replay', messages });
  return {
    messages,
    appendRate: messages / (start.seconds + rest.seconds),
    replayRate: messages / replayed.seconds,
    appendMiB: Math.max(start.peakMiB, rest.peakMiB),
    seekMiB: Math.max(seekAtTenth.peakMiB, seekAtFull.peakMiB),
    replayMiB: replayed.peakMiB,
    seekAtTenth,
    seekAtFull,
  };
}
