import type { Message } from 'amqplib';
import { expect, vi } from 'vitest';
import { type MigrateFlags, runMigration } from '../../../src/cli/migrate.ts';
import { Api, type Transport } from '../../../src/links/migration/api.ts';
import { migrate } from '../../../src/links/migration/migration.ts';
import { Report } from '../../../src/links/migration/report.ts';
import { parseAmqpUri } from '../../../src/protocols/amqp091/client/uri.ts';
import type { LaunchOptions } from '../../../src/server/launch.ts';
import { operatedStage } from '../../support/operated.ts';

export const QUORUM = { 'x-queue-type': 'quorum' };
export const STREAM = { 'x-queue-type': 'stream' };

const withLogin = (url: string | undefined) => String(url).replace('//', '//guest:guest@');

function transportTo(broker: { httpUrl: string | undefined }): Transport {
  return async (method, route, body) => {
    const headers = { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' };
    const response = await fetch(`${broker.httpUrl}/api${route}`, { method, headers, body });
    return { status: response.status, body: await response.text() };
  };
}

export async function readStream(client, name: string, count: number): Promise<Message[]> {
  const messages: Message[] = [];
  await client.prefetch(count + 1);
  await client.consume(name, (message) => messages.push(message), { arguments: { 'x-stream-offset': 'first' } });
  await expect.poll(() => messages.length).toBe(count);
  return messages;
}

export function silencedConsole() {
  const [log, error] = [vi.spyOn(console, 'log'), vi.spyOn(console, 'error')];
  for (const spy of [log, error]) spy.mockClear().mockImplementation(() => {});
  return { log, error };
}

/** Two brokers, a client of each, and the command from one to the other. */
export async function twoBrokers(targetOptions: LaunchOptions = {}, sourceOptions: LaunchOptions = {}) {
  const [source, target] = [await operatedStage(sourceOptions), await operatedStage(targetOptions)];
  const [from, to] = [await source.client(), await target.client()];

  async function run(flags: Partial<MigrateFlags> = {}) {
    const { log, error } = silencedConsole();
    const urls = { from: source.url, fromApi: String(source.httpUrl), url: withLogin(target.httpUrl) };
    const code = await runMigration({ ...urls, quiet: true, ...flags });
    return { code, output: log.mock.calls.join('\n').replace(/ +/g, ' '), errors: error.mock.calls.join('\n') };
  }

  /** Calls `around` in place of each request that stores a checkpoint, with its number. Resolves with the report. */
  async function runWith(
    around: (send: () => ReturnType<Transport>, count: number) => ReturnType<Transport>,
    isCopy = false,
  ) {
    let count = 0;
    const transport: Transport = (...request) => {
      const send = () => transportTo(target)(...request);
      return request[1].includes('revision=') ? around(send, ++count) : send();
    };
    const apis = {
      sourceApi: new Api('the source', transportTo(source), true),
      targetApi: new Api('Leveret', transport, true),
    };
    const report = new Report();
    const choices = {
      vhost: undefined,
      isCopy,
      isDryRun: false,
      allowsLoss: false,
      releaseWaitMs: 0,
      onProgress: () => {},
    };
    await migrate({ sourceUri: parseAmqpUri(source.url), ...apis, ...choices }, report);
    return report;
  }

  /** Ends a run at one of those requests, either before Leveret has seen it or before its answer is read. */
  const interrupt = (step: number, when: string, isCopy = false) =>
    runWith(async (send, count) => {
      if (count < step) return send();
      if (when === 'after') await send();
      throw new Error('interrupted');
    }, isCopy);

  async function fill(queue: string, given: object, bodies: string[], options: object = {}) {
    await from.assertQueue(queue, { arguments: given, ...options });
    await from.send(queue, bodies);
  }

  return { source, target, from, to, run, runWith, interrupt, fill };
}
