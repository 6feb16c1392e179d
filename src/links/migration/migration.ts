// Brings another broker's definitions and waiting messages into a running Leveret. docs/migrating.md describes it.
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { monotonicMs } from '../../runtime/real-time.ts';
import type { Api } from './api.ts';
import { objectionTo, type Plan, planDefinitions, subjectOf } from './definitions.ts';
import { LimitPolicy } from './limit-policy.ts';
import { QueueMigration } from './queue-migration.ts';
import { messagesIn, placeOf, type QueueCounts, type QueueName, type Report } from './report.ts';
import { SourceBroker } from './source-broker.ts';
import { type ListedQueue, queuesOf, type Sections, settingOf, surveyOf } from './survey.ts';

export interface MigrationOptions {
  readonly sourceUri: AmqpUri;
  readonly sourceApi: Api;
  readonly targetApi: Api;
  /** Undefined for all of them. */
  readonly vhost: string | undefined;
  readonly isCopy: boolean;
  readonly isDryRun: boolean;
  /** Whether to bring what would otherwise stay at the source, because it or a part of it could be lost. */
  readonly allowsLoss: boolean;
  /** How long to wait, in all, for the source to show that an earlier run has gone. */
  readonly releaseWaitMs: number;
  onProgress(counts: QueueCounts): void;
}

const OTHER_PROTOCOLS = /mqtt|stomp|stream/;

/** Fills in the report as it goes, so that there is one even if it throws. */
export async function migrate(options: MigrationOptions, report: Report): Promise<void> {
  const plan = await planOf(options, report);
  const broker = new SourceBroker(options.sourceUri);
  const limitPolicy = new LimitPolicy(plan);
  try {
    const vhosts = plan.source.definitions.vhosts?.map(({ name = '' }) => name) ?? [];
    if (plan.vhost !== undefined && !vhosts.includes(plan.vhost))
      throw new InvalidInput(`the source has no vhost '${plan.vhost}'`);
    await broker.checkIdentity(plan, plan.vhost === undefined ? vhosts : [plan.vhost]);
    const { isCopy, isDryRun, allowsLoss, onProgress } = options;
    const releasedByMs = monotonicMs() + options.releaseWaitMs;
    if (!isDryRun) await broker.untilOnlyRun(plan, releasedByMs);
    const definitions = await planDefinitions(plan);
    const objection = await objectionTo(plan, definitions);
    const run = { ...plan, broker, limitPolicy, isCopy, allowsLoss, releasedByMs, onProgress };
    const queues = queuesToRead(plan, definitions).map((queue) => new QueueMigration(run, queue));
    for (const { counts } of queues) report.queues.push(counts);
    reportUnseen(plan, definitions);
    if (isDryRun) {
      if (objection) report.problem('everything', objection);
      for (const queue of queues) await queue.preview();
      return;
    }
    if (objection) throw new InvalidInput(objection);
    for (const queue of queues) await queue.countAtStart();
    await plan.target.api.post('/definitions', definitions);
    report.hasImported = true;
    for (const queue of queues) await queue.bring();
    for (const queue of queues) await queue.recount();
    await limitPolicy.remove();
    await reportNewQueues(plan);
  } finally {
    limitPolicy.reportRemaining();
    await broker.close();
  }
}

async function planOf({ sourceApi, targetApi, vhost }: MigrationOptions, report: Report): Promise<Plan> {
  const target = { ...(await surveyOf(targetApi)), api: targetApi };
  if (!target.overview.leveret_version)
    throw new InvalidInput('the broker that is to get the messages is not a Leveret');
  const source = { ...(await surveyOf(sourceApi)), api: sourceApi };
  if (source.id === target.id)
    throw new InvalidInput(
      '--from-api leads to the broker that is to get the messages, and it cannot be its own source',
    );
  return { source, target, vhost, report };
}

/** In order of vhost, and within one, first the queues that `x-expires` would delete while they wait for their turn. */
function queuesToRead({ source, vhost, report }: Plan, definitions: Sections): ListedQueue[] {
  const declared = new Set(definitions.queues.map((queue) => placeOf(queue as QueueName)));
  const chosen = source.queues.filter((queue) => queue.vhost === (vhost ?? queue.vhost));
  for (const queue of chosen.filter((queue) => !declared.has(placeOf(queue)))) {
    const why = queue.exclusive ? 'it is exclusive to a connection, and goes with that' : 'Leveret does not have it';
    const subject = subjectOf('queues', queue);
    if (queue.messages) report.problem(subject, `${why}, so it keeps its ${messagesIn(queue.messages)} at the source`);
    else if (queue.exclusive) report.note(subject, why);
  }
  const expiryOf = (queue: ListedQueue): number => settingOf(queue, 'expires') ?? Number.MAX_VALUE;
  return chosen
    .filter((queue) => declared.has(placeOf(queue)))
    .sort((a, b) => a.vhost.localeCompare(b.vhost) || expiryOf(a) - expiryOf(b) || a.name.localeCompare(b.name));
}

async function reportNewQueues({ source, vhost, report }: Plan): Promise<void> {
  const known = new Set(source.queues.map(placeOf));
  for (const queue of await queuesOf(source.api))
    if (queue.vhost === (vhost ?? queue.vhost) && !queue.exclusive && !known.has(placeOf(queue)))
      report.problem(subjectOf('queues', queue), 'it was declared at the source meanwhile. Run this again');
}

/** What the source has, and this command cannot reach. */
function reportUnseen({ source, target, report }: Plan, definitions: Sections): void {
  const listed = new Set(source.queues.map(placeOf));
  for (const queue of definitions.queues.filter((queue) => !listed.has(placeOf(queue as QueueName))))
    report.problem(subjectOf('queues', queue), 'the source does not list it to this user, so its messages stay there');
  const protocols = new Set(source.overview.listeners?.map(({ protocol }) => protocol));
  for (const { protocol } of target.overview.listeners ?? []) protocols.delete(protocol);
  for (const protocol of [...protocols].filter((name) => OTHER_PROTOCOLS.test(name)))
    report.note(`protocol '${protocol}'`, 'the source listens for it, and Leveret does not');
}
