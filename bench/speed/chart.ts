// A bar chart in SVG. It has its own background, so it reads the same on light and dark pages.
import { RABBITMQ_VERSION } from '../../compat/rabbitmq.ts';
import { rounded } from '../../src/cli/perf/describe.ts';
import { peak } from '../figures.ts';

export interface Bar {
  readonly name: string;
  readonly ratio: number;
}

const WIDTH = 760;
const PLOT = { left: 130, right: 690, top: 54 };
const ROW_HEIGHT = 30;
const COLOR = {
  paper: '#ffffff',
  ink: '#1f2328',
  faint: '#59636e',
  grid: '#d8dee4',
  bar: '#3b8fd9',
};
const TITLE = `Messages a second, as a multiple of RabbitMQ ${RABBITMQ_VERSION}`;

export function chartOf(bars: Bar[]): string {
  const most = peak(bars.map(({ ratio }) => ratio));
  const step = [1, 2, 5, 10, 20, 50].find((size) => most / size <= 8) ?? 100;
  const steps = Math.ceil(most / step);
  const x = (ratio: number): number => Math.round(PLOT.left + (ratio / (steps * step)) * (PLOT.right - PLOT.left));
  const bottom = PLOT.top + bars.length * ROW_HEIGHT;
  const height = bottom + 38;

  const grid = Array.from({ length: steps + 1 }, (_, index) => [
    box(x(index * step), PLOT.top, 1, bottom - PLOT.top, COLOR.grid),
    label(x(index * step), bottom + 20, `${index * step}×`, `text-anchor="middle" fill="${COLOR.faint}"`),
  ]);
  const rows = bars.map(({ name, ratio }, index) => {
    const middle = PLOT.top + (index + 0.5) * ROW_HEIGHT;
    return [
      label(PLOT.left - 12, middle + 5, name, 'text-anchor="end"'),
      box(PLOT.left, middle - 9, x(ratio) - PLOT.left, 18, COLOR.bar),
      label(x(ratio) + 8, middle + 5, `${rounded(ratio)}×`, 'font-weight="bold"'),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="14" fill="${COLOR.ink}">`,
    `<title>${TITLE}</title>`,
    `<rect width="${WIDTH}" height="${height}" rx="8" fill="${COLOR.paper}"/>`,
    label(PLOT.left, 34, TITLE, 'font-size="17" font-weight="bold"'),
    ...[...grid, ...rows].flat(),
    '</svg>\n',
  ].join('\n');
}

function box(x: number, y: number, width: number, height: number, fill: string): string {
  return `<rect x="${x}" y="${y}" width="${width}" height="${height}" fill="${fill}"/>`;
}

function label(x: number, y: number, text: string, style?: string): string {
  return `<text x="${x}" y="${y}"${style ? ` ${style}` : ''}>${text}</text>`;
}
