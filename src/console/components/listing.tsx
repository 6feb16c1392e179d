// Lists that the broker filters, sorts and paginates, so that their length does not matter.
import type { ComponentChildren } from 'preact';
import { ApiError, request } from '../api/http.ts';
import { usePolling } from '../api/polling.ts';
import type { Paged } from '../api/types.ts';
import { type Query, replaceQuery } from '../app/route.ts';
import { ScopeContext, useScope } from '../app/scope.ts';
import { Name } from './name.tsx';
import { PAGE_SIZE, Pager, pageIn } from './pager.tsx';
import { Empty, Loaded } from './states.tsx';
import { DataTable, type TableProps } from './table.tsx';

interface ListingProps<Item> extends TableProps<Item> {
  source: string;
  /** The same list for all vhosts. With it, the user can choose to see that one. */
  sourceOfAll?: string;
  filterLabel: string;
  /** The fields that the filter looks in, if not only in the name. */
  searchIn?: string[];
  empty: ComponentChildren;
}

export function Listing<Item>({ source, sourceOfAll, filterLabel, searchIn, empty, ...table }: ListingProps<Item>) {
  const { query } = useScope();
  const { filter, sort, reverse, page } = query;
  const spansVhosts = sourceOfAll !== undefined && query.vhosts === 'all';
  const shown = spansVhosts ? sourceOfAll : source;
  const polled = usePolling(JSON.stringify([shown, filter, sort, reverse, page]), () =>
    loadPage<Item>(shown, query, searchIn),
  );
  const { data } = polled;
  return (
    <div class="card">
      <header>
        <Filter label={filterLabel} />
        {sourceOfAll && (
          <label class="check">
            <input
              type="checkbox"
              checked={spansVhosts}
              onInput={() => replaceQuery({ vhosts: spansVhosts ? undefined : 'all', page: undefined })}
            />
            All vhosts
          </label>
        )}
        {data && <Pager page={data.page} total={data.filtered_count} />}
      </header>
      <Loaded polled={polled}>
        {({ items, total_count }) => {
          if (total_count === 0) return empty;
          if (items.length === 0) return <Empty title="Nothing matches">Shorten the filter, or clear it.</Empty>;
          return <DataTable {...(sourceOfAll ? inOwnVhosts(table, spansVhosts) : table)} items={items} order={query} />;
        }}
      </Loaded>
    </div>
  );
}

/** Gives each row the scope of its own vhost, so that its links and actions concern that one. */
function inOwnVhosts<Item>({ columns, keyOf }: TableProps<Item>, showsVhost: boolean): TableProps<Item> {
  const vhostOf = (item: Item): string => {
    const { vhost, queue } = item as { vhost?: string; queue?: { vhost: string } };
    return vhost ?? queue?.vhost ?? '';
  };
  const scoped = columns.map((column) => ({
    ...column,
    cell: (item: Item) => <InVhost vhost={vhostOf(item)}>{column.cell(item)}</InVhost>,
  }));
  const vhostColumn = { title: 'Vhost', sort: 'vhost', cell: (item: Item) => <Name of={vhostOf(item)} /> };
  return {
    columns: showsVhost ? scoped.toSpliced(1, 0, vhostColumn) : scoped,
    keyOf: (item) => JSON.stringify([vhostOf(item), keyOf(item)]),
  };
}

function InVhost({ vhost, children }: { vhost: string; children: ComponentChildren }) {
  return <ScopeContext.Provider value={{ ...useScope(), vhost }}>{children}</ScopeContext.Provider>;
}

async function loadPage<Item>(source: string, query: Query, searchIn?: string[]): Promise<Paged<Item>> {
  const { filter = '', sort = 'name', reverse = 'false' } = query;
  const [page, page_size] = [String(pageIn(query.page)), String(PAGE_SIZE)];
  const search = new URLSearchParams({ page, page_size, name: filter, sort, sort_reverse: reverse });
  if (searchIn && filter) search.set('search_in', searchIn.join());
  return request<Paged<Item>>('GET', `${source}${source.includes('?') ? '&' : '?'}${search}`).catch((error) => {
    // The list has shrunk since the link was made.
    if (error instanceof ApiError && error.kind === 'page_out_of_range')
      return loadPage(source, { ...query, page: '1' }, searchIn);
    throw error;
  });
}

/** For a list in a card. A page may have several, so each has its page number in a query parameter of its own. */
export function usePagedList<Item>(source: string, param: string, sort?: string) {
  const page = useScope().query[param];
  const polled = usePolling(`${source} ${page}`, () => loadPage<Item>(source, { page, sort }));
  const { data } = polled;
  const pager = data && data.page_count > 1 && <Pager param={param} page={data.page} total={data.total_count} />;
  return { polled, pager };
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
