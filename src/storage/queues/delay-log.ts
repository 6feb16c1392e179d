import type { Message } from '../../message/message.ts';
import { DELAYED_SECTION, delayedIdOf, keyAfter, positionOf } from '../format/keys.ts';
import { encodedSize, readMessage, writeMessage } from '../format/message-format.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { memoryCost } from './entry.ts';
import { everythingOf, type Sweeper } from './sweeper.ts';

/** In the scheduler's units. */
const RELEASE_UNITS = 20;

export interface DelayedMessage {
  readonly dueMs: number;
  /** Tells apart the messages that are due at the same time. */
  readonly id: number;
  readonly message: Message;
}

/** The delayed messages of one exchange, stored in order of due time. */
export class DelayLog {
  /** Nothing is stored before this key, so reads can skip the tombstones there. */
  private cursor: Buffer;
  private stopped = false;

  constructor(
    readonly storage: StorageContext,
    private readonly sweeper: Sweeper,
    readonly id: number,
  ) {
    this.cursor = this.bound(0);
  }

  add(message: Message, dueMs: number): void {
    const { journal, keys } = this.storage;
    const key = keys.delayed(this.id, dueMs, this.storage.newId());
    journal.put(key, (writer) => writeMessage(writer, message), encodedSize(message));
    journal.addBacklog(memoryCost(message));
    if (key.compare(this.cursor) < 0) this.cursor = key;
  }

  /**
   * Releases one page of due messages. Each is deleted in the same batch as the changes that `release` makes. Returns
   * the next due time among the messages added before this call. Calls must not overlap.
   */
  async releaseDue(nowMs: number, release: (message: Message) => void): Promise<number | undefined> {
    const { journal, keys, recordReader, reclaimer, scheduler } = this.storage;
    const from = this.cursor;
    // The read below may miss messages added from here on, so `add` moves the cursor back to them.
    this.cursor = keys.index(this.id);
    await journal.synced();
    const page = await recordReader.page({ gte: from, lt: keys.index(this.id) });
    if (this.stopped) return undefined;

    for (const [key, record] of page) {
      const dueMs = positionOf(key).seq;
      if (dueMs > nowMs) return this.resumeAt(key, dueMs);
      while (scheduler.isSpent || journal.congested) {
        await journal.untilRoom();
        await scheduler.reserve(0);
        if (this.stopped) return undefined;
        if (!journal.congested) break;
      }
      scheduler.spend(RELEASE_UNITS);
      const reader = recordReader.check(key, record);
      if (reader) release(readMessage(reader));
      reclaimer.delete(key, record.length);
    }
    const last = page.at(-1);
    return last && this.resumeAt(keyAfter(last[0]), nowMs);
  }

  /** Yields the messages in order of due time, without removing them. While writes fail, it yields those that are stored. */
  async *browse(skip: number, from = { dueMs: 0, id: 0 }): AsyncGenerator<DelayedMessage> {
    const { journal, keys, recordReader, scheduler } = this.storage;
    const range = { gte: keys.delayed(this.id, from.dueMs, from.id), lt: keys.index(this.id) };
    await journal.flush().catch(() => {});
    let toSkip = skip;
    for await (const page of recordReader.pages(range)) {
      await scheduler.reserve(page.length);
      for (const [key, record] of page) {
        const reader = toSkip-- > 0 ? undefined : recordReader.check(key, record);
        if (reader) yield { dueMs: positionOf(key).seq, id: delayedIdOf(key), message: readMessage(reader) };
      }
    }
  }

  /** Counts the stored messages, up to a limit. It does not wait for the journal, which on a full disk never syncs. */
  async count(limit: number): Promise<number> {
    const { keys, recordReader } = this.storage;
    let count = 0;
    for await (const page of recordReader.pages({ gte: this.bound(0), lt: keys.index(this.id) })) {
      count += page.length;
      if (count >= limit) return limit;
    }
    return count;
  }

  /** Deletes all messages. It must not overlap with `releaseDue`. */
  async clear(): Promise<void> {
    const { journal, keys, recordReader, reclaimer } = this.storage;
    await journal.synced();
    for await (const page of recordReader.pages({ gte: this.bound(0), lt: keys.index(this.id) })) {
      for (const [key, record] of page) reclaimer.delete(key, record.length);
    }
  }

  /** A page that is still being read will not be released. */
  stop(): void {
    this.stopped = true;
  }

  /** The messages are counted only as they are removed, so `onRemoved` is called for each page of them. */
  destroy(onRemoved: (count: number) => void): void {
    this.stop();
    this.sweeper.sweep({ ...everythingOf(this.id), onRemoved });
  }

  private resumeAt(key: Buffer, dueMs: number): number {
    if (key.compare(this.cursor) < 0) this.cursor = key;
    return dueMs;
  }

  private bound(dueMs: number): Buffer {
    return this.storage.keys.bound({ owner: this.id, section: DELAYED_SECTION, seq: dueMs });
  }
}
