// The encodings that LevelDB's logs, manifests and tables share.
import { crc32c } from '@node-rs/crc32';

const CRC_MASK_DELTA = 0xa282ead8;

/** CRC32C in the masked form that LevelDB stores. */
export function maskedCrc(bytes: Buffer): number {
  const crc = crc32c(bytes);
  return (((crc >>> 15) | (crc << 17)) + CRC_MASK_DELTA) >>> 0;
}

/** One version of a key. Of several, the one with the highest sequence number counts. */
export interface KeyVersion {
  readonly key: Buffer;
  /** Undefined for a deletion. */
  readonly value: Buffer | undefined;
  readonly sequence: number;
}

/** In tables and manifests a key is followed by its type (1 byte) and its sequence number (7). */
export const KEY_TAG_BYTES = 8;

export function userKeyOf(taggedKey: Buffer): Buffer {
  return taggedKey.subarray(0, -KEY_TAG_BYTES);
}

/** Throws a `RangeError` when the bytes run out. */
export class VarintReader {
  constructor(
    private readonly source: Buffer,
    public offset = 0,
  ) {}

  get isAtEnd(): boolean {
    return this.offset >= this.source.length;
  }

  byte(): number {
    return this.source.readUInt8(this.offset++);
  }

  varint(): number {
    for (let value = 0, scale = 1; scale < 2 ** 64; scale *= 128) {
      const byte = this.byte();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    throw new RangeError('a number has no end');
  }

  bytes(length = this.varint()): Buffer {
    if (this.offset + length > this.source.length) throw new RangeError('a string is cut short');
    this.offset += length;
    return this.source.subarray(this.offset - length, this.offset);
  }
}
