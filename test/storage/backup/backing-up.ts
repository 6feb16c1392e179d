// What the tests of backups share. The commands' own functions run in this process, which is much quicker.
import { join } from 'node:path';
import { vi } from 'vitest';
import { backUp } from '../../../src/cli/backup.ts';
import { restore } from '../../../src/cli/restore.ts';
import type { PageLimit } from '../../../src/storage/engine.ts';
import { Store } from '../../../src/storage/store.ts';
import { numbered, scratchFolder } from '../../support/stage.ts';

type Served = { httpUrl: string | undefined };

export const adminUrlOf = ({ httpUrl }: Served, login = 'guest:guest') => `${httpUrl}`.replace('//', `//${login}@`);

export async function backupOf(broker: Served, file = join(scratchFolder(), 'broker.backup')) {
  await backUp(file, { url: adminUrlOf(broker), quiet: true });
  return file;
}

export async function restored(file: string, dataDir = join(scratchFolder(), 'restored')) {
  await restore(file, { dataDir, quiet: true });
  return dataDir;
}

/** 3 MiB, which is several blocks. */
export const JOBS = numbered(768).map((number) => `job ${number} `.padEnd(4096, '.'));

export async function withJobs<Broker extends { client(): Promise<unknown> }>(broker: Broker) {
  const client = await broker.client();
  await client.assertQueue('jobs');
  await client.send('jobs', JOBS);
  return broker;
}

/** Runs `beforeRead` before each page of the store's next snapshot is read. It may return a smaller limit. */
export function onNextSnapshot(store: Store, beforeRead: (page: number) => Promise<PageLimit | undefined>) {
  vi.spyOn(store, 'snapshot').mockImplementationOnce(async () => {
    const snapshot = await Store.prototype.snapshot.call(store);
    const read = snapshot.read.bind(snapshot);
    let page = 0;
    snapshot.read = async (range, limit) => read(range, (await beforeRead(page++)) ?? limit);
    return snapshot;
  });
}

/** Lets something happen in the middle of the next backup: after its first page, and before its second. */
export function inTheMiddle(store: Store, event: () => unknown) {
  onNextSnapshot(store, async (page) => void (page === 1 && (await event())));
}
