import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { formatMinute, formatShort } from './format.ts';

/** A canvas cannot follow the theme, so these colours suit both light and dark. */
const COLOURS = ['#14a394', '#7c6ff0', '#e08a1e', '#e5534b'];
const AXIS: uPlot.Axis = {
  stroke: '#848a91',
  font: '11px Inter, system-ui, sans-serif',
  ticks: { show: false },
  grid: { stroke: '#848a9126', width: 1 },
};
const HEIGHT = 170;

export interface Line {
  readonly label: string;
  readonly present: number;
  /** Oldest first. All lines of a chart have the same times. */
  readonly points: [atMs: number, value: number | null][];
}

interface ChartProps {
  title: string;
  lines: Line[];
  spanMs: number;
  format(value: number): string;
}

/** The legend has the present figures, or those under the pointer. */
export function Chart({ title, lines, spanMs, format }: ChartProps) {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const [pointedAt, setPointedAt] = useState<number>();

  useEffect(() => {
    const element = frame.current;
    if (!element) return;
    const made = new uPlot(optionsFor(lines.length, element.clientWidth, setPointedAt), [[]], element);
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    plot.current = made;
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, []);
  useEffect(() => {
    const times = lines[0]?.points.map(([atMs]) => atMs) ?? [];
    const lastMs = times.at(-1) ?? Date.now();
    plot.current?.setData([times, ...lines.map(({ points }) => points.map(([, value]) => value))], false);
    plot.current?.setScale('x', { min: lastMs - spanMs, max: lastMs });
  }, [lines, spanMs]);

  return (
    <section class="card chart" aria-label={title}>
      <h2>{title}</h2>
      <dl class="legend">
        {lines.map(({ label, present, points }, index) => {
          const value = pointedAt === undefined ? present : points[pointedAt]?.[1];
          return (
            <div key={label} style={{ '--line': COLOURS[index] }}>
              <dt>{label}</dt>
              <dd>{typeof value === 'number' ? format(value) : '–'}</dd>
            </div>
          );
        })}
      </dl>
      <div ref={frame} class="plot" />
    </section>
  );
}

function optionsFor(lineCount: number, width: number, onPoint: (index: number | undefined) => void): uPlot.Options {
  const lines = COLOURS.slice(0, lineCount).map((stroke, index) => ({
    stroke,
    fill: index === 0 ? `${stroke}1a` : undefined,
    width: 2,
    points: { show: false },
  }));
  return {
    width,
    height: HEIGHT,
    ms: 1,
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    series: [{}, ...lines],
    scales: {
      x: { range: (_, min, max) => [min, max] },
      y: { range: (_, _least, most) => [0, Math.max(4, (most ?? 0) * 1.15)] },
    },
    axes: [
      { ...AXIS, grid: { show: false }, size: 26, space: 70, values: (_, times) => times.map(formatMinute) },
      { ...AXIS, size: 46, values: (_, amounts) => amounts.map(formatShort) },
    ],
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
  };
}
