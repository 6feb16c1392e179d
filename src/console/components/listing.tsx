// Lists that the broker filters, sorts and paginates, so that their length does not matter.
import type { ComponentChildren } from 'preact';
import { ApiError, request } from '../api/http.ts';
import { usePolling } from '../api/polling.ts';
import type { Paged } from '../api/types.ts';
import { type Query, replaceQuery } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { formatCount } from './format.ts';
import { Empty, Loaded } from './states.tsx';
import { DataTable, type TableProps } from './table.tsx';

export const PAGE_SIZE = 50;

interface ListingProps<Item> extends TableProps<Item> {
  source: string;
  filterLabel: string;
  empty: ComponentChildren;
}

export function Listing<Item>({ source, filterLabel, empty, ...table }: ListingProps<Item>) {
  const { query } = useScope();
  const { filter, sort, reverse, page } = query;
  const polled = usePolling(JSON.stringify([source, filter, sort, reverse, page]), () => loadPage<Item>(source, query));
  const { data } = polled;
  return (
    <div class="card">
      <header>
        <Filter label={filterLabel} />
        {data && <Pager page={data.page} size={PAGE_SIZE} total={data.filtered_count} />}
      </header>
      <Loaded polled={polled}>
        {({ items, total_count }) => {
          if (total_count === 0) return empty;
          if (items.length === 0) return <Empty title="Nothing matches">Shorten the filter, or clear it.</Empty>;
          return <DataTable {...table} items={items} order={query} />;
        }}
      </Loaded>
    </div>
  );
}

export async function loadPage<Item>(source: string, query: Query): Promise<Paged<Item>> {
  const { filter = '', sort = 'name', reverse = 'false' } = query;
  const [page, page_size] = [String(pageIn(query)), String(PAGE_SIZE)];
  const search = new URLSearchParams({ page, page_size, name: filter, sort, sort_reverse: reverse });
  return request<Paged<Item>>('GET', `${source}?${search}`).catch((error) => {
    // The list has shrunk since the link was made.
    if (error instanceof ApiError && error.kind === 'page_out_of_range')
      return loadPage(source, { ...query, page: '1' });
    throw error;
  });
}

export function pageIn({ page = '' }: Query): number {
  return /^[1-9]\d{0,8}$/.test(page) ? Number(page) : 1;
}

export function Filter({ label }: { label: string }) {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      value={useScope().query.filter ?? ''}
      onInput={({ currentTarget }) => replaceQuery({ filter: currentTarget.value, page: undefined })}
    />
  );
}

interface PagerProps {
  page: number;
  size: number;
  total: number;
  /** Whether there may be more items than `total`. */
  isOpenEnded?: boolean;
  onPageChange?(page: number): void;
}

const setPageInUrl = (page: number): void => replaceQuery({ page: String(page), message: undefined });

export function Pager({ page, size, total, isOpenEnded, onPageChange = setPageInUrl }: PagerProps) {
  if (total === 0) return null;
  const [first, last] = [Math.min((page - 1) * size + 1, total), Math.min(page * size, total)];
  const range = `${formatCount(first)}–${formatCount(last)}`;
  const pageButton = (label: string, sign: string, to: number, isPossible: boolean) => (
    <button type="button" aria-label={label} aria-disabled={!isPossible} onClick={() => isPossible && onPageChange(to)}>
      {sign}
    </button>
  );
  return (
    <div class="pager">
      <span class="muted">{isOpenEnded ? range : `${range} of ${formatCount(total)}`}</span>
      {pageButton('Previous page', '‹', Math.min(page - 1, Math.ceil(total / size)), page > 1)}
      {pageButton('Next page', '›', page + 1, last < total)}
    </div>
  );
}
