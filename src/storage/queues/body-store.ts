import type { Message } from '../../message/message.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import { addTo } from '../../runtime/multimap.ts';
import { keyAfter } from '../format/keys.ts';
import type { BatchSource } from '../journal/dirty-sources.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { BodyCache } from './body-cache.ts';
import { putBody } from './body-records.ts';
import { removeHolders, writeHolders } from './holders.ts';

/** Each release is two numbers. */
const NUMBERS_PER_RECORD = 2 * 4096;
const RELEASES_PER_READ = 1024;

/** A body in the open batch, whose list of holders is still growing. */
interface AddedBody {
  readonly id: number;
  readonly owners: number[];
}

/**
 * Stores large and widely copied messages, each with a list of the queues that hold it. The list is written in the same
 * batch as their entries. Removing an entry writes a release record in the same batch, and `collect` applies it later.
 * Settling a message therefore needs no read, and releasing twice is harmless.
 */
export class BodyStore implements BatchSource {
  readonly cache: BodyCache;
  private readonly added = new Map<Message, AddedBody>();
  /** Pairs of a body's id and an owner, flattened. */
  private released: number[] = [];
  /** The keys of the release records that are synced and not yet applied lie between these two. */
  private uncollectedFrom: Buffer;
  private uncollectedEnd: Buffer;
  private collecting = false;

  constructor(private readonly storage: StorageContext) {
    this.cache = new BodyCache(storage);
    this.uncollectedFrom = this.uncollectedEnd = storage.keys.numbered('releases', 0);
  }

  /** Applies the releases that an earlier run left. Their ids are below `nextId`. */
  resume(nextId: number): void {
    this.collectUpTo(this.storage.keys.numbered('releases', nextId));
  }

  /** Call only while a batch is cut. Returns the body's id. */
  add(message: Message, owner: number): number {
    const body = this.added.get(message) ?? this.store(message);
    body.owners.push(owner);
    return body.id;
  }

  release(bodyId: number, owner: number): void {
    this.released.push(bodyId, owner);
    this.storage.journal.markDirty(this);
  }

  writeChanges(): void {
    const { storage, released } = this;
    const { journal, keys } = storage;
    this.released = [];
    let lastId = 0;
    for (let start = 0; start < released.length; start += NUMBERS_PER_RECORD) {
      const numbers = released.slice(start, start + NUMBERS_PER_RECORD);
      lastId = storage.newId();
      journal.putLater(
        keys.numbered('releases', lastId),
        (writer) => {
          for (const number of numbers) writer.longlong(number);
        },
        8 * numbers.length,
      );
    }
    journal.onSynced(journal.ticket, () => this.collectUpTo(keys.numbered('releases', lastId + 1)));
  }

  private store(message: Message): AddedBody {
    const { storage, added } = this;
    const body: AddedBody = { id: storage.newId(), owners: [] };
    added.set(message, body);
    // This source goes behind all queues that are dirty now. A queue that writes again comes after it and stores a new
    // body, so no queue is listed twice.
    storage.journal.markDirty({
      writeChanges() {
        added.delete(message);
        writeHolders(storage, body.id, message.bytes.length, body.owners);
        putBody(storage, body.id, message);
      },
    });
    return body;
  }

  private collectUpTo(end: Buffer): void {
    if (end.compare(this.uncollectedEnd) > 0) this.uncollectedEnd = end;
    if (!this.collecting) inBackground(this.storage.logger, this.collect());
  }

  /** Each page of releases is synced before the next is read, so no list of holders is read while it changes. */
  private async collect(): Promise<void> {
    const { journal, recordReader, reclaimer } = this.storage;
    this.collecting = true;
    while (this.uncollectedFrom.compare(this.uncollectedEnd) < 0) {
      const range = { gte: this.uncollectedFrom, lt: this.uncollectedEnd };
      const page = await recordReader.page(range);
      const last = page.at(-1);
      this.uncollectedFrom = last ? keyAfter(last[0]) : range.lt;
      if (!last) continue;
      const owners = new Map<number, Set<number>>();
      for (const [key, record] of page) {
        for (const reader = recordReader.check(key, record); reader?.remaining; ) {
          addTo(owners, reader.longlong(), reader.longlong());
        }
      }
      for (const bodies of inReads(owners)) {
        for (const id of await removeHolders(this.storage, bodies)) this.cache.drop(id);
      }
      for (const [key, record] of page) reclaimer.delete(key, record.length);
      await journal.synced();
      await reclaimer.untilCaughtUp();
    }
    this.collecting = false;
  }
}

function* inReads(owners: Map<number, Set<number>>): Generator<[id: number, owners: Set<number>][]> {
  let bodies: [number, Set<number>][] = [];
  let count = 0;
  for (const body of owners) {
    bodies.push(body);
    count += body[1].size;
    if (count < RELEASES_PER_READ) continue;
    yield bodies;
    [bodies, count] = [[], 0];
  }
  if (bodies.length > 0) yield bodies;
}
