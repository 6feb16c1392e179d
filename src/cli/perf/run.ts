import { randomBytes } from 'node:crypto';
import type { ClientConnection } from '../../protocols/amqp091/client/connection.ts';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import { directUriOf } from '../amqp-uri.ts';
import { drain, fill } from './backlog.ts';
import { Route } from './route.ts';
import { Session } from './session.ts';
import { type ClientPair, runTimed, type TimedResult } from './timed.ts';
import type { Workload } from './workloads.ts';

export interface RunOptions {
  readonly seconds: number;
  readonly warmUpSeconds: number;
  /** The size of a fill or a drain. */
  readonly messages: number;
  readonly window?: number | undefined;
  readonly rate?: number | undefined;
  /** A queue that outlasts the run, so that the broker can be restarted between a fill and a drain. */
  readonly queue?: string | undefined;
  /** The process id of a broker on this Linux machine, whose CPU time is then measured too. */
  readonly brokerPid?: number | undefined;
  readonly stallTimeoutMs?: number;
  readonly signal?: AbortSignal;
  /** Called each second with the run's status. */
  readonly onProgress?: ((status: string) => void) | undefined;
}

export interface Result extends TimedResult {
  readonly window: number;
}

const DEFAULT_STALL_TIMEOUT_MS = 30_000;

/** Runs a workload on temporary queues. Rejects if a message is lost or misrouted, or if the broker stalls. */
export async function runWorkload(address: string, workload: Workload, options: RunOptions): Promise<Result> {
  const uri = directUriOf(address);
  const { stallTimeoutMs = DEFAULT_STALL_TIMEOUT_MS, signal, onProgress } = options;
  const keptQueue = workload.kind === 'timed' ? undefined : options.queue;
  const clientPairs = clientPairsOf(workload, keptQueue, options);
  const session = new Session(uri, { stallTimeoutMs, signal });
  const progress = setInterval(() => onProgress?.(session.status()), 1000);
  let mustRemove = false;
  try {
    const admin = await session.connect();
    mustRemove = keptQueue === undefined;
    for (const { route } of clientPairs) await route.declare(admin);
    const measured = await measure(session, admin, workload, clientPairs, options);
    await expectReady(admin, clientPairs, workload.kind === 'fill' ? options.messages : 0, 'at the end');
    if (mustRemove) await remove(admin, clientPairs);
    await admin.close();
    return { ...measured, window: clientPairs[0].traffic.window };
  } catch (error) {
    session.end();
    if (mustRemove) await removeAfterFailure(uri, clientPairs, stallTimeoutMs);
    throw error;
  } finally {
    clearInterval(progress);
    session.end();
  }
}

type ClientPairs = [ClientPair, ...ClientPair[]];

async function measure(
  session: Session,
  admin: ClientConnection,
  { kind }: Workload,
  clientPairs: ClientPairs,
  options: RunOptions,
) {
  if (kind === 'timed') return runTimed(session, clientPairs, options);
  if (kind === 'fill' || options.queue === undefined) {
    await expectReady(admin, clientPairs, 0, 'before the fill');
    const filled = await fill(session, clientPairs[0], options);
    if (kind === 'fill') return filled;
  }
  await expectReady(admin, clientPairs, options.messages, 'before the drain');
  return drain(session, clientPairs[0], options);
}

function clientPairsOf(workload: Workload, keptQueue: string | undefined, { window, rate }: RunOptions): ClientPairs {
  const { pairs = 1, latencyProbe } = workload;
  if (rate && workload.traffic.backlog) throw new Error('a rate cannot be set behind a backlog');
  const main = { ...workload.traffic, ...(window && { window }), ...(rate && { rate: rate / pairs }) };
  const prefix = `perf-${randomBytes(4).toString('hex')}`;
  return [...Array.from({ length: pairs }, () => main), ...(latencyProbe ? [latencyProbe] : [])].map(
    (traffic, index) => ({
      traffic,
      route: new Route(keptQueue ?? `${prefix}-${index}`, traffic),
    }),
  ) as ClientPairs;
}

async function expectReady(
  admin: ClientConnection,
  clientPairs: ClientPairs,
  expected: number,
  when: string,
): Promise<void> {
  for (const { route } of clientPairs) {
    const ready = await route.countReady(admin);
    if (ready !== expected) throw new Error(`${route.queues[0]} holds ${ready} messages ${when}, not ${expected}`);
  }
}

async function remove(connection: ClientConnection, clientPairs: ClientPairs): Promise<void> {
  for (const { route } of clientPairs) await route.remove(connection);
}

async function removeAfterFailure(uri: AmqpUri, clientPairs: ClientPairs, stallTimeoutMs: number): Promise<void> {
  const session = new Session(uri, { stallTimeoutMs });
  try {
    const connection = await session.connect();
    await remove(connection, clientPairs);
    await connection.close();
  } catch {
    // The broker may be gone, and the original failure is the one to report.
  } finally {
    session.end();
  }
}
