// The framing of a backup file: a signature, a version, and checksummed blocks. docs/backup-format.md has the layout.
import { crc32 } from 'node:zlib';

/** Its first byte and its line ends do not survive a transfer as text. */
export const SIGNATURE = Buffer.from('\x89LEVERET\r\n\x1a\n', 'latin1');
const BACKUP_VERSION = 1;

export const BlockKind = { description: 1, records: 2, end: 3, failure: 4 } as const;

const CRC_BYTES = 4;
const PREAMBLE_BYTES = SIGNATURE.length + 4;
/** A block's kind and length. They have a checksum of their own, so that a damaged length is never acted on. */
const HEADER_BYTES = 5;
/** Above the largest record, which is a message of 512 MiB in storage format 1. */
const MAX_PAYLOAD_BYTES = 2 ** 30;

/** The bytes are not a whole backup. The message is a clause that says why. */
export class InvalidBackup extends Error {}

export interface Block {
  readonly kind: number;
  readonly payload: Buffer;
  /** Where the block starts in the file. */
  readonly offset: number;
}

/** Each checksum continues the one before it, so a block that is missing, repeated or out of place is noticed. */
export class BlockWriter {
  readonly preamble = Buffer.alloc(PREAMBLE_BYTES);
  private crc: number;

  constructor() {
    this.preamble.writeUInt32BE(BACKUP_VERSION, SIGNATURE.copy(this.preamble));
    this.crc = crc32(this.preamble);
  }

  block(kind: number, parts: Buffer[]): Buffer {
    const header = Buffer.alloc(HEADER_BYTES + CRC_BYTES);
    const block = Buffer.concat([header, ...parts, Buffer.alloc(CRC_BYTES)]);
    const payload = block.subarray(header.length, -CRC_BYTES);
    block.writeUInt32BE(payload.length, block.writeUInt8(kind));
    this.crc = crc32(block.subarray(0, HEADER_BYTES), this.crc);
    block.writeUInt32BE(this.crc, HEADER_BYTES);
    this.crc = crc32(payload, this.crc);
    block.writeUInt32BE(this.crc, block.length - CRC_BYTES);
    return block;
  }
}

/** Reads blocks from chunks of any size, and holds one block at a time. */
export class BlockReader {
  /** How many bytes of the file have been consumed. */
  offset = 0;
  private rest: Buffer = Buffer.alloc(0);
  private crc = 0;

  constructor(private readonly chunks: AsyncIterator<Buffer>) {}

  async readPreamble(): Promise<void> {
    const preamble = await this.upTo(PREAMBLE_BYTES);
    if (preamble.length === 0) throw new InvalidBackup('it is empty');
    const shared = Math.min(preamble.length, SIGNATURE.length);
    if (SIGNATURE.compare(preamble, 0, shared, 0, shared) !== 0) throw new InvalidBackup(describeForeign(preamble));
    if (preamble.length < PREAMBLE_BYTES) throw this.cutShort();
    const version = preamble.readUInt32BE(SIGNATURE.length);
    if (version > BACKUP_VERSION) {
      const versions = `it is in backup format ${version}, and this Leveret reads up to ${BACKUP_VERSION}`;
      throw new InvalidBackup(`${versions}. Upgrade Leveret`);
    }
    this.crc = crc32(preamble);
  }

  async next(): Promise<Block> {
    const { offset } = this;
    const header = await this.checked(HEADER_BYTES, offset);
    const length = header.readUInt32BE(1);
    if (length > MAX_PAYLOAD_BYTES) throw damagedAt(offset, 'is larger than 1 GiB');
    return { kind: header.readUInt8(), payload: await this.checked(length, offset), offset };
  }

  async expectNoMore(): Promise<void> {
    const { offset } = this;
    if ((await this.upTo(1)).length > 0) throw new InvalidBackup(`it has other data after its end, at byte ${offset}`);
  }

  private async checked(length: number, blockOffset: number): Promise<Buffer> {
    const bytes = await this.upTo(length + CRC_BYTES);
    if (bytes.length < length + CRC_BYTES) throw this.cutShort();
    const content = bytes.subarray(0, length);
    this.crc = crc32(content, this.crc);
    if (this.crc !== bytes.readUInt32BE(length)) throw damagedAt(blockOffset, 'fails its checksum');
    return content;
  }

  /** Returns less only at the end of the input. */
  private async upTo(length: number): Promise<Buffer> {
    const parts: Buffer[] = [];
    for (let missing = length; missing > 0; ) {
      if (this.rest.length === 0) {
        const { done, value } = await this.chunks.next();
        if (done) break;
        this.rest = value;
      }
      const part = this.rest.subarray(0, missing);
      this.rest = this.rest.subarray(part.length);
      parts.push(part);
      missing -= part.length;
      this.offset += part.length;
    }
    return Buffer.concat(parts);
  }

  private cutShort(): InvalidBackup {
    return new InvalidBackup(`it is cut short after ${this.offset} bytes`);
  }
}

export function damagedAt(offset: number, finding: string): InvalidBackup {
  return new InvalidBackup(`it is damaged: the block at byte ${offset} ${finding}`);
}

function describeForeign(start: Buffer): string {
  const text = start.toString('latin1').replaceAll('\0', '');
  if (text.includes('LEVER')) return 'its first bytes are changed, as by a copy or a redirection that took it for text';
  if (start[0] === 0x1f && start[1] === 0x8b) return 'it is compressed with gzip. Unpack it first';
  if (/^\W*\{/.test(text)) return 'it is JSON, and not a backup. `leveret ctl import_definitions` loads definitions';
  return 'it is not a file that `leveret backup` wrote';
}
