import { type Query, replaceQuery } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { formatCount } from './format.ts';

export const PAGE_SIZE = 50;

export const pageIn = (text = ''): number => (/^[1-9]\d{0,8}$/.test(text) ? Number(text) : 1);

interface PagerProps {
  page: number;
  total: number;
  size?: number;
  /** The query parameter that holds the page's number. */
  param?: string;
  /** Other changes to the query that go with a change of page. */
  changes?: Query;
}

export function Pager({ page, total, size = PAGE_SIZE, param = 'page', changes }: PagerProps) {
  if (total === 0) return null;
  const [first, last] = [Math.min((page - 1) * size + 1, total), Math.min(page * size, total)];
  const go = (to: number): void => replaceQuery({ ...changes, [param]: String(to) });
  const pageButton = (label: string, sign: string, to: number, isPossible: boolean) => (
    <button type="button" aria-label={label} aria-disabled={!isPossible} onClick={() => isPossible && go(to)}>
      {sign}
    </button>
  );
  return (
    <div class="pager">
      <span class="muted">{`${formatCount(first)}–${formatCount(last)} of ${formatCount(total)}`}</span>
      {pageButton('Previous page', '‹', Math.min(page - 1, Math.ceil(total / size)), page > 1)}
      {pageButton('Next page', '›', page + 1, last < total)}
    </div>
  );
}

/** Pages a list that the broker gives whole. There is a `pager` only if there are several pages. */
export function usePageOf<Item>(all: Item[], param: string, size = PAGE_SIZE) {
  const page = Math.min(pageIn(useScope().query[param]), Math.ceil(all.length / size) || 1);
  const pager = all.length > size && <Pager param={param} page={page} size={size} total={all.length} />;
  return { page, items: all.slice((page - 1) * size, page * size), pager };
}
