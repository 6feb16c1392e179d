import { unpooledCopyOf } from '../../message/bytes.ts';
import type { Message } from '../../message/message.ts';
import { Semaphore } from '../../runtime/semaphore.ts';
import type { KeyRange, PageLimit } from '../engine.ts';
import { keyAfter } from '../format/keys.ts';
import { encodedSize, readMessage, writeMessage } from '../format/message-format.ts';
import type { BatchSource } from '../journal/dirty-sources.ts';
import type { StorageContext } from '../journal/storage-context.ts';

/** Small, because a subscriber that does not read keeps its page in memory. */
const PAGE: PageLimit = { records: 256, bytes: 64 * 1024 };
/** Thousands of clients may subscribe at once, and each read may bring a message of the greatest size. */
const MAX_READS_AT_ONCE = 4;
/** In the scheduler's units. They include matching the messages, which the caller does. */
const COST = { read: 20, message: 5, bytesPerUnit: 1024 };

interface Change {
  /** Undefined stands for a removal. */
  readonly message: Message | undefined;
  readonly ticket: number;
}

/** One message for each routing key. A change is in memory until it is synced, so reads go on while writes fail. */
export class RetainedLog implements BatchSource {
  /** Counts the changes, so that a reader can tell whether what it has read is still the latest. */
  version = 0;
  private lastTicket = 0;
  private readonly unsynced = new Map<string, Change>();
  /** A key that changes often is written once in each batch. */
  private readonly unwritten = new Map<string, Message | undefined>();
  /** By routing key, the bytes of large messages that some subscriber may still be sent. */
  private readonly largeBytes = new Map<string, WeakRef<ArrayBufferLike>>();
  private readonly reads = new Semaphore(MAX_READS_AT_ONCE);

  constructor(readonly storage: StorageContext) {}

  put(message: Message): void {
    this.change(message.routingKey, message);
    this.storage.journal.addBacklog(encodedSize(message));
  }

  remove(routingKey: string): void {
    this.change(routingKey, undefined);
    this.storage.journal.addBacklog(routingKey.length);
  }

  async get(routingKey: string): Promise<Message | undefined> {
    const { keys, recordReader } = this.storage;
    const change = this.unsynced.get(routingKey);
    if (change) return change.message;
    return this.inTurn(async () => {
      const [reader] = await recordReader.get([keys.named('retained', routingKey)]);
      return reader && this.afterRead(readMessage(reader));
    });
  }

  /** Yields the messages whose keys start with the prefix, a page at a time: first the unsynced, then the rest by key. */
  async *pages(prefix: string): AsyncGenerator<Message[]> {
    const { keys, scheduler } = this.storage;
    const changes = new Map([...this.unsynced].filter(([routingKey]) => routingKey.startsWith(prefix)));
    const unsynced = [...changes.values()].flatMap(({ message }) => message ?? []);
    await scheduler.reserve(this.unsynced.size);
    for (let start = 0; start < unsynced.length; start += PAGE.records) {
      const page = unsynced.slice(start, start + PAGE.records);
      await scheduler.reserve(COST.message * page.length);
      yield page;
    }
    const { gte, lt } = keys.retainedUnder(prefix);
    for (let page = await this.page({ gte, lt }); page; page = await this.page({ gte: page.next, lt }))
      yield page.messages.filter(({ routingKey }) => !changes.has(routingKey));
  }

  writeChanges(): void {
    const { keys, journal } = this.storage;
    for (const [routingKey, message] of this.unwritten) {
      const key = keys.named('retained', routingKey);
      if (message) journal.putLater(key, (writer) => writeMessage(writer, message), encodedSize(message));
      else journal.delete(key);
    }
    this.unwritten.clear();
  }

  /** Resolves with undefined if the range is empty. */
  private page(range: KeyRange): Promise<{ messages: Message[]; next: Buffer } | undefined> {
    const { recordReader } = this.storage;
    return this.inTurn(async () => {
      const records = await recordReader.page(range, PAGE);
      const last = records.at(-1);
      const readers = records.flatMap(([key, record]) => recordReader.check(key, record) ?? []);
      return (
        last && { messages: readers.map((reader) => this.afterRead(readMessage(reader))), next: keyAfter(last[0]) }
      );
    });
  }

  private inTurn<Result>(read: () => Promise<Result>): Promise<Result> {
    return this.reads.run(1, () => this.storage.scheduler.reserve(COST.read).then(read));
  }

  /** Charges the scheduler for a message that was read. A large one shares its bytes with other subscribers' copies. */
  private afterRead(message: Message): Message {
    const { routingKey, bytes } = message;
    this.storage.scheduler.spend(COST.message + Math.floor(bytes.length / COST.bytesPerUnit));
    if (bytes.length < PAGE.bytes) return message;
    const held = this.largeBytes.get(routingKey)?.deref();
    const shared = held && bytes.equals(Buffer.from(held)) ? Buffer.from(held) : unpooledCopyOf(bytes);
    this.largeBytes.set(routingKey, new WeakRef(shared.buffer));
    return { ...message, bytes: shared };
  }

  private change(routingKey: string, message: Message | undefined): void {
    const { journal } = this.storage;
    this.version++;
    this.unwritten.set(routingKey, message);
    this.largeBytes.delete(routingKey);
    journal.markDirty(this);
    const { ticket } = journal;
    this.unsynced.set(routingKey, { message, ticket });
    if (ticket !== this.lastTicket) journal.onSynced(ticket, this.forgetSynced);
    this.lastTicket = ticket;
  }

  private readonly forgetSynced = (): void => {
    for (const [routingKey, { ticket }] of this.unsynced)
      if (this.storage.journal.isSynced(ticket)) this.unsynced.delete(routingKey);
  };
}
