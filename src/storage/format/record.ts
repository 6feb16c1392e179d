// A record is a CRC32 and a payload. The CRC covers the key too, so a record under a damaged key is caught.
import { crc32 } from 'node:zlib';
import { Reader } from '../../message/reader.ts';
import { Writer } from '../../message/writer.ts';

const CRC_BYTES = 4;

export type Encode = (writer: Writer) => void;

const checksum = (key: Buffer, record: Buffer): number => crc32(record.subarray(CRC_BYTES), crc32(key));

export function sealRecord(key: Buffer, encode: Encode, expectedBytes = 64): Buffer {
  const writer = new Writer(CRC_BYTES + expectedBytes);
  writer.long(0);
  encode(writer);
  const record = writer.take();
  record.writeUInt32BE(checksum(key, record));
  return record;
}

/** Returns undefined if the checksum fails. */
export function openRecord(key: Buffer, record: Buffer): Reader | undefined {
  const intact = record.length >= CRC_BYTES && record.readUInt32BE() === checksum(key, record);
  return intact ? new Reader(record, CRC_BYTES) : undefined;
}

/** Reads items up to the end of a record. */
export function readAll<Item>(reader: Reader, readItem: (reader: Reader) => Item): Item[] {
  const items: Item[] = [];
  while (reader.remaining > 0) items.push(readItem(reader));
  return items;
}

export function writeList<Item>(writer: Writer, items: readonly Item[], writeItem: (item: Item) => void): void {
  writer.long(items.length);
  for (const item of items) writeItem(item);
}

export function readList<Item>(reader: Reader, readItem: () => Item): Item[] {
  return Array.from({ length: reader.long() }, readItem);
}
