// The broker that a runner tests, and the scratch folder it works in.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { messageOf } from './report.ts';

export interface Target {
  url: string;
  /** Product, version and platform, as the broker announces them. */
  identity: string;
  scratchDir: string;
}

export async function* inScratchDir<T>(work: (dir: string) => AsyncIterable<T>): AsyncGenerator<T> {
  const dir = await mkdtemp(join(tmpdir(), 'leveret-compat-'));
  try {
    yield* work(dir);
  } finally {
    await rm(dir, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** Works against the broker at `url`, or with no URL against a fresh Leveret on LevelDB. */
export function onTarget<T>(
  url: string | undefined,
  work: (target: Target) => AsyncIterable<T>,
  heartbeatSeconds = 60,
): AsyncGenerator<T> {
  return inScratchDir(async function* (scratchDir) {
    const broker =
      url === undefined ? await startLeveret(join(scratchDir, 'data'), heartbeatSeconds) : { url, close() {} };
    try {
      const identity = await identify(broker.url);
      console.log(`Broker: ${identity} at ${new URL(broker.url).host}`);
      yield* work({ url: broker.url, identity, scratchDir });
    } finally {
      await broker.close();
    }
  });
}

async function startLeveret(dataDir: string, heartbeatSeconds: number) {
  const { launch } = await import('../src/server/launch.ts');
  return launch({ port: 0, dataDir, settings: { heartbeatSeconds } });
}

async function identify(url: string): Promise<string> {
  if (!URL.canParse(url) || !url.startsWith('amqp://') || new URL(url).hostname === '') {
    throw new Error(`expected a URL such as amqp://guest:guest@127.0.0.1:5672, not '${url}'`);
  }
  const client = await connect(url, { timeout: 10_000 }).catch((cause) => {
    throw new Error(`cannot log in to ${new URL(url).host}: ${messageOf(cause)}`, { cause });
  });
  const { product, version, platform } = client.connection.serverProperties;
  await client.close();
  return `${product} ${version} (${platform})`;
}
