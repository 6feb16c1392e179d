import type { KeyValue } from '../../engine.ts';
import { ALL_KEYS, FORMAT_KEY } from '../../format/keys.ts';
import { openRecord } from '../../format/record.ts';
import { type Block, BlockKind, BlockReader, damagedAt, InvalidBackup } from './blocks.ts';
import type { BackupDescription } from './writer.ts';

export interface Amount {
  readonly records: number;
  /** Of the file. */
  readonly bytes: number;
}

export interface BackupSummary extends BackupDescription, Amount {
  readonly storageFormat: number;
}

/** The broker gave the backup up. The message is its reason. */
export class AbandonedBackup extends InvalidBackup {
  constructor(readonly reason: string) {
    super(`the broker did not finish it: ${reason}`);
  }
}

/**
 * Verifies a backup, and passes on each page of records that is sound. The first record is the format record. Resolves
 * only if the backup is whole.
 */
export async function readBackup(
  chunks: AsyncIterable<Buffer>,
  onPage: (page: KeyValue[], soFar: Amount) => unknown,
): Promise<BackupSummary> {
  const blocks = new BlockReader(chunks[Symbol.asyncIterator]());
  await blocks.readPreamble();
  const description = descriptionIn(await blocks.next());
  let [records, storageFormat] = [0, 0];
  let lastKey: Buffer | undefined;
  let block = await blocks.next();
  for (; block.kind === BlockKind.records; block = await blocks.next()) {
    const page = recordsIn(block);
    for (const [key, value] of page) {
      const reader = openRecord(key, value);
      if (!reader) throw damagedAt(block.offset, 'has a record that fails its checksum');
      const isInOrder = lastKey ? lastKey.compare(key) < 0 && key.compare(ALL_KEYS.lt) < 0 : key.equals(FORMAT_KEY);
      if (!isInOrder) throw damagedAt(block.offset, 'has a record that is out of order');
      if (!lastKey && reader.remaining >= 4) storageFormat = reader.long();
      lastKey = key;
    }
    records += page.length;
    await onPage(page, { records, bytes: blocks.offset });
  }
  checkEnd(block, records);
  if (storageFormat === 0) throw new InvalidBackup('it holds no store');
  await blocks.expectNoMore();
  return { ...description, storageFormat, records, bytes: blocks.offset };
}

function descriptionIn({ kind, payload, offset }: Block): BackupDescription {
  try {
    const { takenAt, node, leveret } = JSON.parse(payload.toString());
    const areTexts = [takenAt, node, leveret].every((field) => typeof field === 'string');
    if (kind === BlockKind.description && areTexts) return { takenAt, node, leveret };
  } catch {
    // It is not a JSON object, which is reported as any other wrong description is.
  }
  throw damagedAt(offset, 'does not describe a backup');
}

function recordsIn({ payload, offset }: Block): KeyValue[] {
  let position = 0;
  const field = (): Buffer => {
    const start = position + 4;
    position = start > payload.length ? Infinity : start + payload.readUInt32BE(position);
    if (position > payload.length) throw damagedAt(offset, 'ends within a record');
    return payload.subarray(start, position);
  };
  const page: KeyValue[] = [];
  while (position < payload.length) page.push([field(), field()]);
  return page;
}

function checkEnd({ kind, payload, offset }: Block, records: number): void {
  if (kind === BlockKind.failure) throw new AbandonedBackup(payload.toString());
  if (kind !== BlockKind.end || payload.length !== 8) throw damagedAt(offset, 'is of no known kind');
  const listed = payload.readBigUInt64BE();
  if (listed !== BigInt(records)) throw damagedAt(offset, `counts ${listed} records, but there are ${records}`);
}
