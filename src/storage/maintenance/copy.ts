import { StartupError } from '../../runtime/startup-error.ts';
import type { Engine, KeyValue } from '../engine.ts';
import { ALL_KEYS, FORMAT_KEY, keyAfter } from '../format/keys.ts';

const PAGE = { records: 4096, bytes: 4 * 1024 * 1024 };

/** Copies every record unchanged. The format record goes last, so no broker opens an unfinished copy. */
export async function copyStore(
  from: Engine,
  to: Engine,
  onProgress: (records: number, bytes: number) => void,
): Promise<void> {
  const put = (page: KeyValue[]): Promise<void> => to.write(page.map(([key, value]) => ({ type: 'put', key, value })));
  const [format] = await from.get([FORMAT_KEY]);
  if (!format)
    throw new StartupError('LEVERET_DATA_UNUSABLE', 'The source holds no store, or a copy that did not finish.');
  if ((await to.read(ALL_KEYS, { records: 1, bytes: 1 })).length > 0) {
    throw new StartupError('LEVERET_DATA_UNUSABLE', 'The destination holds data already. Give an empty one.');
  }
  let [records, bytes] = [1, format.length];
  for (let gte = keyAfter(FORMAT_KEY); ; ) {
    const page = await from.read({ gte, lt: ALL_KEYS.lt }, PAGE);
    const last = page.at(-1);
    if (!last) break;
    await put(page);
    records += page.length;
    bytes += page.reduce((sum, [, value]) => sum + value.length, 0);
    onProgress(records, bytes);
    gte = keyAfter(last[0]);
  }
  await put([[FORMAT_KEY, format]]);
  onProgress(records, bytes);
}
