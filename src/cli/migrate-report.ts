// The text that `leveret migrate` ends with.
import type { QueueCounts, Remark, Report } from '../links/migration/report.ts';
import { printable } from './ctl/output.ts';
import { type Columns, tableOf } from './table.ts';

type Figure = Exclude<keyof QueueCounts, 'vhost' | 'name' | 'type'>;
type Row = Record<'vhost' | 'name' | 'type', string> & Partial<Record<Figure, number | '?' | undefined>>;

const FIGURES: [heading: string, figure: Figure][] = [
  ['Found', 'found'],
  ['Brought earlier', 'earlier'],
  ['Brought now', 'brought'],
  ['At the source', 'atSource'],
  ['In Leveret', 'inLeveret'],
];

export function reportLines(report: Report, isDryRun: boolean): string[] {
  const counted = [...report.definitions].filter(([, count]) => count > 0);
  const definitions = counted.map(([section, count]) => `${section.replace('_', ' ')} ${count}`).join(', ');
  return [
    ...(isDryRun ? ['This is a dry run, and nothing was changed.'] : []),
    `Definitions: ${definitions || 'none'}.`,
    ...queueLines(report.queues, isDryRun ? FIGURES.slice(0, 1) : FIGURES),
    ...listOf('Notes:', report.notes),
    ...listOf(isDryRun ? 'Would not be brought:' : 'Not brought:', report.problems),
  ];
}

/** A queue that is known to be empty has no row. */
function queueLines(queues: QueueCounts[], figures: typeof FIGURES): string[] {
  const shown = queues.filter((queue) => queue.found === undefined || figures.some(([, figure]) => queue[figure]));
  if (shown.length === 0) return ['No messages are waiting.'];
  const totalOf = (figure: Figure): number | '?' =>
    shown.some((queue) => queue[figure] === undefined)
      ? '?'
      : shown.reduce((sum, queue) => sum + (queue[figure] ?? 0), 0);
  const total = {
    vhost: 'Total',
    name: ' ',
    type: ' ',
    ...Object.fromEntries(figures.map(([, one]) => [one, totalOf(one)])),
  };
  const columns: Columns<Row> = { Vhost: ({ vhost }) => vhost, Queue: ({ name }) => name, Type: ({ type }) => type };
  for (const [heading, figure] of figures) columns[heading] = (row) => String(row[figure] ?? '?');
  return [
    '',
    ...tableOf(
      columns,
      [...shown, total],
      figures.map(([heading]) => heading),
    ),
  ];
}

function listOf(heading: string, remarks: Remark[]): string[] {
  if (remarks.length === 0) return [];
  return ['', heading, ...remarks.map(({ subject, text }) => printable(`- ${subject}: ${text}`))];
}
