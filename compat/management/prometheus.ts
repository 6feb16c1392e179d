// Debian's Prometheus scrapes a fresh Leveret, and is asked for the values of a worked case.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Program, prerequisite, run } from '../program.ts';
import { onExit } from '../rabbitmq.ts';
import { failed, type Outcome, passed } from '../report.ts';
import { type Pair, type Side, sendExpectingSuccess, startLeveretSide } from './brokers.ts';
import { EXPECTED, runWorkedCase } from './worked-case.ts';

const SCRAPE_TIMEOUT_MS = 90_000;
const RETRY_MS = 250;
/** The broker and Prometheus round their times. */
const ROUNDING_SECONDS = 0.01;

/** The least and the greatest value that is right. */
type Bounds = readonly [least: number, greatest: number];

function configFor(target: string): object {
  const job = (job_name: string, metrics_path: string, more = {}) => {
    return { job_name, metrics_path, static_configs: [{ targets: [target] }], ...more };
  };
  const basic_auth = { username: 'guest', password: 'guest' };
  const params = { family: ['queue_coarse_metrics', 'queue_delivery_metrics'], vhost: ['/'] };
  return {
    global: { scrape_interval: '2s', scrape_timeout: '2s' },
    scrape_configs: [
      job('totals', '/metrics'),
      job('objects', '/metrics/per-object', { basic_auth }),
      job('detailed', '/metrics/detailed', { basic_auth, params }),
    ],
  };
}

class Prometheus {
  private readonly deadlineMs = Date.now() + SCRAPE_TIMEOUT_MS;

  private constructor(
    private readonly address: string,
    readonly stop: () => Promise<unknown>,
  ) {}

  static async start(folder: string, target: string): Promise<Prometheus> {
    const config = join(folder, 'prometheus.yml');
    writeFileSync(config, JSON.stringify(configFor(target)));
    const flags = [`--config.file=${config}`, `--storage.tsdb.path=${join(folder, 'tsdb')}`];
    const server = new Program(['prometheus', ...flags, '--web.listen-address=127.0.0.1:0'], { limitMs: 300_000 });
    const forgetExit = onExit(() => void server.stop('SIGKILL'));
    const [, address = ''] = await server.waitForOutput(/"Listening on" address=(\S+)\s/);
    await server.waitForOutput(/ready to receive web requests/);
    return new Prometheus(address, () => server.stop('SIGKILL').finally(forgetExit));
  }

  /** Asks until a scrape has brought the right value. */
  async check(query: string, bounds: () => Bounds): Promise<Outcome> {
    for (; ; await sleep(RETRY_MS)) {
      const values = await this.valuesOf(query);
      const [[value = Number.NaN], [least, greatest]] = [values, bounds()];
      if (values.length === 1 && value >= least && value <= greatest) return passed(`${query} is ${value}`);
      if (Date.now() > this.deadlineMs) return failed(query, `It is [${values}], not from ${least} to ${greatest}`);
    }
  }

  private async valuesOf(query: string): Promise<number[]> {
    const response = await fetch(`http://${this.address}/api/v1/query?${new URLSearchParams({ query })}`);
    if (!response.ok) throw new Error(`Prometheus answered ${query} with ${await response.text()}`);
    const { data } = (await response.json()) as { data: { result: { value: [number, string] }[] } };
    return data.result.map(({ value }) => Number(value[1]));
  }
}

const exactly = (value: number): Bounds => [value, value];

async function* checkDescriptors(prometheus: Prometheus, leveret: Side): AsyncGenerator<Outcome> {
  const [{ os_pid: pid }] = (await sendExpectingSuccess(leveret, 'GET /nodes')) as [{ os_pid: string }];
  const { stdout: limit } = await run(['prlimit', `--pid=${pid}`, '--nofile', '--output=SOFT', '--noheadings']);
  yield await prometheus.check('rabbitmq_process_max_fds{job="totals"}', () => exactly(Number(limit)));
  yield await prometheus.check('rabbitmq_process_open_fds{job="totals"}', () =>
    exactly(readdirSync(`/proc/${pid}/fd`).length),
  );
}

/** The messages were published and delivered between `startMs` and `endMs`. */
async function* checkAges(prometheus: Prometheus, startMs: number, endMs: number): AsyncGenerator<Outcome> {
  for (const state of ['ready', 'unacked']) {
    const age = `leveret_queue_oldest_${state}_age_seconds{job="objects",queue="jobs"}`;
    yield await prometheus.check(age, () => [0.001, (Date.now() - startMs) / 1000 + ROUNDING_SECONDS]);
    yield await prometheus.check(`timestamp(${age}) - ${age}`, () => [0, endMs / 1000 + ROUNDING_SECONDS]);
  }
}

export async function* scrapeWithPrometheus([{ nodeName }]: Pair, parent: string): AsyncGenerator<Outcome> {
  await prerequisite("Debian's prometheus", ['prometheus', '--version']);
  const folder = join(parent, 'prometheus');
  mkdirSync(folder);
  // The other parts have moved the totals of the shared broker.
  const leveret = await startLeveretSide(folder, nodeName);
  const endings: (() => Promise<unknown>)[] = [leveret.stop];
  try {
    await sendExpectingSuccess(leveret, 'PUT /vhosts/shop');
    const startMs = Date.now();
    for (const client of await runWorkedCase(leveret.amqpUrl)) endings.unshift(() => client.close());
    const endMs = Date.now();
    const prometheus = await Prometheus.start(folder, new URL(leveret.httpUrl).host);
    endings.unshift(prometheus.stop);
    yield await prometheus.check('sum(up)', () => exactly(3));
    for (const [query, value] of Object.entries(EXPECTED)) yield await prometheus.check(query, () => exactly(value));
    yield* checkDescriptors(prometheus, leveret);
    yield* checkAges(prometheus, startMs, endMs);
  } finally {
    for (const end of endings) await end();
  }
}
