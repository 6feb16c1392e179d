// How fast a shovel moves a backlog of persistent messages, on Leveret and on RabbitMQ, with default settings.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';
import { Command } from 'commander';
import { startRabbitMQ } from '../../compat/rabbitmq.ts';
import { whole } from '../../src/cli/perf/describe.ts';
import { median, parseCount, table } from '../figures.ts';
import { type BrokerProcess, generateLoad } from '../generator.ts';
import { Leveret } from '../leveret.ts';

const POLL_MS = 20;
const TIMEOUT_MS = 600_000;
const [SOURCE, DESTINATION] = ['source', 'destination'];

type Broker = BrokerProcess & { readonly httpUrl: string; stop(): Promise<void> };

const { messages, rounds } = new Command('npm run bench -- shovel')
  .option('--messages <n>', 'size of the backlog', parseCount, 200_000)
  .option('--rounds <n>', 'how often to measure', parseCount, 3)
  .parse()
  .opts<{ messages: number; rounds: number }>();

const PRODUCTS: Record<string, () => Promise<Broker>> = {
  Leveret: () => Leveret.start(),
  async RabbitMQ() {
    const rabbitmq = await startRabbitMQ({ plugins: ['rabbitmq_management', 'rabbitmq_shovel'] });
    return { ...rabbitmq, httpUrl: rabbitmq.managementUrl };
  },
};

async function request({ httpUrl }: Broker, method: string, path: string, body?: object): Promise<void> {
  const headers = { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' };
  const response = await fetch(`${httpUrl}/api${path}`, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${method} ${path} was answered with ${await response.text()}`);
}

/** Messages a second, from setting the parameter until the destination has them all. */
async function measure(host: Broker, from: Broker, to: Broker): Promise<number> {
  await generateLoad(from, 'fill', { messages, queue: SOURCE });
  const connection = await connect(to.url, { noDelay: true });
  const channel = await connection.createChannel();
  await channel.assertQueue(DESTINATION);
  const uriOf = (broker: Broker): string => (broker === host ? 'amqp://' : broker.url);
  const value = { 'src-uri': uriOf(from), 'src-queue': SOURCE, 'dest-uri': uriOf(to), 'dest-queue': DESTINATION };

  const startMs = performance.now();
  await request(host, 'PUT', '/parameters/shovel/%2F/bench', { value });
  while ((await channel.checkQueue(DESTINATION)).messageCount < messages) {
    if (performance.now() - startMs > TIMEOUT_MS) throw new Error('the shovel did not finish');
    await sleep(POLL_MS);
  }
  const seconds = (performance.now() - startMs) / 1000;

  await request(host, 'DELETE', '/parameters/shovel/%2F/bench');
  await request(from, 'DELETE', `/queues/%2F/${SOURCE}`);
  await channel.deleteQueue(DESTINATION);
  await connection.close();
  return messages / seconds;
}

const rows = [['Messages a second', 'Within one broker', 'Pushed to another', 'Pulled from another']];
for (const [product, start] of Object.entries(PRODUCTS)) {
  const [host, other] = [await start(), await start()];
  try {
    const row = [product];
    for (const [from, to] of [
      [host, host],
      [host, other],
      [other, host],
    ]) {
      const rates: number[] = [];
      while (rates.length < rounds) rates.push(await measure(host, from, to));
      row.push(whole(median(rates)));
    }
    rows.push(row);
  } finally {
    await Promise.all([host.stop(), other.stop()]);
  }
}
console.log(table(rows));
