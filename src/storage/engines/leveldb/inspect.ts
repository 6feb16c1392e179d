// What must hold of a database's list of files, manifest and logs before LevelDB may open it. Nothing here writes.
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { StoreDamaged } from '../../damage.ts';
import { fileName, fileNumbers, namesIn } from './files.ts';
import { isCutShort, type LogPart, readLogParts, splitAtDamage } from './log-file.ts';
import { type Manifest, parseManifest } from './manifest.ts';
import { SYNC_MARKER_FILE, SyncMarker } from './sync-marker.ts';

/** A batch starts with its first sequence number (8) and the count of its changes (4). */
export const BATCH_HEADER_BYTES = 12;
/** LevelDB writes this manifest while it creates a database, and replaces it before the first write. */
const FIRST_MANIFEST = 'MANIFEST-000001';

/** False for an empty folder, and for what a crash leaves while LevelDB creates a database. */
export function holdsDatabase(names: string[]): boolean {
  const isOfDatabase = (name: string): boolean => /^(CURRENT|MANIFEST-\d+|\d+\.(log|ldb))$/.test(name);
  return names.some((name) => name === SYNC_MARKER_FILE || (isOfDatabase(name) && name !== FIRST_MANIFEST));
}

/** Reads the current manifest, and makes sure that every file it lists is there. */
export async function inspectManifest(folder: string): Promise<Manifest> {
  const names = new Set(await namesIn(folder));
  const pathOf = (name: string): string => {
    if (!names.has(name)) throw new StoreDamaged(`${name} is missing`);
    return join(folder, name);
  };
  const name = /^(MANIFEST-\d+)\n$/.exec(await readFile(pathOf('CURRENT'), 'latin1'))?.[1];
  if (!name) throw new StoreDamaged('CURRENT names no manifest');
  const manifest = parseManifest(name, await readFile(pathOf(name)));
  if (manifest.logNumber > 0) pathOf(fileName(manifest.logNumber, 'log'));
  const checkSize = async (table: string, bytes: number): Promise<void> => {
    const { size } = await stat(pathOf(table));
    if (size !== bytes) throw new StoreDamaged(`${table} has ${size} bytes, and should have ${bytes}`);
  };
  await Promise.all(manifest.tables.map(({ number, bytes }) => checkSize(fileName(number, 'ldb'), bytes)));
  return manifest;
}

/** Makes sure that the logs hold every synced batch. Returns the last sequence number, as LevelDB will recover it. */
export async function inspectLogs(folder: string, manifest: Manifest): Promise<number> {
  const marker = await SyncMarker.read(folder);
  const synced = marker?.sequence;
  const numbers = fileNumbers(await namesIn(folder), 'log').filter((number) => number >= manifest.logNumber);
  let lastInLogs: number | undefined;
  let where = 'the log is missing';
  for (const name of numbers.map((number) => fileName(number, 'log'))) {
    const file = await readFile(join(folder, name));
    const { records, rest } = splitAtDamage(readLogParts(file));
    for (const { data, offset } of records) {
      if (data.length < BATCH_HEADER_BYTES || firstSequenceOf(data) > (lastInLogs ?? manifest.flushedSequence) + 1) {
        throw new StoreDamaged(`changes are missing before byte ${offset} of ${name}`);
      }
      lastInLogs = firstSequenceOf(data) + data.readUInt32LE(8) - 1;
    }
    if (!isTornTail(rest, lastInLogs ?? 0, synced)) {
      throw new StoreDamaged(`${name} fails its checksum in the batch at byte ${rest[0]?.offset}`);
    }
    where = `${name} cannot be read beyond byte ${rest[0]?.offset ?? file.length}`;
  }
  // The manifest's sequence number includes what went to the next log during a flush, so it would hide an emptied log.
  if (marker && marker.log >= manifest.logNumber && marker.log > 0 && lastInLogs === undefined) {
    throw new StoreDamaged(`${where}, and its synced changes are missing`);
  }
  const reached = lastInLogs ?? manifest.flushedSequence;
  if (synced !== undefined && reached < synced) {
    throw new StoreDamaged(`${where}, and ${synced - reached} synced changes are missing`);
  }
  return Math.max(reached, manifest.lastSequence);
}

const firstSequenceOf = (batch: Buffer): number => Number(batch.readBigUInt64LE());

/** Each batch is synced before the next is written, so a crash can tear only the last. */
function isTornTail(rest: LogPart[], reached: number, synced: number | undefined): boolean {
  // With a marker, the caller learns whether a cut batch was synced. The search below could mistake a body for a batch.
  if (synced !== undefined && isCutShort(rest)) return true;
  const isLaterBatch = ({ kind, data }: LogPart): boolean =>
    kind === 'record' && data.length >= BATCH_HEADER_BYTES && firstSequenceOf(data) > reached;
  if (rest.some(isLaterBatch)) return false;
  return synced !== undefined || !rest.some(({ kind }) => kind === 'altered');
}
