// The two brokers behind one interface. They have the same node name, so that their output can be compared.

import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DEFAULT_VERSION_NAME, type VersionName, versionOf } from '../../src/core/version/versions.ts';
import { CLI } from '../built-command.ts';
import { Program, type ProgramResult, run } from '../program.ts';
import { onExit, startRabbitMQ, toolPath } from '../rabbitmq.ts';

export const TOOLS = ['rabbitmqctl', 'rabbitmq-diagnostics', 'rabbitmq-plugins'] as const;
export type Tool = (typeof TOOLS)[number];

export interface Side {
  readonly name: 'RabbitMQ' | 'Leveret';
  readonly nodeName: string;
  readonly amqpUrl: string;
  readonly httpUrl: string;
  runTool(tool: Tool, args: string[], input?: string): Promise<ProgramResult>;
  stop(): Promise<unknown>;
}

export type Pair = readonly [rabbitmq: Side, leveret: Side];

export interface ApiResponse {
  readonly status: number;
  readonly location: string | null;
  readonly json: unknown;
}

export const onBoth = <Result>([rabbitmq, leveret]: Pair, work: (side: Side) => Promise<Result>) =>
  Promise.all([work(rabbitmq), work(leveret)]);

export async function startRabbitMQSide(version: VersionName = DEFAULT_VERSION_NAME): Promise<Side> {
  const { url, managementUrl, nodeName, env, stop } = await startRabbitMQ({
    version,
    plugins: ['rabbitmq_management', 'rabbitmq_event_exchange', 'rabbitmq_federation'],
    config: ['collect_statistics_interval = 500'],
  });
  const runTool: Side['runTool'] = (tool, args, input) =>
    run([toolPath(tool, versionOf(version).release), ...args], { env, input });
  return { name: 'RabbitMQ', nodeName, amqpUrl: url, httpUrl: managementUrl, runTool, stop };
}

export async function startLeveretSide(folder: string, nodeName: string): Promise<Side> {
  const env = { LEVERET_RUN_DIR: join(folder, 'run'), RABBITMQ_NODENAME: nodeName };
  const flags = ['--host', '127.0.0.1', '--port', '0', '--http-port', '0', '--data-dir', join(folder, 'data')];
  writeFileSync(join(folder, 'rabbitmq.conf'), 'leveret.event_exchange = true');
  flags.push('--config', join(folder, 'rabbitmq.conf'));
  for (const tool of TOOLS) symlinkSync(CLI, join(folder, tool));
  const broker = new Program([process.execPath, CLI, ...flags], { env, limitMs: 1_800_000 });
  const forgetExit = onExit(() => void broker.stop('SIGKILL'));
  const [, amqpPort, httpUrl = ''] = await broker.waitForOutput(/"url":"amqp:[^"]+:(\d+)".*"health":"([^"]+)\/health"/);
  return {
    name: 'Leveret',
    nodeName,
    amqpUrl: `amqp://guest:guest@127.0.0.1:${amqpPort}`,
    httpUrl,
    runTool: (tool, args, input) => run([process.execPath, join(folder, tool), ...args], { env, input }),
    stop: () => broker.stop('SIGTERM').finally(forgetExit),
  };
}

/** Sends a request such as `PUT /queues/%2F/jobs`. A string body is sent as it is. */
export async function sendRequest(
  side: Side,
  line: string,
  body?: unknown,
  login = 'guest:guest',
): Promise<ApiResponse> {
  const [method, path] = line.split(' ');
  const response = await fetch(`${side.httpUrl}/api${path}`, {
    method,
    headers: { authorization: `Basic ${Buffer.from(login).toString('base64')}`, 'content-type': 'application/json' },
    body: typeof body === 'string' ? body : JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  });
  const text = await response.text();
  const isJson = text !== '' && response.headers.get('content-type')?.includes('json');
  return {
    status: response.status,
    location: response.headers.get('location'),
    json: isJson ? JSON.parse(text) : undefined,
  };
}

/** Sends a request that only prepares a check, and throws if it fails. */
export async function sendExpectingSuccess(side: Side, line: string, body?: unknown): Promise<unknown> {
  const { status, json } = await sendRequest(side, line, body);
  if (status >= 300) throw new Error(`${side.name} answered ${line} with ${status} ${JSON.stringify(json)}`);
  return json;
}
