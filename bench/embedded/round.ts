// Publishes into one durable queue that has no consumer, and prints the confirmed messages a second.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type * as Leveret from '../../src/server/index.ts';

export interface RoundOptions {
  /** The path of a built package's main module. */
  readonly entry: string;
  readonly store: 'memory' | 'LevelDB';
  /** How many calls are made before they are awaited. */
  readonly window: number;
  readonly messages: number;
  readonly bodyBytes: number;
}

const WARM_UP_SHARE = 0.2;

const { entry, store, window, messages, bodyBytes }: RoundOptions = JSON.parse(process.argv[2]);
const { startBroker }: typeof Leveret = await import(pathToFileURL(entry).href);
const body = Buffer.alloc(bodyBytes, 'x');
const dataDir = store === 'LevelDB' ? mkdtempSync(join(tmpdir(), 'leveret-bench-')) : undefined;

try {
  const broker = await startBroker({ port: 0, dataDir, definitions: { queues: [{ name: 'jobs', durable: true }] } });
  try {
    await publish(broker, Math.ceil(messages * WARM_UP_SHARE));
    const startMs = performance.now();
    await publish(broker, messages);
    console.log((messages * 1000) / (performance.now() - startMs));
  } finally {
    await broker.close();
  }
} finally {
  if (dataDir) rmSync(dataDir, { recursive: true, force: true });
}

async function publish(broker: Leveret.RunningBroker, count: number): Promise<void> {
  for (let left = count; left > 0; left -= window) {
    const calls = [];
    for (let call = Math.min(left, window); call > 0; call--) calls.push(broker.publish('', 'jobs', body));
    const results = await Promise.all(calls);
    if (!results.every(({ routed }) => routed)) throw new Error('a message reached no queue');
  }
}
