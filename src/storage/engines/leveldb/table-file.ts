// LevelDB's tables: data blocks, a filter block, a block that lists the filter, an index block and a footer.
import { open } from 'node:fs/promises';
import { basename } from 'node:path';
import snappy from 'snappyjs';
import { StoreDamaged } from '../../damage.ts';
import { maskedCrc, userKeyOf, VarintReader } from './encoding.ts';

const FOOTER_BYTES = 48;
const MAGIC = Buffer.from('57fb808b247547db', 'hex');
/** After each block: its compression (1) and a checksum (4). */
export const TRAILER_BYTES = 5;
const SNAPPY = 1;

export interface BlockHandle {
  readonly offset: number;
  readonly bytes: number;
}

export interface DataBlock extends BlockHandle {
  /** No key in the block is greater, and none in a later block is smaller. */
  readonly limit: Buffer;
}

/** Gives fewer bytes where the file ends sooner. */
type ReadAt = (offset: number, bytes: number) => Buffer | Promise<Buffer>;

export class TableFile {
  constructor(
    readonly name: string,
    private readonly size: number,
    private readonly readAt: ReadAt,
  ) {}

  static inMemory(name: string, file: Buffer): TableFile {
    return new TableFile(name, file.length, (offset, bytes) => file.subarray(offset, offset + bytes));
  }

  /** Verifies every block. With `keys`, it leaves out the data blocks that a look-up of those keys does not read. */
  async verify(keys?: Buffer[]): Promise<void> {
    for (const [, handle] of blockEntries(await this.block((await this.footer()).metaIndex))) {
      await this.block(readHandle(new VarintReader(handle)));
    }
    const blocks = await this.dataBlocks();
    const wanted = keys?.flatMap((key) => {
      const first = blocks.findIndex(({ limit }) => limit.compare(key) >= 0);
      return first < 0 ? [] : blocks.slice(first, first + 2);
    });
    for (const block of new Set(wanted ?? blocks)) await this.block(block);
  }

  async dataBlocks(): Promise<DataBlock[]> {
    const index = await this.block((await this.footer()).index);
    return Array.from(blockEntries(index), ([key, handle]) => ({
      ...readHandle(new VarintReader(handle)),
      limit: userKeyOf(key),
    }));
  }

  /** The contents of a block that passes its checksum. */
  async block({ offset, bytes }: BlockHandle): Promise<Buffer> {
    const isInside = offset + bytes + TRAILER_BYTES <= this.size;
    const stored = isInside ? await this.readAt(offset, bytes + TRAILER_BYTES) : undefined;
    if (!stored || !isIntactBlock(stored)) throw new StoreDamaged(`${this.name} fails its checksum at byte ${offset}`);
    const contents = stored.subarray(0, bytes);
    return stored[bytes] === SNAPPY ? snappy.uncompress(contents) : contents;
  }

  private async footer(): Promise<{ metaIndex: BlockHandle; index: BlockHandle }> {
    const footer = await this.readAt(Math.max(0, this.size - FOOTER_BYTES), FOOTER_BYTES);
    if (footer.subarray(FOOTER_BYTES - MAGIC.length).equals(MAGIC)) {
      const reader = new VarintReader(footer);
      try {
        return { metaIndex: readHandle(reader), index: readHandle(reader) };
      } catch {
        // The footer has no checksum, so damage to it shows as handles that cannot be read.
      }
    }
    throw new StoreDamaged(`${this.name} has a damaged footer`);
  }
}

/** Verifies tables, one at a time. They share one buffer, so that a pass over a backlog leaves no garbage. */
export class TableReader {
  private buffer = Buffer.alloc(0);

  async verify(path: string, keys?: Buffer[]): Promise<void> {
    const handle = await open(path, 'r');
    const readInto = async (buffer: Buffer, offset: number): Promise<Buffer> =>
      buffer.subarray(0, (await handle.read(buffer, 0, buffer.length, offset)).bytesRead);
    try {
      const { size } = await handle.stat();
      if (!keys && size > this.buffer.length) this.buffer = Buffer.allocUnsafeSlow(size + (size >> 3));
      const table = keys
        ? new TableFile(basename(path), size, (offset, bytes) => readInto(Buffer.allocUnsafe(bytes), offset))
        : TableFile.inMemory(basename(path), await readInto(this.buffer.subarray(0, size), 0));
      await table.verify(keys);
    } finally {
      await handle.close();
    }
  }

  freeBuffer(): void {
    this.buffer = Buffer.alloc(0);
  }
}

/** `stored` is a block with its trailer. */
export function isIntactBlock(stored: Buffer): boolean {
  return stored.length >= TRAILER_BYTES && stored.readUInt32LE(stored.length - 4) === maskedCrc(stored.subarray(0, -4));
}

/** A key is stored as what it adds to the key before it. The block ends with a list of offsets and their count. */
export function* blockEntries(block: Buffer, end = entriesEnd(block)): Generator<[key: Buffer, value: Buffer]> {
  let key: Buffer = Buffer.alloc(0);
  for (const reader = new VarintReader(block.subarray(0, end)); !reader.isAtEnd; ) {
    const [shared, added, valueBytes] = [reader.varint(), reader.varint(), reader.varint()];
    key = Buffer.concat([key.subarray(0, shared), reader.bytes(added)]);
    yield [key, reader.bytes(valueBytes)];
  }
}

export function entriesEnd(block: Buffer): number {
  return block.length - 4 * (block.readUInt32LE(block.length - 4) + 1);
}

function readHandle(reader: VarintReader): BlockHandle {
  return { offset: reader.varint(), bytes: reader.varint() };
}
