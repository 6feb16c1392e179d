// The kit's `broker.messages`: the toolbox, with every right.
import { writeFile } from 'node:fs/promises';
import { Access } from '../../auth/access.ts';
import { OPERATOR } from '../../auth/user.ts';
import type { Broker } from '../../core/broker/broker.ts';
import { Stream } from '../../core/stream/stream.ts';
import { lineOf } from '../../core/toolbox/line-format.ts';
import { type Action, type JobReport, SKIP_REASONS } from '../../core/toolbox/report.ts';
import { prepareJob, type Reading, type SelectionRequest, selectionOf } from '../../core/toolbox/request.ts';
import { readableQueue } from '../../core/toolbox/rights.ts';
import { examine } from '../../core/toolbox/selection.ts';
import { delayedSource, type Found, placeOf, queueSource } from '../../core/toolbox/source.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { messageOf } from '../embedded/messaging.ts';
import { importFile, placementIn } from '../test-controls/message-file.ts';
import type { TestControls } from '../test-controls/test-controls.ts';
import { checkArguments } from './message-options.ts';
import type {
  CountOptions,
  DeleteOptions,
  JobResult,
  ReadOptions,
  ReplayOptions,
  TestMessages,
} from './message-types.ts';

const DEFAULT_LIST_LIMIT = 1000;

type AnyJobOptions = CountOptions & DeleteOptions & ReplayOptions;

export function messagesOf(broker: Broker, controls: TestControls): TestMessages {
  /** What a client has sent before the call must have arrived. */
  async function readingOf(name: string, options: ReadOptions): Promise<Reading> {
    const vhostName = broker.vhost(options.vhost ?? broker.settings.defaultVhost).name;
    await controls.settle(vhostName);
    const [vhost, access] = [broker.vhost(vhostName), new Access(OPERATOR, vhostName)];
    const source = options.delayed
      ? delayedSource(vhost, name, () => true)
      : queueSource(vhost, readableQueue(vhost, name, access));
    return { vhost, source, authorize: () => access };
  }

  async function runJob(action: Action, name: string, options: AnyJobOptions): Promise<JobReport> {
    const { to, by, all, limit, rate, dryRun: isDryRun } = options;
    const reading = await readingOf(name, options);
    const request = { ...requestOf(reading, options), action, to, by, all, limit, rate, isDryRun };
    const job = (await prepareJob(broker, reading, request))();
    await job.ended;
    const { state, done, reason } = job.report;
    if (state !== 'done') throw new Error(`The ${action} stopped after ${done} messages: ${reason}.`);
    return job.report;
  }

  async function change(action: Action, names: string[], options: AnyJobOptions = {}): Promise<JobResult> {
    checkArguments(action, names, options);
    const [name = '', to = options.to] = names;
    const { matched, done, skipped, targets } = await runJob(action, name, { ...options, to });
    return { matched, done, skipped, targets };
  }

  return {
    async list(name, options = {}) {
      checkArguments('list', [name], options);
      const found = await find(await readingOf(name, options), options, options.limit ?? DEFAULT_LIST_LIMIT);
      return found.map(({ message, id, state, redelivered, deliveryCount, partition }) =>
        Object.assign(messageOf(message), { id, state, redelivered, deliveryCount, partition }),
      );
    },
    async count(name, options = {}) {
      checkArguments('count', [name], options);
      const { done, groups, skipped } = await runJob('count', name, options);
      if (skipped.too_large) throw tooLarge();
      return { count: done, groups: groups ?? [] };
    },
    move: (from, to, options) => change('move', [from, to], options),
    copy: (from, to, options) => change('copy', [from, to], options),
    delete: (name, options) => change('delete', [name], options),
    replay: (name, options) => change('replay', [name], options),
    async export(name, file, options = {}) {
      checkArguments('export', [name, file], options);
      const reading = await readingOf(name, options);
      const found = await find(reading, options, options.limit ?? Infinity);
      const lines = found.map((one) => `${lineOf(one.message, placeOf(reading.vhost, reading.source, one))}\n`);
      await writeFile(file, lines, { flag: 'wx', mode: 0o600 });
      return lines.length;
    },
    async import(file, options = {}) {
      checkArguments('import', [file], options);
      await controls.settle(options.vhost);
      const place = placementIn(broker);
      const how = { vhostFor: (named: string | undefined) => options.vhost ?? place(named), queue: options.queue };
      await importFile(broker, file, { ...how, isDryRun: true });
      return importFile(broker, file, how);
    },
  };
}

function requestOf({ source }: Reading, { where = [], ids, offset, since, partition }: ReadOptions): SelectionRequest {
  const common = { where: [where].flat(), ids, partition };
  if (since) return { ...common, start: { timeMs: since.getTime() } };
  return source.queue instanceof Stream ? { ...common, start: offset } : { ...common, skip: offset };
}

async function find(reading: Reading, options: ReadOptions, limit: number): Promise<Found[]> {
  const found: Found[] = [];
  for await (const { subject, matches } of examine(await selectionOf(reading, requestOf(reading, options)))) {
    if (matches === undefined) throw tooLarge();
    if (matches && found.push(subject.found) === limit) break;
  }
  return found;
}

/** A test must not pass on a result that leaves messages out. */
const tooLarge = (): Error => new InvalidInput(`some messages cannot be judged, because ${SKIP_REASONS.too_large}`);
