import { StoreDamaged } from '../../damage.ts';
import type { KeyValue, Snapshot } from '../../engine.ts';
import { ALL_KEYS, describeKey, keyAfter } from '../../format/keys.ts';
import { openRecord } from '../../format/record.ts';
import { BlockKind, BlockWriter } from './blocks.ts';

const PAGE = { records: 1024, bytes: 1024 * 1024 };

export interface BackupDescription {
  /** When the snapshot was taken, in ISO 8601. */
  readonly takenAt: string;
  readonly node: string;
  /** The version of Leveret that wrote it. */
  readonly leveret: string;
}

/** Turns a snapshot into the bytes of a backup file, a page at a time. */
export class BackupWriter {
  records = 0;
  /** Whether the last block has been made. */
  isComplete = false;
  private readonly blocks = new BlockWriter();
  private from = ALL_KEYS.gte;

  constructor(private readonly snapshot: Snapshot) {}

  start(description: BackupDescription): Buffer {
    const block = this.blocks.block(BlockKind.description, [Buffer.from(JSON.stringify(description))]);
    return Buffer.concat([this.blocks.preamble, block]);
  }

  /** Rejects at a damaged record, because a backup with one must not take the place of a sound one. */
  async next(): Promise<Buffer> {
    const page = await this.snapshot.read({ gte: this.from, lt: ALL_KEYS.lt }, PAGE);
    const last = page.at(-1);
    if (!last) return this.end();
    const damaged = page.find(([key, value]) => !openRecord(key, value));
    if (damaged) throw new StoreDamaged(`${describeKey(damaged[0])} fails its checksum`);
    this.from = keyAfter(last[0]);
    this.records += page.length;
    return this.blocks.block(BlockKind.records, page.flatMap(partsOf));
  }

  /** The block that tells the reader why no more will come. */
  failure(cause: string): Buffer {
    return this.blocks.block(BlockKind.failure, [Buffer.from(cause)]);
  }

  private end(): Buffer {
    const count = Buffer.alloc(8);
    count.writeBigUInt64BE(BigInt(this.records));
    this.isComplete = true;
    return this.blocks.block(BlockKind.end, [count]);
  }
}

function partsOf(record: KeyValue): Buffer[] {
  return record.flatMap((bytes) => {
    const length = Buffer.allocUnsafe(4);
    length.writeUInt32BE(bytes.length);
    return [length, bytes];
  });
}
