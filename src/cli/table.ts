// The one layout of Leveret's own tables. Those of `ctl` and `admin` follow RabbitMQ's tools instead.
import { printable } from './ctl/output.ts';

/** By heading. */
export type Columns<Row> = Record<string, (row: Row) => string | undefined>;

/** Returns the lines, the headings first. A column with no value in any row is left out. */
export function tableOf<Row>(columns: Columns<Row>, rows: readonly Row[], rightAligned: string[] = []): string[] {
  const shown = Object.entries(columns).flatMap(([heading, cellOf]) => {
    const values = rows.map(cellOf);
    if (!values.some(Boolean)) return [];
    const cells = [heading, ...values].map((cell) => printable(cell || '-'));
    const width = cells.reduce((most, { length }) => Math.max(most, length), 0);
    return [cells.map((cell) => (rightAligned.includes(heading) ? cell.padStart(width) : cell.padEnd(width)))];
  });
  const lineAt = (index: number): string => shown.map((cells) => cells[index]).join('  ');
  return Array.from({ length: rows.length + 1 }, (_, index) => lineAt(index).trimEnd());
}
