import type { ComponentChildren } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { type Query, replaceQuery } from '../app/route.ts';
import { formatCount, formatRate } from './format.ts';

export interface Column<Item> {
  readonly title: string;
  /** The field that the broker sorts by. */
  readonly sort?: string;
  readonly variant?: 'number' | 'controls';
  cell(item: Item): ComponentChildren;
}

export interface TableProps<Item> {
  columns: Column<Item>[];
  keyOf(item: Item): string | number;
}

/** Zeros are dimmed, so that what is busy stands out. */
function numberColumn(format: (value: number) => string) {
  return <Item,>(title: string, read: (item: Item) => number, sort?: string): Column<Item> => ({
    title,
    sort,
    variant: 'number',
    cell: (item) => <span class={read(item) === 0 ? 'muted' : undefined}>{format(read(item))}</span>,
  });
}

export const countColumn = numberColumn(formatCount);
export const rateColumn = numberColumn(formatRate);

/** If `order` is given, clicking a heading sorts by its column. */
export function DataTable<Item>({ columns, items, keyOf, order }: TableProps<Item> & { items: Item[]; order?: Query }) {
  const scroller = useRef<HTMLDivElement>(null);
  // Only a table that is too wide is a tab stop, so that the keyboard can scroll it.
  useEffect(() => {
    const element = scroller.current;
    if (element) element.tabIndex = element.scrollWidth > element.clientWidth ? 0 : -1;
  });
  return (
    <div ref={scroller} class="scroller">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <ColumnHeading key={column.title} column={column} order={order} />
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item) => (
            <tr key={keyOf(item)}>
              {columns.map(({ title, variant, cell }) => (
                <td key={title} class={variant}>
                  {cell(item)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function ColumnHeading<Item>({ column: { title, sort, variant }, order }: { column: Column<Item>; order?: Query }) {
  if (!order || !sort) return <th class={variant}>{title}</th>;
  const [isSorted, isReversed] = [order.sort === sort, order.reverse === 'true'];
  const reversesNext = isSorted ? !isReversed : variant === 'number';
  return (
    <th class={variant} aria-sort={isSorted ? (isReversed ? 'descending' : 'ascending') : undefined}>
      <button
        type="button"
        onClick={() => replaceQuery({ sort, reverse: reversesNext ? 'true' : undefined, page: undefined })}
      >
        {title}
      </button>
    </th>
  );
}
