// The format of LevelDB's logs and manifests: records, cut into fragments so that none crosses a 32 KiB block.
import { maskedCrc } from './encoding.ts';

const BLOCK_BYTES = 32 * 1024;
/** A checksum (4), a length (2) and a type (1). */
const HEADER_BYTES = 7;
const SECTOR_BYTES = 512;
const FragmentType = { full: 1, first: 2, middle: 3, last: 4 } as const;

export interface LogPart {
  /**
   * - `record`: a whole record.
   * - `partial`: intact fragments of a record that lacks others.
   * - `cut`: a fragment that the end of the file cuts short.
   * - `altered`: a fragment that is all there and fails its checksum.
   * - `unreadable`: zeros, or other bytes that form no fragment.
   */
  readonly kind: 'record' | 'partial' | 'cut' | 'altered' | 'unreadable';
  readonly offset: number;
  readonly data: Buffer;
}

/** Every part of the file, in order. After damage it goes on at the next intact fragment. */
export function readLogParts(file: Buffer): LogPart[] {
  const parts: LogPart[] = [];
  let run: { offset: number; hasStart: boolean; fragments: Buffer[] } | undefined;
  const endRun = (hasEnd: boolean): void => {
    if (!run) return;
    const { offset, hasStart, fragments } = run;
    const data = fragments.length === 1 ? (fragments[0] as Buffer) : Buffer.concat(fragments);
    parts.push({ kind: hasStart && hasEnd ? 'record' : 'partial', offset, data });
    run = undefined;
  };

  for (let offset = 0; offset < file.length; ) {
    const blockEnd = blockEndOf(offset);
    if (blockEnd - offset < HEADER_BYTES) {
      offset = blockEnd;
    } else if (isIntact(file, offset)) {
      const type = file[offset + HEADER_BYTES - 1];
      const hasStart = type === FragmentType.full || type === FragmentType.first;
      const end = claimedEnd(file, offset) as number;
      if (hasStart) endRun(false);
      run ??= { offset, hasStart, fragments: [] };
      run.fragments.push(file.subarray(offset + HEADER_BYTES, end));
      if (type === FragmentType.full || type === FragmentType.last) endRun(true);
      offset = end;
    } else {
      endRun(false);
      let next = offset + 1;
      while (next < Math.min(blockEnd, file.length) && !isIntact(file, next)) next++;
      parts.push({ kind: kindOfDamage(file, offset), offset, data: file.subarray(offset, next) });
      offset = next;
    }
  }
  endRun(false);
  return parts;
}

/** Splits a file's parts at the first that is no whole record. */
export function splitAtDamage(parts: LogPart[]): { records: LogPart[]; rest: LogPart[] } {
  const found = parts.findIndex(({ kind }) => kind !== 'record');
  const end = found < 0 ? parts.length : found;
  return { records: parts.slice(0, end), rest: parts.slice(end) };
}

/** Whether these parts, from `splitAtDamage`, are one record that the end of the file cuts short. */
export function isCutShort(rest: LogPart[]): boolean {
  const next = rest[rest[0]?.kind === 'partial' ? 1 : 0];
  return next === undefined || next.kind === 'cut';
}

const blockEndOf = (offset: number): number => offset - (offset % BLOCK_BYTES) + BLOCK_BYTES;

/** Where the fragment ends by its header. Undefined if these bytes cannot be a header. */
function claimedEnd(file: Buffer, offset: number): number | undefined {
  const type = file[offset + HEADER_BYTES - 1] ?? 0;
  if (type < FragmentType.full || type > FragmentType.last) return undefined;
  const end = offset + HEADER_BYTES + file.readUInt16LE(offset + 4);
  return end <= blockEndOf(offset) ? end : undefined;
}

function isIntact(file: Buffer, offset: number): boolean {
  const end = claimedEnd(file, offset);
  if (end === undefined || end > file.length) return false;
  return file.readUInt32LE(offset) === maskedCrc(file.subarray(offset + HEADER_BYTES - 1, end));
}

function kindOfDamage(file: Buffer, offset: number): LogPart['kind'] {
  if (offset + HEADER_BYTES > file.length) return 'cut';
  const end = claimedEnd(file, offset);
  if (end === undefined) return 'unreadable';
  if (end > file.length) return 'cut';
  // A sector that a power cut kept from the disk reads as zeros.
  for (let sector = offset - (offset % SECTOR_BYTES) + SECTOR_BYTES; sector < end; sector += SECTOR_BYTES) {
    if (file.subarray(sector, sector + SECTOR_BYTES).every((byte) => byte === 0)) return 'unreadable';
  }
  return 'altered';
}
