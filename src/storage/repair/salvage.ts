// Merges a database's tables and logs as LevelDB would, without LevelDB, which can abort on damage.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import TinyQueue from 'tinyqueue';
import type { KeyValue } from '../engine.ts';
import type { KeyVersion } from '../engines/leveldb/encoding.ts';
import { fileName, fileNumbers, namesIn, UNVERIFIED_FOLDER } from '../engines/leveldb/files.ts';
import { inspectLogs, inspectManifest } from '../engines/leveldb/inspect.ts';
import { TableReader } from '../engines/leveldb/table-file.ts';
import { describeKey } from '../format/keys.ts';
import { openRecord } from '../format/record.ts';
import type { Findings } from './findings.ts';
import { salvageLog } from './salvage-log.ts';
import { salvageTable } from './salvage-table.ts';

/** The logs' changes are numbered from here, so that they win over those of every table. */
const FIRST_LOG_SEQUENCE = 2 ** 52;

/** A file in the merge. It is loaded when the merge reaches its first key, so few are in memory at once. */
interface Source {
  head: KeyVersion;
  /** What follows `head`, the next one last. */
  rest?: KeyVersion[];
  load(): Promise<KeyVersion[]>;
}

const inMergeOrder = (a: KeyVersion, b: KeyVersion): number => a.key.compare(b.key) || b.sequence - a.sequence;

/** The latest version of every record that can be read, in key order. */
export async function* salvage(
  folder: string,
  findings: Findings,
  onProgress: (line: string) => void,
): AsyncGenerator<KeyValue> {
  const sources = new TinyQueue<Source>([], (a, b) => inMergeOrder(a.head, b.head));
  const loaders = await loadersFor(folder, findings);
  for (const [index, loadUnsorted] of loaders.entries()) {
    onProgress(`Reading: file ${index + 1} of ${loaders.length}`);
    const load = async (): Promise<KeyVersion[]> => (await loadUnsorted()).sort(inMergeOrder).reverse();
    const first = (await load()).at(-1);
    // A copy of the key, or it would keep the whole file in memory.
    if (first) sources.push({ head: { ...first, key: Buffer.from(first.key), value: undefined }, load });
  }

  let previous: Buffer | undefined;
  for (let source = sources.pop(); source; source = sources.pop()) {
    source.rest ??= await source.load();
    const { key, value } = source.rest.pop() as KeyVersion;
    const next = source.rest.at(-1);
    if (next) sources.push(Object.assign(source, { head: next }));
    if (previous?.equals(key)) continue;
    previous = key;
    if (value && openRecord(key, value)) yield [key, value];
    else if (value) findings.noteUnreadable(`${describeKey(key)} fails its checksum`);
  }
}

/** With a manifest that matches the files, only those that it lists count. Without one, all do. */
async function loadersFor(folder: string, findings: Findings): Promise<(() => Promise<KeyVersion[]>)[]> {
  const names = await namesIn(folder);
  const manifest = await inspectManifest(folder).catch(findings.noteThrown);
  const areLogsIntact = manifest && (await inspectLogs(folder, manifest).catch(findings.noteThrown)) !== undefined;
  const tables = manifest?.tables.map(({ number }) => number) ?? fileNumbers(names, 'ldb');
  const logs = fileNumbers(names, 'log').filter((number) => number >= (manifest?.logNumber ?? 0));

  // A compaction has copied what it could read of these into other tables, so they only add to the report.
  const links = join(folder, UNVERIFIED_FOLDER);
  for (const number of fileNumbers(await namesIn(links), 'ldb').filter((linked) => !tables.includes(linked))) {
    await new TableReader().verify(join(links, fileName(number, 'ldb'))).catch(findings.noteThrown);
  }

  const loadLogs = async (): Promise<KeyVersion[]> => {
    const files = await Promise.all(logs.map((number) => readFile(join(folder, fileName(number, 'log')))));
    const changes = files.flatMap((file) => salvageLog(file, !areLogsIntact));
    return changes.map((change, index) => ({ ...change, sequence: FIRST_LOG_SEQUENCE + index }));
  };
  const loadTable = (name: string) => async () => salvageTable(name, await readFile(join(folder, name)), findings);
  return [...tables.map((number) => loadTable(fileName(number, 'ldb'))), loadLogs];
}
