// Reads what can be read of a damaged table.
import { KEY_TAG_BYTES, type KeyVersion, userKeyOf } from '../engines/leveldb/encoding.ts';
import {
  type BlockHandle,
  blockEntries,
  entriesEnd,
  isIntactBlock,
  TableFile,
  TRAILER_BYTES,
} from '../engines/leveldb/table-file.ts';
import { openRecord } from '../format/record.ts';
import type { Findings } from './findings.ts';

const DELETION = 0;

/** In the order of the file. */
export async function salvageTable(name: string, file: Buffer, findings: Findings): Promise<KeyVersion[]> {
  const table = TableFile.inMemory(name, file);
  await table.verify().catch(findings.noteThrown);
  const versions: KeyVersion[][] = [];
  for (const handle of (await table.dataBlocks().catch(findings.noteThrown)) ?? findDataBlocks(file)) {
    const block = await table.block(handle).catch(findings.noteThrown);
    const stored = file.subarray(handle.offset, handle.offset + handle.bytes);
    versions.push(block ? Array.from(blockEntries(block), versionOf) : versionsInDamaged(stored));
  }
  return versions.flat();
}

function versionOf([taggedKey, value]: [Buffer, Buffer]): KeyVersion {
  const tag = taggedKey.readBigUInt64LE(taggedKey.length - KEY_TAG_BYTES);
  const isDeletion = Number(tag & 0xffn) === DELETION;
  return { key: userKeyOf(taggedKey), value: isDeletion ? undefined : value, sequence: Number(tag >> 8n) };
}

/**
 * A value's own checksum covers its key, but not its type or its sequence number. So a record is saved only if it is
 * the first of its key in the block, and any intact version elsewhere wins over it.
 */
function versionsInDamaged(block: Buffer): KeyVersion[] {
  const versions: KeyVersion[] = [];
  let previous: Buffer | undefined;
  try {
    for (const [taggedKey, value] of blockEntries(block, block.length)) {
      const key = userKeyOf(taggedKey);
      if (!previous?.equals(key) && openRecord(key, value)) versions.push({ key, value, sequence: 0 });
      previous = key;
    }
  } catch {
    // The entries end at a damaged length, or at the list of offsets.
  }
  return versions;
}

/** Without the index, a block's end is found by its list of offsets, which starts with 0, and by its checksum. */
function findDataBlocks(file: Buffer): BlockHandle[] {
  const handles: BlockHandle[] = [];
  let offset = 0;
  for (let end = 0; end + TRAILER_BYTES <= file.length; end++) {
    if (end < offset + 8 || file[end] !== 0 || file[end - 1] !== 0) continue;
    const block = file.subarray(offset, end);
    const listAt = entriesEnd(block);
    if (listAt <= 0 || listAt > block.length - 8 || block.readUInt32LE(listAt) !== 0) continue;
    if (!isIntactBlock(file.subarray(offset, end + TRAILER_BYTES))) continue;
    handles.push({ offset, bytes: block.length });
    offset = end + TRAILER_BYTES;
  }
  return [...handles, { offset, bytes: file.length - offset }];
}
