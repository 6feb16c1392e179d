// Reads a page of a queue, a stream or a delayed exchange. The URL says which messages, and from where.
import { path, request } from '../api/http.ts';
import type { Message } from '../api/types.ts';
import type { Query } from '../app/route.ts';

export const PAGE_SIZE = 25;
const MAX_BODY_BYTES = 65_536;
/** The broker bounds each request's work. After this many, the user decides whether to search further. */
const MAX_REQUESTS = 4;

export interface Source {
  readonly kind: 'queue' | 'stream' | 'delayed';
  readonly name: string;
}

/** Which messages are meant, as the API takes it. */
export interface Selecting {
  readonly where?: string[];
  readonly ids?: number[];
  readonly offset?: number | undefined;
  readonly timestamp?: number | undefined;
  readonly partition?: number | undefined;
}

export interface SearchPage {
  readonly items: Message[];
  readonly total: number | null;
  readonly examined: number;
  readonly too_large: number;
  readonly next: string | null;
  /** How many messages come before it. Only a whole queue is paged by position. */
  readonly from?: number;
}

/** The changes to the query that lead back to the first page. */
export const FIRST_PAGE: Query = { from: undefined, after: undefined, message: undefined };

export const pathOf = (vhost: string, { kind, name }: Source): string =>
  kind === 'delayed' ? path`exchanges/${vhost}/${name}/delayed` : path`queues/${vhost}/${name}`;

export const conditionsIn = ({ where }: Query): string[] => where?.split('\n') ?? [];

/** The cursor of each page after the first, up to the one that is shown. */
export const cursorsIn = ({ after }: Query): string[] => after?.split('_') ?? [];

const numberIn = (text = ''): number | undefined => (/^\d{1,15}$/.test(text) ? Number(text) : undefined);

export function selectingIn(query: Query, { kind }: Source): Selecting {
  const where = conditionsIn(query);
  if (kind !== 'stream') return { where };
  return {
    where,
    partition: numberIn(query.partition),
    offset: numberIn(query.offset),
    timestamp: numberIn(query.time),
  };
}

export const isNarrowed = ({ where = [], ...others }: Selecting): boolean =>
  where.length > 0 || Object.values(others).some((value) => value !== undefined);

export function search(target: string, body: object): Promise<SearchPage> {
  const view = { count: PAGE_SIZE, truncate: MAX_BODY_BYTES, encoding: 'base64', typed_headers: true };
  return request('POST', `${target}/search`, { ...view, ...body });
}

export async function loadPage(vhost: string, source: Source, query: Query): Promise<SearchPage> {
  const [target, selecting] = [pathOf(vhost, source), selectingIn(query, source)];
  if (source.kind !== 'queue' || isNarrowed(selecting)) return fillPage(target, selecting, cursorsIn(query).at(-1));
  const pageFrom = async (from: number) => ({ ...(await fillPage(target, { offset: from })), from });
  const page = await pageFrom(numberIn(query.from) ?? 0);
  // Consumers have made the queue too short for this page, so its end is shown.
  return page.items.length === 0 && page.from > 0 ? pageFrom(Math.max(0, (page.total ?? 0) - PAGE_SIZE)) : page;
}

async function fillPage(target: string, selecting: Selecting, cursor?: string): Promise<SearchPage> {
  let page = await search(target, { ...selecting, cursor });
  for (let requests = 1; requests < MAX_REQUESTS && page.next && page.items.length < PAGE_SIZE; requests++) {
    const more = await search(target, { ...selecting, cursor: page.next, count: PAGE_SIZE - page.items.length });
    const [examined, tooLarge] = [page.examined + more.examined, page.too_large + more.too_large];
    page = { ...more, items: [...page.items, ...more.items], examined, too_large: tooLarge };
  }
  return page;
}

/** Resolves with the body in Base64. */
export async function wholePayload(target: string, { id, partition }: Message): Promise<string> {
  const { items } = await search(target, { ids: [id], partition, truncate: undefined, typed_headers: false });
  if (!items[0]) throw new Error('The message left before all of its body was read. Choose another.');
  return items[0].payload;
}
