// The records of a message that is stored apart. A long one is split, because LevelDB copies a record whole in each
// write and compaction, and the allocator keeps the memory of such copies.
import type { Message } from '../../message/message.ts';
import type { Reader } from '../../message/reader.ts';
import { encodedSize, readMessage, writeMessage } from '../format/message-format.ts';
import type { StorageContext } from '../journal/storage-context.ts';

export const PART_BYTES = 512 * 1024;

/** A body's first record. */
interface BodyStart {
  /** It has only the first part of the bytes, if the body is split. */
  readonly message: Message;
  readonly totalBytes: number;
  readonly laterParts: number;
}

const laterPartsOf = (totalBytes: number): number => Math.ceil(totalBytes / PART_BYTES) - 1;

function partKeys({ keys }: StorageContext, id: number, laterParts: number): Buffer[] {
  return Array.from({ length: laterParts }, (_, index) => keys.bodyPart(id, index + 1));
}

export function putBody(storage: StorageContext, id: number, message: Message): void {
  const { journal, keys } = storage;
  const { bytes } = message;
  const isSplit = bytes.length > PART_BYTES;
  const start = isSplit ? { ...message, bytes: bytes.subarray(0, PART_BYTES) } : message;
  journal.putLater(
    keys.body(id, 'message'),
    (writer) => {
      writeMessage(writer, start);
      if (isSplit) writer.long(bytes.length);
    },
    encodedSize(start),
  );
  for (const [index, key] of partKeys(storage, id, laterPartsOf(bytes.length)).entries()) {
    const part = bytes.subarray((index + 1) * PART_BYTES, (index + 2) * PART_BYTES);
    journal.putLater(key, (writer) => writer.raw(part), part.length);
  }
}

export function readBodyStart(reader: Reader): BodyStart {
  const message = readMessage(reader);
  if (reader.remaining === 0) return { message, totalBytes: message.bytes.length, laterParts: 0 };
  const totalBytes = reader.long();
  return { message, totalBytes, laterParts: laterPartsOf(totalBytes) };
}

/** Resolves with undefined for a message of which any part is missing or damaged. */
export async function readBodies(storage: StorageContext, ids: number[]): Promise<(Message | undefined)[]> {
  const readers = await storage.recordReader.get(ids.map((id) => storage.keys.body(id, 'message')));
  const messages: (Message | undefined)[] = [];
  for (const [index, reader] of readers.entries()) {
    const start = reader && readBodyStart(reader);
    messages.push(start?.laterParts ? await withLaterParts(storage, ids[index] as number, start) : start?.message);
  }
  return messages;
}

/** Reads only as much of a message as holds its properties, so its body may be cut short. */
export async function readUpToBody(storage: StorageContext, id: number): Promise<Message | undefined> {
  const [reader] = await storage.recordReader.get([storage.keys.body(id, 'message')]);
  if (!reader) return undefined;
  const start = readBodyStart(reader);
  return start.message.bodyOffset <= start.message.bytes.length ? start.message : withLaterParts(storage, id, start);
}

/** A long body from format 1 is not split, and deleting the parts that it lacks does no harm. */
export function deleteBody(storage: StorageContext, id: number, totalBytes: number): void {
  const { reclaimer, keys } = storage;
  reclaimer.delete(keys.body(id, 'message'), totalBytes);
  for (const key of partKeys(storage, id, laterPartsOf(totalBytes))) reclaimer.delete(key, 0);
}

async function withLaterParts(
  storage: StorageContext,
  id: number,
  { message, laterParts }: BodyStart,
): Promise<Message | undefined> {
  const parts = [message.bytes];
  for (const reader of await storage.recordReader.get(partKeys(storage, id, laterParts))) {
    if (!reader) return undefined;
    parts.push(reader.buffer.subarray(reader.offset, reader.end));
  }
  return { ...message, bytes: Buffer.concat(parts) };
}
