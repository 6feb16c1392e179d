// The text that `leveret migrate` ends with.
import type { QueueCounts, Remark, Report } from '../links/migration/report.ts';
import { printable } from './ctl/output.ts';

type Figure = Exclude<keyof QueueCounts, 'vhost' | 'name' | 'type'>;

const NAMES = ['Vhost', 'Queue', 'Type'];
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
    ...tableOf(report.queues, isDryRun ? FIGURES.slice(0, 1) : FIGURES),
    ...listOf('Notes:', report.notes),
    ...listOf(isDryRun ? 'Would not be brought:' : 'Not brought:', report.problems),
  ];
}

/** A queue that is known to be empty has no row. */
function tableOf(queues: QueueCounts[], figures: typeof FIGURES): string[] {
  const shown = queues.filter((queue) => queue.found === undefined || figures.some(([, figure]) => queue[figure]));
  if (shown.length === 0) return ['No messages are waiting.'];
  const totalOf = (figure: Figure): number | '?' =>
    shown.some((queue) => queue[figure] === undefined)
      ? '?'
      : shown.reduce((sum, queue) => sum + (queue[figure] ?? 0), 0);
  const rows = [
    [...NAMES, ...figures.map(([heading]) => heading)],
    ...shown.map((queue) => [
      queue.vhost,
      queue.name,
      queue.type,
      ...figures.map(([, figure]) => queue[figure] ?? '?'),
    ]),
    ['Total', '', '', ...figures.map(([, figure]) => totalOf(figure))],
  ].map((row) => row.map((cell) => printable(String(cell))));
  const widthOf = (column: number): number => rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0);
  const widths = Array.from({ length: NAMES.length + figures.length }, (_, column) => widthOf(column));
  const padded = (cell: string, column: number): string =>
    cell[column < NAMES.length ? 'padEnd' : 'padStart'](widths[column] as number);
  return ['', ...rows.map((row) => row.map(padded).join('  '))];
}

function listOf(heading: string, remarks: Remark[]): string[] {
  if (remarks.length === 0) return [];
  return ['', heading, ...remarks.map(({ subject, text }) => printable(`- ${subject}: ${text}`))];
}
