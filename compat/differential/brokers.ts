// Starts the brokers that were not given by URL.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { VersionName } from '../../src/core/version/versions.ts';

export interface Started {
  url: string;
  stop(): Promise<void>;
}

export const alreadyRunning = (url: string): Started => ({ url, stop: async () => {} });

export async function startReference(version: VersionName): Promise<Started> {
  const { startRabbitMQ } = await import('../rabbitmq.ts');
  return startRabbitMQ({ version });
}

/**
 * Leveret gets a vhost of the same name as the reference's, because the name's length decides where a long reply text
 * is cut.
 */
export async function startLeveret(
  referenceUrl: string,
  onDisk: boolean,
  rabbitmqVersion: VersionName,
): Promise<Started> {
  const { startBroker } = await import('../../src/server/index.ts');
  const { pathname } = new URL(referenceUrl);
  const vhosts = [decodeURIComponent(pathname.slice(1)) || '/'];
  const dataDir = onDisk ? await mkdtemp(join(tmpdir(), 'leveret-differential-')) : undefined;
  const broker = await startBroker({ port: 0, vhosts, rabbitmqVersion, ...(dataDir && { dataDir }) });
  const url = new URL(broker.url);
  url.pathname = pathname;
  return {
    url: url.href,
    async stop() {
      await broker.close();
      if (dataDir) await rm(dataDir, { recursive: true });
    },
  };
}
