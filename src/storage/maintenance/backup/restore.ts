import { StartupError } from '../../../runtime/startup-error.ts';
import { unfinishedRestore } from '../../catalog/root.ts';
import type { Change, Engine } from '../../engine.ts';
import { ALL_KEYS, FORMAT_KEY, RESTORING_KEY } from '../../format/keys.ts';
import { sealRecord } from '../../format/record.ts';
import { type Amount, readBackup } from './reader.ts';

/**
 * Fills an empty engine from a backup. The format record is written last, once the backup has proved whole. Until then
 * a marker says what the records are, so no broker serves them and no repair takes them for a damaged store.
 */
export async function restoreBackup(
  chunks: AsyncIterable<Buffer>,
  engine: Engine,
  onProgress: (soFar: Amount) => void,
): Promise<void> {
  if ((await engine.get([RESTORING_KEY]))[0]) throw unfinishedRestore();
  if ((await engine.read(ALL_KEYS, { records: 1, bytes: 1 })).length > 0) {
    const message = 'The destination holds a store already, and a restore never overwrites. Give an empty one.';
    throw new StartupError('LEVERET_DATA_UNUSABLE', message);
  }
  await engine.write([{ type: 'put', key: RESTORING_KEY, value: sealRecord(RESTORING_KEY, () => {}) }]);
  const lastBatch: Change[] = [{ type: 'del', key: RESTORING_KEY }];
  await readBackup(chunks, async (page, soFar) => {
    const batch: Change[] = [];
    for (const [key, value] of page) (key.equals(FORMAT_KEY) ? lastBatch : batch).push({ type: 'put', key, value });
    await engine.write(batch);
    onProgress(soFar);
  });
  await engine.write(lastBatch);
}
