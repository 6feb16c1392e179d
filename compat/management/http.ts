// Sends the same requests to both brokers.
import { setTimeout as sleep } from 'node:timers/promises';
import { excluded, failed, type Outcome, passed } from '../report.ts';
import { type ApiResponse, onBoth, type Pair, type Side, sendExpectingSuccess, sendRequest } from './brokers.ts';
import { OTHER_STATUSES } from './differences.ts';
import { FieldComparison } from './fields.ts';
import {
  BY_PERMISSION,
  BY_TAG,
  POLICY_KEYS_TRIED,
  type Request,
  SETTING_UP,
  STATISTICS,
  TEARING_DOWN,
  WHEN_IDLE,
} from './requests.ts';
import { busyClient } from './traffic.ts';

const STATISTICS_TIMEOUT_MS = 15_000;
const IDLE_TIMEOUT_MS = 60_000;
const RETRY_MS = 250;

class HttpComparison {
  readonly fields = new FieldComparison();
  /** What `CONNECTION` stands for on each side. */
  private readonly connections = new Map<Side, string>();

  constructor(private readonly pair: Pair) {}

  async findConnection(side: Side): Promise<void> {
    for (const deadlineMs = Date.now() + STATISTICS_TIMEOUT_MS; Date.now() < deadlineMs; await sleep(RETRY_MS)) {
      const [connection] = (await sendExpectingSuccess(side, 'GET /connections')) as { name: string }[];
      if (connection) return void this.connections.set(side, connection.name);
    }
    throw new Error(`${side.name} does not list the connection`);
  }

  /** RabbitMQ shows `idle_since` only after some seconds without activity, and how many is random. */
  async waitUntilIdle(side: Side, request: Request): Promise<void> {
    for (const deadlineMs = Date.now() + IDLE_TIMEOUT_MS; Date.now() < deadlineMs; await sleep(RETRY_MS)) {
      const { json } = await this.send(side, request);
      if ('idle_since' in (json as object)) return;
    }
    throw new Error(`${side.name} never shows idle_since in ${request[0]}`);
  }

  async *compare(requests: Request[], { statusOnly = false, timeoutMs = 0 } = {}): AsyncGenerator<Outcome> {
    const deadlineMs = Date.now() + timeoutMs;
    for (const request of requests) {
      let outcome = await this.judge(request, statusOnly);
      while (outcome.status === 'failed' && Date.now() < deadlineMs) {
        await sleep(RETRY_MS);
        outcome = await this.judge(request, statusOnly);
      }
      yield outcome;
    }
  }

  private async judge(request: Request, statusOnly: boolean): Promise<Outcome> {
    const [line, body, login] = request;
    const name = login ? `${line} as ${login.split(':')[0]}` : line;
    const [theirs, ours] = await onBoth(this.pair, (side) => this.send(side, request));
    if (theirs.status !== ours.status) {
      const [status, reason = ''] = OTHER_STATUSES[name] ?? [];
      if (status === ours.status) return excluded(name, `${ours.status}, not ${theirs.status}: ${reason}`);
      const describe = ({ status, json }: ApiResponse) => `${status} ${JSON.stringify(json) ?? ''}`.slice(0, 200);
      return failed(
        name,
        `with ${JSON.stringify(body) ?? 'no body'}\nRabbitMQ: ${describe(theirs)}\nLeveret: ${describe(ours)}`,
      );
    }
    const place = line.split(/[/?]/)[1] ?? '';
    // Some of RabbitMQ's errors have no body, while Leveret's always give a reason.
    const isComparable = !statusOnly && (ours.status < 400 || theirs.json !== undefined);
    const differences = isComparable ? this.fields.differences(theirs.json, ours.json, place) : [];
    if (theirs.location !== ours.location) differences.push(`location: ${theirs.location}, not ${ours.location}`);
    return differences.length > 0
      ? failed(name, [...new Set(differences)].join('\n'))
      : passed(`${name}: ${ours.status}`);
  }

  private async send(side: Side, [line, body, login]: Request): Promise<ApiResponse> {
    const connection = this.connections.get(side) ?? 'CONNECTION';
    const filled = line
      .replace('CONNECTION', encodeURIComponent(connection))
      .replace('NODE', side.nodeName)
      .replace('AMQP_PORT', new URL(side.amqpUrl).port);
    const answer = await sendRequest(side, filled, body, login);
    return {
      ...answer,
      json: answer.json && JSON.parse(JSON.stringify(answer.json).replaceAll(connection, 'CONNECTION')),
    };
  }
}

export async function* compareHttp(pair: Pair): AsyncGenerator<Outcome> {
  const comparison = new HttpComparison(pair);
  yield* comparison.compare(SETTING_UP);
  const clients = await onBoth(pair, (side) => busyClient(side, 'shop'));
  await onBoth(pair, (side) => comparison.findConnection(side));
  yield* comparison.compare(STATISTICS, { timeoutMs: STATISTICS_TIMEOUT_MS });
  for (const request of WHEN_IDLE) {
    await onBoth(pair, (side) => comparison.waitUntilIdle(side, request));
    yield* comparison.compare([request], { timeoutMs: STATISTICS_TIMEOUT_MS });
  }
  yield* comparison.compare([...BY_TAG, ...BY_PERMISSION, ...POLICY_KEYS_TRIED], { statusOnly: true });
  yield* comparison.compare(TEARING_DOWN);
  // One of the requests should already have closed these clients.
  await Promise.allSettled(clients.map((client) => client.close()));

  const { agreed, neverSeen } = comparison.fields;
  const name = `RabbitMQ has each of the ${agreed.size + neverSeen.length} fields that Leveret returned`;
  yield neverSeen.length === 0 ? passed(name) : failed(name, `It never showed ${neverSeen.join(', ')}`);
}
