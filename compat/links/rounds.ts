// Faults under traffic, for any kind of link. No message that a broker has confirmed may be lost.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { PartitionProxy } from '../cluster/partition-proxy.ts';
import { until } from '../cluster/until.ts';
import { check, type Outcome } from '../report.ts';
import type { Client, Node, Nodes } from './nodes.ts';

const BATCH = 50;
const BATCH_PAUSE_MS = 10;
const MAX_MESSAGES_PER_ROUND = 100_000;
const ARRIVAL_TIMEOUT_MS = 120_000;

/** A way that messages take through a link. */
export interface Flow {
  readonly name: string;
  readonly from: { readonly node: Node; readonly vhost: string; readonly exchange: string; readonly key: string };
  readonly to: { readonly node: Node; readonly vhost: string; readonly queue: string };
}

/** Publishes until it is stopped or its broker is killed. */
class Traffic {
  readonly confirmed = new Set<string>();
  private isStopped = false;
  private readonly done: Promise<void>;

  constructor(
    readonly flow: Flow,
    client: Client,
    round: number,
  ) {
    this.done = this.publish(client, round)
      .catch(() => {})
      .then(client.disconnect);
  }

  stop(): Promise<void> {
    this.isStopped = true;
    return this.done;
  }

  private async publish(client: Client, round: number): Promise<void> {
    const { exchange, key } = this.flow.from;
    for (let sent = 0; !this.isStopped && sent < MAX_MESSAGES_PER_ROUND; await sleep(BATCH_PAUSE_MS)) {
      for (let left = BATCH; left > 0; left--) {
        const id = `${round}.${sent++}`;
        client.publish(
          exchange,
          key,
          Buffer.from(id),
          { persistent: true },
          (error) => error || this.confirmed.add(id),
        );
      }
      await client.waitForConfirms();
    }
  }
}

/** The links go through `proxy`. Their queues must keep what they confirm: on RabbitMQ that takes quorum queues. */
export async function* faultRounds(
  what: string,
  { leveret, rabbitmq }: Nodes,
  proxy: PartitionProxy,
  flows: Flow[],
  rounds: number,
): AsyncIterable<Outcome> {
  const cut = async () => {
    proxy.cut();
    await sleep(randomInt(100, 600));
    proxy.drop();
    proxy.restore();
  };
  const faults: [string, () => Promise<void>][] = [
    ['the link is cut', cut],
    ['Leveret is killed', leveret.process.killAndRestart],
    ['RabbitMQ is killed', rabbitmq.process.killAndRestart],
  ];
  for (let round = 1; round <= rounds; round++) {
    const [name, fault] = faults[(round - 1) % faults.length];
    let counts = '';
    const outcome = await check(`${what}, round ${round}: ${name}`, async () => {
      counts = await runRound(round, flows, fault);
    });
    yield { ...outcome, name: outcome.name + counts };
  }
}

async function runRound(round: number, flows: Flow[], fault: () => Promise<void>): Promise<string> {
  const traffic = await Promise.all(
    flows.map(async (flow) => new Traffic(flow, await flow.from.node.client(flow.from.vhost), round)),
  );
  try {
    await until('every flow has confirms', () => traffic.every(({ confirmed }) => confirmed.size > 2 * BATCH));
    await sleep(randomInt(500));
    await fault();
  } finally {
    await Promise.all(traffic.map((each) => each.stop()));
  }
  const duplicates = await Promise.all(traffic.map(awaitArrival));
  const total = (counts: number[]) => counts.reduce((sum, count) => sum + count, 0);
  return ` (${total(traffic.map(({ confirmed }) => confirmed.size))} confirmed, none lost, ${total(duplicates)} duplicates)`;
}

/** Resolves with the number of duplicates that came before the last message. */
async function awaitArrival({ flow, confirmed }: Traffic): Promise<number> {
  const missing = new Set(confirmed);
  let duplicates = 0;
  const client = await flow.to.node.client(flow.to.vhost);
  await client.prefetch(1000);
  const { consumerTag } = await client.consume(flow.to.queue, (message) => {
    if (!message) return;
    const id = message.content.toString();
    if (!missing.delete(id) && confirmed.has(id)) duplicates++;
    client.ack(message);
  });
  try {
    await until('all has arrived', () => missing.size === 0, ARRIVAL_TIMEOUT_MS);
    await client.cancel(consumerTag);
    return duplicates;
  } catch {
    throw new Error(`${flow.name}: ${missing.size} confirmed messages never came, such as ${[...missing].slice(0, 5)}`);
  } finally {
    await client.disconnect();
  }
}
