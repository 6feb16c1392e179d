// LevelDB's manifest: a log of edits to the list of tables.
import { StoreDamaged } from '../../damage.ts';
import { userKeyOf, VarintReader } from './encoding.ts';
import { isCutShort, readLogParts, splitAtDamage } from './log-file.ts';

const Tag = {
  comparator: 1,
  logNumber: 2,
  nextFileNumber: 3,
  lastSequence: 4,
  compactPointer: 5,
  deletedTable: 6,
  newTable: 7,
  previousLogNumber: 9,
} as const;

export interface Table {
  readonly level: number;
  readonly number: number;
  readonly bytes: number;
  readonly smallest: Buffer;
  readonly largest: Buffer;
}

export interface Manifest {
  readonly name: string;
  readonly tables: Table[];
  /** For each level, the key after which its next compaction starts. */
  readonly compactPointers: Map<number, Buffer>;
  /** This log and later ones hold what is in no table yet. It is 0 in a database that was never opened. */
  readonly logNumber: number;
  readonly lastSequence: number;
  /** `lastSequence` as it was when a log last became a table. No table holds a later change. */
  readonly flushedSequence: number;
  /** Where a last edit starts that is torn in a way that LevelDB would refuse. */
  readonly tornAt: number | undefined;
}

/** A torn last edit is left out. If LevelDB had acted on that edit, files that the result lists are missing. */
export function parseManifest(name: string, file: Buffer): Manifest {
  const { records, rest } = splitAtDamage(readLogParts(file));
  if (rest.some(({ kind }) => kind === 'record')) {
    throw new StoreDamaged(`${name} fails its checksum at byte ${rest[0]?.offset}`);
  }
  const tables = new Map<number, Table>();
  const compactPointers = new Map<number, Buffer>();
  let logNumber: number | undefined;
  let [lastSequence, flushedSequence] = [0, 0];
  for (const { data } of records) {
    const logNumberBefore = logNumber;
    for (const reader = new VarintReader(data); !reader.isAtEnd; ) {
      const tag = reader.varint();
      if (tag === Tag.comparator) {
        reader.bytes();
        continue;
      }
      const value = reader.varint();
      if (tag === Tag.logNumber) logNumber = value;
      else if (tag === Tag.lastSequence) lastSequence = value;
      else if (tag === Tag.compactPointer) compactPointers.set(value, userKeyOf(reader.bytes()));
      else if (tag === Tag.deletedTable) tables.delete(reader.varint());
      else if (tag === Tag.newTable) {
        const table = readTable(reader, value);
        tables.set(table.number, table);
      } else if (tag !== Tag.nextFileNumber && tag !== Tag.previousLogNumber) {
        throw new StoreDamaged(`${name} holds an edit of an unknown kind`);
      }
    }
    if (logNumber !== logNumberBefore) flushedSequence = lastSequence;
  }
  if (logNumber === undefined) throw new StoreDamaged(`${name} is incomplete`);
  const tornAt = isCutShort(rest) ? undefined : rest[0]?.offset;
  return { name, tables: [...tables.values()], compactPointers, logNumber, lastSequence, flushedSequence, tornAt };
}

function readTable(reader: VarintReader, level: number): Table {
  const [number, bytes] = [reader.varint(), reader.varint()];
  return { level, number, bytes, smallest: userKeyOf(reader.bytes()), largest: userKeyOf(reader.bytes()) };
}
