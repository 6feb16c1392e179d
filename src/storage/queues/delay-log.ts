import type { Message } from '../../message/message.ts';
import { DELAYED_SECTION, keyAfter, positionOf } from '../format/keys.ts';
import { encodedSize, readMessage, writeMessage } from '../format/message-format.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { memoryCost } from './entry.ts';
import { everythingOf, type Sweeper } from './sweeper.ts';

/** The messages that one exchange is holding back, on disk in the order that they are due. */
export class DelayLog {
  /** Nothing is stored before this key, so reads need not walk over the tombstones there. */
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
   * Hands over a page of what is due. Each message leaves the log in the batch that holds whatever `release` does with
   * it. Returns when the next is due, of those added before this call. One call at a time.
   */
  async releaseDue(nowMs: number, release: (message: Message) => void): Promise<number | undefined> {
    const { journal, keys, recordReader, reclaimer } = this.storage;
    const from = this.cursor;
    // Whatever is added from here on moves the cursor back to itself, and the read below may miss it.
    this.cursor = keys.index(this.id);
    await journal.synced();
    const page = await recordReader.page({ gte: from, lt: keys.index(this.id) });
    if (this.stopped) return undefined;

    for (const [key, record] of page) {
      const dueMs = positionOf(key).seq;
      if (dueMs > nowMs) return this.resumeAt(key, dueMs);
      const reader = recordReader.check(key, record);
      if (reader) release(readMessage(reader));
      reclaimer.delete(key, record.length);
    }
    const last = page.at(-1);
    return last && this.resumeAt(keyAfter(last[0]), nowMs);
  }

  /** In order of due time, with no effect. */
  async *browse(skip: number): AsyncGenerator<{ dueMs: number; message: Message }> {
    const { journal, keys, recordReader } = this.storage;
    await journal.synced();
    let toSkip = skip;
    for await (const page of recordReader.pages({ gte: this.bound(0), lt: keys.index(this.id) })) {
      for (const [key, record] of page) {
        const reader = toSkip-- > 0 ? undefined : recordReader.check(key, record);
        if (reader) yield { dueMs: positionOf(key).seq, message: readMessage(reader) };
      }
    }
  }

  /** A page that is being read is not released. */
  stop(): void {
    this.stopped = true;
  }

  destroy(): void {
    this.stop();
    this.sweeper.sweep(everythingOf(this.id));
  }

  private resumeAt(key: Buffer, dueMs: number): number {
    if (key.compare(this.cursor) < 0) this.cursor = key;
    return dueMs;
  }

  private bound(dueMs: number): Buffer {
    return this.storage.keys.bound({ owner: this.id, section: DELAYED_SECTION, seq: dueMs });
  }
}
