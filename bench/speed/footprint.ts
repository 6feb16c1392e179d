// The time from spawning a broker on an empty folder to its first open channel, and its memory when idle.
import { setTimeout as sleep } from 'node:timers/promises';
import { startRabbitMQ } from '../../compat/rabbitmq.ts';
import { WireClient } from '../../compat/wire-client.ts';
import { Leveret } from '../leveret.ts';
import { memoryMiB } from '../process-stats.ts';
import type { BrokerName } from './plan.ts';

export interface Footprint {
  readonly startMs: number;
  readonly idleMiB: number;
}

const IDLE_MS = 2000;
const CONNECT_EVERY_MS = 25;

export async function footprintOf(name: BrokerName): Promise<Footprint> {
  const { broker, startMs } = await (name === 'Leveret' ? timeLeveret() : timeRabbitMQ());
  try {
    await sleep(IDLE_MS);
    return { startMs, idleMiB: memoryMiB(broker.pid, 'VmRSS') };
  } finally {
    await broker.stop();
  }
}

async function timeLeveret() {
  const broker = await Leveret.start();
  return { broker, startMs: (await channelOpenedAtMs(broker.url)) - broker.spawnedAtMs };
}

/** RabbitMQ may serve clients before it logs that it is ready, so the port is polled. */
async function timeRabbitMQ() {
  let starting = true;
  let startMs = Promise.resolve(Number.NaN);
  const tryConnect = async (url: string): Promise<number> => {
    const spawnedAtMs = performance.now();
    while (starting) {
      const openedAtMs = await channelOpenedAtMs(url).catch(() => sleep(CONNECT_EVERY_MS));
      if (openedAtMs) return openedAtMs - spawnedAtMs;
    }
    return (await channelOpenedAtMs(url)) - spawnedAtMs;
  };
  const broker = await startRabbitMQ({
    plugins: ['rabbitmq_management'],
    onSpawn(url) {
      startMs = tryConnect(url);
      startMs.catch(() => {}); // If it never starts, startRabbitMQ reports why.
    },
  }).finally(() => {
    starting = false;
  });
  return { broker, startMs: await startMs };
}

async function channelOpenedAtMs(url: string): Promise<number> {
  const client = await WireClient.open(url);
  client.send(1, 'channel.open');
  await client.expect(1, 'channel.open-ok');
  const nowMs = performance.now();
  await client.close();
  return nowMs;
}
