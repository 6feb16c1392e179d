import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import type { Depths, Traffic } from '../api/types.ts';
import { formatCount, formatRate, formatShort, formatTime } from './format.ts';
import { type Reading, ratesOf } from './readings.ts';

/** A canvas cannot follow the theme, so these colours suit both light and dark. */
const COLOURS = ['#14a394', '#7c6ff0', '#e08a1e', '#e5534b'];
const AXIS: uPlot.Axis = {
  stroke: '#848a91',
  font: '11px Inter, system-ui, sans-serif',
  ticks: { show: false },
  grid: { stroke: '#848a9126', width: 1 },
};
const HEIGHT = 170;
const MIN_SPAN_MS = 30_000;

type Measures<Data> = Record<string, (data: Data) => number>;

export function trafficMeasures<Data extends { message_stats: Traffic }>(): Measures<Data> {
  return {
    Published: (data) => data.message_stats.publish,
    Delivered: (data) => data.message_stats.deliver_get,
    Acked: (data) => data.message_stats.ack,
  };
}

export function RateChart<Data>({ readings, totals }: { readings: Reading<Data>[]; totals: Measures<Data> }) {
  const lines = Object.entries(totals).map(([label, totalOf]) => ({ label, values: ratesOf(readings, totalOf) }));
  return <Chart title="Message rates" readings={readings} lines={lines} format={formatRate} />;
}

export function DepthChart<Data>({ readings, depthsOf }: { readings: Reading<Data>[]; depthsOf(data: Data): Depths }) {
  const lines = [
    { label: 'Ready', values: readings.map(({ data }) => depthsOf(data).messages_ready) },
    { label: 'Unacked', values: readings.map(({ data }) => depthsOf(data).messages_unacknowledged) },
  ];
  return <Chart title="Queued messages" readings={readings} lines={lines} format={formatCount} />;
}

interface ChartProps {
  title: string;
  readings: Reading<unknown>[];
  lines: { label: string; values: (number | null)[] }[];
  format(value: number): string;
}

function Chart({ title, readings, lines, format }: ChartProps) {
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
    plot.current?.setData([readings.map(({ atMs }) => atMs), ...lines.map(({ values }) => values)]);
  }, [readings]);

  return (
    <section class="card chart" aria-label={title}>
      <h2>{title}</h2>
      <dl class="legend">
        {lines.map(({ label, values }, index) => {
          const value = values.at(pointedAt ?? -1);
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
      x: { range: spanOf },
      y: { range: (_, _least, most) => [0, Math.max(4, most * 1.15)] },
    },
    axes: [
      { ...AXIS, grid: { show: false }, size: 26, space: 100, values: (_, times) => times.map(formatTime) },
      { ...AXIS, size: 46, values: (_, amounts) => amounts.map(formatShort) },
    ],
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
  };
}

/** The first few readings keep to the right, instead of being stretched over the whole width. */
function spanOf({ data: [times] }: uPlot): uPlot.Range.MinMax {
  const lastMs = times[times.length - 1] ?? Date.now();
  return [Math.min(times[0] ?? lastMs, lastMs - MIN_SPAN_MS), lastMs];
}
