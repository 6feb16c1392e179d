import type { Message } from '../../message/message.ts';
import type { MemoryHolder } from '../journal/memory-budget.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { readBodies } from './body-records.ts';
import { type Entry, memoryCost } from './entry.ts';

interface CachedBody extends MemoryHolder {
  readonly message: Message;
  /** The entries that refer to the message. Evicting it takes it from all of them. */
  readonly users: Set<Entry>;
}

/** Reads the messages that are stored apart. Each is in memory once, and is counted once, however many queues want it. */
export class BodyCache {
  private readonly cached = new Map<number, CachedBody>();
  private readonly reading = new Map<number, Promise<Message | undefined>>();

  constructor(private readonly storage: StorageContext) {}

  /** Resolves with undefined for a message that is missing or damaged. */
  read(entries: Entry[]): Promise<(Message | undefined)[]> {
    const unknown = entries.filter(({ bodyId }) => !this.cached.has(bodyId) && !this.reading.has(bodyId));
    if (unknown.length > 0) this.startReading(unknown);
    return Promise.all(entries.map(({ bodyId }) => this.cached.get(bodyId)?.message ?? this.reading.get(bodyId)));
  }

  /** Gives an entry the message that `read` returned for it. */
  attach(entry: Entry, message: Message): void {
    const { bodyId } = entry;
    let body = this.cached.get(bodyId);
    if (!body) {
      body = { message, users: new Set(), heldBytes: 0, evict: () => this.drop(bodyId) };
      this.cached.set(bodyId, body);
      this.storage.budget.hold(body, memoryCost(message));
    }
    body.users.add(entry);
    entry.message = body.message;
  }

  /** A shared message stays after its last user, because another queue is likely to want it next. */
  detach(entry: Entry): void {
    const body = this.cached.get(entry.bodyId);
    if (body?.users.delete(entry) && body.users.size === 0 && !entry.isShared) this.drop(entry.bodyId);
  }

  drop(bodyId: number): void {
    const body = this.cached.get(bodyId);
    if (!body) return;
    this.cached.delete(bodyId);
    for (const entry of body.users) entry.message = undefined;
    this.storage.budget.release(body, body.heldBytes);
  }

  clear(): void {
    for (const bodyId of this.cached.keys()) this.drop(bodyId);
  }

  private startReading(entries: Entry[]): void {
    const { storage } = this;
    const bytes = entries.reduce((sum, { weight }) => sum + weight, 0);
    const ids = entries.map(({ bodyId }) => bodyId);
    const read = storage.budget.reads.run(bytes, () => readBodies(storage, ids));
    for (const [index, bodyId] of ids.entries()) {
      if (this.reading.has(bodyId)) continue;
      const message = read.then((messages) => messages[index]);
      this.reading.set(
        bodyId,
        message.finally(() => this.reading.delete(bodyId)),
      );
    }
  }
}
