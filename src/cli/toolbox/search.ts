// Reads a source page by page, for `list` and `export`.

import { MAX_PAGE_MESSAGES } from '../../core/toolbox/search.ts';
import { numberOf } from '../../runtime/count-words.ts';
import { path } from '../ctl/api-client.ts';
import { type Flags, selectionOf } from './flags.ts';
import { connect } from './remote.ts';
import { missingIdLines, skipLines } from './summary.ts';
import { progressFor } from './words.ts';

interface Page<Item> {
  readonly total: number | null;
  readonly examined: number;
  readonly too_large: number;
  readonly next: string | null;
  readonly items?: Item[];
  readonly lines?: Item[];
}

export class Search<Item> {
  examined = 0;
  found = 0;
  /** Whether the limit ended the search before the source did. */
  isCutShort = false;
  private tooLarge = 0;

  constructor(
    private readonly name: string,
    private readonly flags: Flags,
  ) {}

  get subject(): string {
    return `${this.flags.delayed ? 'exchange' : 'queue'} '${this.name}'`;
  }

  /** What makes the result less than was asked for. */
  get shortcomings(): string[] {
    const ids = this.isCutShort ? undefined : this.flags.id?.length;
    return [...missingIdLines(ids, this.examined), ...skipLines({ too_large: this.tooLarge }, 'left out')];
  }

  async *pages(route: 'search' | 'export', extra: object = {}): AsyncGenerator<Item[]> {
    const { name, flags } = this;
    const { remote, vhost } = await connect(flags);
    const source = flags.delayed ? path`/exchanges/${vhost}/${name}/delayed` : path`/queues/${vhost}/${name}`;
    const [limit, progress] = [flags.limit ?? Infinity, progressFor(flags)];
    let cursor: string | undefined;
    do {
      const body = { ...selectionOf(flags), ...extra, cursor, count: Math.min(limit - this.found, MAX_PAGE_MESSAGES) };
      const page = await remote.call<Page<Item>>('POST', `${source}/${route}`, body);
      const items = page.items ?? page.lines ?? [];
      this.examined += page.examined;
      this.found += items.length;
      this.tooLarge += page.too_large;
      cursor = page.next ?? undefined;
      this.isCutShort = cursor !== undefined;
      yield items;
      if (cursor) progress(`Examined ${numberOf(this.examined)}, found ${numberOf(this.found)}`);
    } while (cursor && this.found < limit);
  }
}
