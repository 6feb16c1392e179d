import type { Message } from '../../message/message.ts';
import type { Reader } from '../../message/reader.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import { encodedSize, readMessage, writeMessage } from '../format/message-format.ts';
import { readAll } from '../format/record.ts';
import type { BatchSource } from '../journal/journal.ts';
import type { StorageContext } from '../journal/storage-context.ts';

/** A message of this size or more is stored outside its segments, once for all its queues. */
export const LARGE_MESSAGE_BYTES = 8 * 1024;

interface Release {
  readonly bodyId: number;
  readonly owner: number;
}

interface ReleaseRecord {
  readonly key: Buffer;
  readonly releases: Release[];
}

interface Holders {
  readonly bodyBytes: number;
  readonly holders: number[];
}

const readId = (reader: Reader): number => reader.longlong();

export function readHolders(reader: Reader): Holders {
  return { bodyBytes: reader.long(), holders: readAll(reader, readId) };
}

/**
 * Stores large messages, each with a list of the queues that hold it. The list is written in the same batch as their
 * entries. Removing an entry writes a release record in the same batch, and `collect` applies it later. Settling a
 * message therefore needs no read, and releasing twice is harmless.
 */
export class BodyStore implements BatchSource {
  private readonly added = new Map<Message, Holders & { id: number }>();
  private released: Release[] = [];
  private uncollected: ReleaseRecord[] = [];
  private collecting = false;

  constructor(private readonly storage: StorageContext) {}

  async resume(): Promise<void> {
    const readRelease = (reader: Reader): Release => ({ bodyId: readId(reader), owner: readId(reader) });
    this.uncollected = await this.storage.recordReader.all(this.storage.keys.area('releases'), (reader, key) => ({
      key,
      releases: readAll(reader, readRelease),
    }));
  }

  /** Call only while a batch is cut. Returns the body's id. */
  add(message: Message, owner: number): number {
    let body = this.added.get(message);
    if (!body) {
      body = { id: this.storage.newId(), bodyBytes: message.bytes.length, holders: [] };
      this.added.set(message, body);
      const key = this.storage.keys.body(body.id, 'message');
      this.storage.journal.put(key, (writer) => writeMessage(writer, message), encodedSize(message));
      this.storage.journal.markDirty(this);
    }
    body.holders.push(owner);
    return body.id;
  }

  async read(bodyIds: number[]): Promise<(Message | undefined)[]> {
    const readers = await this.storage.recordReader.get(bodyIds.map((id) => this.storage.keys.body(id, 'message')));
    return readers.map((reader) => reader && readMessage(reader));
  }

  release(bodyId: number, owner: number): void {
    this.released.push({ bodyId, owner });
    this.storage.journal.markDirty(this);
  }

  writeChanges(): void {
    const { journal, keys } = this.storage;
    for (const body of this.added.values()) this.writeHolders(body.id, body);
    this.added.clear();

    const releases = this.released;
    if (releases.length === 0) return;
    this.released = [];
    const key = keys.numbered('releases', this.storage.newId());
    journal.put(key, (writer) => {
      for (const { bodyId, owner } of releases) {
        writer.longlong(bodyId);
        writer.longlong(owner);
      }
    });
    journal.onSynced(journal.ticket, () => {
      this.uncollected.push({ key, releases });
      inBackground(this.storage.logger, this.collect());
    });
  }

  /**
   * Applies the releases. Each round is synced before the next reads, so no list of holders is read while it changes.
   */
  async collect(): Promise<void> {
    if (this.collecting) return;
    this.collecting = true;
    while (this.uncollected.length > 0) {
      const records = this.uncollected.splice(0);
      await this.apply(records.flatMap((record) => record.releases));
      for (const { key } of records) this.storage.journal.delete(key);
      await this.storage.journal.synced();
    }
    this.collecting = false;
  }

  private async apply(releases: Release[]): Promise<void> {
    const { journal, keys, recordReader, reclaimer } = this.storage;
    const releasedOwners = new Map<number, Set<number>>();
    for (const { bodyId, owner } of releases)
      releasedOwners.set(bodyId, (releasedOwners.get(bodyId) ?? new Set()).add(owner));

    const lists = await recordReader.get([...releasedOwners.keys()].map((id) => keys.body(id, 'holders')));
    for (const [index, [id, owners]] of [...releasedOwners].entries()) {
      const list = lists[index];
      if (!list) continue;
      const { bodyBytes, holders } = readHolders(list);
      const remaining = holders.filter((holder) => !owners.has(holder));
      if (remaining.length > 0) {
        this.writeHolders(id, { bodyBytes, holders: remaining });
      } else {
        journal.delete(keys.body(id, 'holders'));
        reclaimer.delete(keys.body(id, 'message'), bodyBytes);
      }
    }
  }

  private writeHolders(id: number, { bodyBytes, holders }: Holders): void {
    this.storage.journal.put(this.storage.keys.body(id, 'holders'), (writer) => {
      writer.long(bodyBytes);
      for (const holder of holders) writer.longlong(holder);
    });
  }
}
