import type { Message } from '../../message/message.ts';
import type { PageLimit } from '../engine.ts';
import { keyAfter } from '../format/keys.ts';
import { encodedSize, readMessage, writeMessage } from '../format/message-format.ts';
import type { BatchSource } from '../journal/dirty-sources.ts';
import type { StorageContext } from '../journal/storage-context.ts';

/** Small, because a subscriber that does not read keeps its page in memory. */
const PAGE: PageLimit = { records: 256, bytes: 64 * 1024 };

/** One message for each routing key. Only the changes of the open batch are in memory. */
export class RetainedLog implements BatchSource {
  /** Counts the changes, so that a reader can tell whether what it has read is still the latest. */
  version = 0;
  /** A read waits only for this batch, so that it goes on while other writes fail. */
  private lastTicket = 0;
  /** Undefined stands for a removal. A key that changes often is written once in each batch. */
  private readonly changes = new Map<string, Message | undefined>();

  constructor(private readonly storage: StorageContext) {}

  put(message: Message): void {
    this.change(message.routingKey, message);
    this.storage.journal.addBacklog(encodedSize(message));
  }

  remove(routingKey: string): void {
    this.change(routingKey, undefined);
    this.storage.journal.addBacklog(routingKey.length);
  }

  async get(routingKey: string): Promise<Message | undefined> {
    const { keys, journal, recordReader } = this.storage;
    await journal.synced(this.lastTicket);
    const [reader] = await recordReader.get([keys.named('retained', routingKey)]);
    return reader && readMessage(reader);
  }

  /** Yields the messages whose keys start with the prefix, a page at a time and in the order of their keys. */
  async *pages(prefix: string): AsyncGenerator<Message[]> {
    const { keys, journal, recordReader } = this.storage;
    const { gte, lt } = keys.retainedUnder(prefix);
    await journal.synced(this.lastTicket);
    for (let from = gte; ; ) {
      const page = await recordReader.page({ gte: from, lt }, PAGE);
      const last = page.at(-1);
      if (!last) return;
      yield page.flatMap(([key, record]) => recordReader.check(key, record) ?? []).map(readMessage);
      from = keyAfter(last[0]);
    }
  }

  writeChanges(): void {
    const { keys, journal } = this.storage;
    for (const [routingKey, message] of this.changes) {
      const key = keys.named('retained', routingKey);
      if (message) journal.putLater(key, (writer) => writeMessage(writer, message), encodedSize(message));
      else journal.delete(key);
    }
    this.changes.clear();
  }

  private change(routingKey: string, message: Message | undefined): void {
    this.version++;
    this.changes.set(routingKey, message);
    this.storage.journal.markDirty(this);
    this.lastTicket = this.storage.journal.ticket;
  }
}
