import type { Reader } from '../codec/reader.ts';
import type { Clock, Timer } from '../runtime/clock.ts';
import type { Logger } from '../runtime/logger.ts';
import { errorText } from '../runtime/startup-error.ts';
import type { Engine, KeyRange, KeyValue, PageLimit } from './engines/engine.ts';
import { RETRY_DELAY_MS } from './journal.ts';
import { keyAfter } from './keys.ts';
import { openRecord } from './record.ts';

export const FULL_PAGE: PageLimit = { records: 1024, bytes: 1024 * 1024 };

/**
 * The reading side of the store. It checks records and reports damaged ones. Once `keepTrying` is called, a failed
 * read is repeated until it works. A read that `close` overtakes never settles, which ends whatever waited for it.
 */
export class Shelf {
  private persistent = false;
  private closed = false;
  private readonly retries = new Set<Timer>();

  constructor(
    private readonly engine: Engine,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  keepTrying(): void {
    this.persistent = true;
  }

  /** Gives nothing for a record that is missing or damaged. */
  async get(keys: Buffer[]): Promise<(Reader | undefined)[]> {
    const records = await this.getUnchecked(keys);
    return records.map((record, index) => record && this.check(keys[index] as Buffer, record));
  }

  getUnchecked(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    return this.attempt(() => this.engine.get(keys));
  }

  /** Each record is for `check`. */
  page(range: KeyRange, limit = FULL_PAGE): Promise<KeyValue[]> {
    return this.attempt(() => this.engine.read(range, limit));
  }

  /** Every page of a range, each read when the one before has been dealt with. */
  async *pages({ gte, lt }: KeyRange): AsyncGenerator<KeyValue[]> {
    for (let from = gte; ; ) {
      const page = await this.page({ gte: from, lt });
      const last = page.at(-1);
      if (!last) return;
      yield page;
      from = keyAfter(last[0]);
    }
  }

  /** Decodes every intact record of a range. */
  async all<Item>(range: KeyRange, decode: (reader: Reader, key: Buffer) => Item): Promise<Item[]> {
    const items: Item[] = [];
    for await (const page of this.pages(range)) {
      for (const [key, record] of page) {
        const reader = this.check(key, record);
        if (reader) items.push(decode(reader, key));
      }
    }
    return items;
  }

  check(key: Buffer, record: Buffer): Reader | undefined {
    const reader = openRecord(key, record);
    if (!reader) this.logger.error({ key: key.toString('hex') }, 'A stored record fails its checksum and is not used');
    return reader;
  }

  close(): void {
    this.closed = true;
    for (const timer of this.retries) timer.cancel();
  }

  private attempt<Result>(read: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const run = async (failedBefore: boolean): Promise<void> => {
        try {
          const result = await read();
          if (!this.closed) resolve(result);
        } catch (error) {
          if (this.closed) return;
          if (!this.persistent) return reject(error);
          if (!failedBefore) this.logger.error({ cause: errorText(error) }, 'The store cannot be read; trying again');
          const timer = this.clock.at(this.clock.nowMs() + RETRY_DELAY_MS, () => {
            this.retries.delete(timer);
            void run(true);
          });
          this.retries.add(timer);
        }
      };
      if (!this.closed) void run(false);
    });
  }
}
