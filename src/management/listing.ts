// What every list understands: `sort`, `sort_reverse`, `columns`, `in_vhost`, and with `page` also `page_size`, `name`,
// `use_regex` and `search_in`.
import { isObject } from '../core/definitions/shapes.ts';
import { Pattern } from '../runtime/pattern/pattern.ts';
import { inTurns, mapInTurns } from '../runtime/turns.ts';
import type { ApiRequest } from './api-request.ts';
import { badRequest, HttpError } from './errors.ts';
import { samplerFor } from './samples.ts';

const DEFAULT_PAGE_SIZE = 100;
const MAX_PAGE_SIZE = 500;
/** Any user with a tag may send a filter, so filters have a lower limit than an administrator's patterns. */
const MAX_FILTER_STEPS = 512;
const MAX_SEARCHED_FIELDS = 8;

/** The view is made only if it is needed, so one page of 10,000 queues costs little. */
export interface Row {
  readonly name?: string;
  readonly vhost?: string;
  view(): object;
}

export function rowsOf(items: readonly object[]): Row[] {
  return items.map((item) => ({ ...item, view: () => item }));
}

export function listing(request: ApiRequest, rows: Row[]): Promise<object> {
  const vhost = request.query('in_vhost');
  const wanted = vhost === undefined ? rows : rows.filter((row) => row.vhost === vhost);
  return request.context.listings.run(wanted.length, () => listNow(request, wanted));
}

async function listNow(request: ApiRequest, rows: Row[]): Promise<object> {
  const present = presenterFor(request);
  const show = (row: Row): object => present(row.view());
  if (request.query('page') === undefined)
    return mapInTurns(request.broker.clocks.turn, await sorted(request, rows), show);

  const [page, size] = [Number(request.query('page')), Number(request.query('page_size') ?? DEFAULT_PAGE_SIZE)];
  if (![page, size].every(Number.isInteger)) throw badRequest('page and page_size must be whole numbers');
  if (page < 1 || size < 1 || size > MAX_PAGE_SIZE) {
    const reason = `Pages count from 1, and hold from 1 to ${MAX_PAGE_SIZE} items`;
    throw new HttpError(400, 'invalid_pagination_parameters', reason);
  }
  const kept = await filtered(request, rows);
  const pages = Math.ceil(kept.length / size);
  const last = Math.max(1, pages);
  if (page > last) throw new HttpError(400, 'page_out_of_range', `Page ${page} is out of range: the last is ${last}`);
  const items = await mapInTurns(
    request.broker.clocks.turn,
    (await sorted(request, kept)).slice((page - 1) * size, page * size),
    show,
  );
  return {
    filtered_count: kept.length,
    item_count: items.length,
    items,
    page,
    page_count: pages,
    page_size: size,
    total_count: rows.length,
  };
}

/** Returns a function that gives a view the samples and the columns that the request asks for. */
export function presenterFor(request: ApiRequest): (view: object) => object {
  const withSamples = samplerFor(request);
  return (view) => withColumns(request, withSamples(view));
}

export function withColumns(request: ApiRequest, view: object): object {
  const columns = request.query('columns');
  if (!columns) return view;
  const paths = columns.split(',').map((path) => path.split('.'));
  return narrowed(view, paths);
}

async function filtered(request: ApiRequest, rows: Row[]): Promise<Row[]> {
  const wanted = request.query('name') ?? '';
  if (wanted === '') return rows;
  const matches = matcherFor(wanted, request.query('use_regex') === 'true');
  const paths = request.query('search_in')?.split(',');
  if (paths && paths.length > MAX_SEARCHED_FIELDS)
    throw badRequest(`search_in takes ${MAX_SEARCHED_FIELDS} fields at most`);
  const textsOf = (row: Row): string[] => {
    if (!paths) return [row.name ?? ''];
    const view = row.view();
    return paths.map((path) => valueAt(view, path)).filter((value) => typeof value === 'string');
  };
  const kept: Row[] = [];
  await inTurns(request.broker.clocks.turn, rows, (row) => textsOf(row).some(matches) && kept.push(row));
  return kept;
}

function matcherFor(wanted: string, isRegex: boolean): (text: string) => boolean {
  if (!isRegex) return (text) => text.toLowerCase().includes(wanted.toLowerCase());
  const pattern = new Pattern(wanted.startsWith('(?i)') ? wanted : `(?i)${wanted}`, MAX_FILTER_STEPS);
  return (text) => pattern.matches(text);
}

async function sorted(request: ApiRequest, rows: Row[]): Promise<Row[]> {
  const sort = request.query('sort');
  const keyOf = (row: Row): unknown =>
    sort === 'name' || sort === 'vhost' ? row[sort] : sort && valueAt(row.view(), sort);
  const inOrder = (await mapInTurns(request.broker.clocks.turn, rows, (row) => ({ row, key: keyOf(row) })))
    .sort((a, b) => compare(a.key, b.key) || compare(a.row.vhost, b.row.vhost) || compare(a.row.name, b.row.name))
    .map(({ row }) => row);
  return request.query('sort_reverse') === 'true' ? inOrder.reverse() : inOrder;
}

function compare(a: unknown, b: unknown): number {
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  const textOf = (value: unknown): string => (typeof value === 'object' ? '' : String(value ?? ''));
  const [first, second] = [textOf(a), textOf(b)];
  return first < second ? -1 : Number(first > second);
}

function valueAt(view: object, path: string): unknown {
  return path.split('.').reduce((value: unknown, key) => (isObject(value) ? value[key] : undefined), view);
}

function narrowed(view: object, paths: string[][]): object {
  const entries = Object.entries(view).flatMap(([key, value]) => {
    const below = paths.filter(([first]) => first === key).map((path) => path.slice(1));
    if (below.length === 0) return [];
    const isWhole = below.some((path) => path.length === 0);
    const narrow = (part: unknown): unknown => (isObject(part) && !isWhole ? narrowed(part, below) : part);
    return [[key, Array.isArray(value) ? value.map(narrow) : narrow(value)]];
  });
  return Object.fromEntries(entries);
}
