// Charts of the broker's own samples, so that they reach back to before the page was opened.
import { useApi } from '../api/polling.ts';
import type { Details } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { Chart, type Line } from './chart.tsx';
import { formatCount, formatRate } from './format.ts';
import { chosenTab, Tabs } from './page.tsx';
import { Loaded } from './states.tsx';

/** In seconds. A step is as fine as the broker keeps samples of that age. */
const SPANS = {
  '10 min': { age: 600, step: 10 },
  '1 h': { age: 3600, step: 60 },
  '8 h': { age: 28_800, step: 600 },
  '24 h': { age: 86_400, step: 600 },
};

type Span = keyof typeof SPANS;

/** By a line's label, the paths of the fields that it is the sum of, such as `message_stats.publish`. */
export type Fields = Record<string, string[]>;

export const TRAFFIC: Fields = {
  Published: ['message_stats.publish'],
  Delivered: ['message_stats.deliver_get'],
  Acked: ['message_stats.ack'],
};

export const depthFields = (prefix = ''): Fields => ({
  Ready: [`${prefix}messages_ready`],
  Unacked: [`${prefix}messages_unacknowledged`],
});

interface HistoryProps {
  /** The path of the overview, or of one queue, exchange or vhost. */
  source: string;
  rates: Fields;
  depths?: Fields;
  /** The broker keeps a day of its totals, and an hour of each queue and exchange. */
  keepsDay?: boolean;
}

export function History({ source, rates, depths, keepsDay }: HistoryProps) {
  const spans: [Span, ...Span[]] = keepsDay ? ['10 min', '1 h', '8 h', '24 h'] : ['10 min', '1 h'];
  const span = chosenTab(spans, useScope().query.span);
  const { age, step } = SPANS[span];
  const columns = Object.values({ ...rates, ...depths }).flatMap((paths) => paths.map((at) => `${at},${at}_details`));
  const ranges = ['lengths', 'msg_rates'].map((range) => `${range}_age=${age}&${range}_incr=${step}`);
  const polled = useApi<object>(`${source}?${ranges.join('&')}&columns=${columns}`);
  const chart = (title: string, data: object, fields: Fields, lineOf: typeof rateLine, format: typeof formatRate) => (
    <Chart
      title={title}
      spanMs={1000 * age}
      format={format}
      lines={Object.entries(fields).map(([label, paths]) => ({ label, ...lineOf(figureOf(data, paths)) }))}
    />
  );
  return (
    <div class="history">
      <Tabs param="span" tabs={spans} current={span} />
      <Loaded polled={polled}>
        {(data) => (
          <div class={depths && 'columns'}>
            {chart('Message rates', data, rates, rateLine, formatRate)}
            {depths && chart('Queued messages', data, depths, depthLine, formatCount)}
          </div>
        )}
      </Loaded>
    </div>
  );
}

interface Figure {
  readonly present: number;
  readonly rate: number;
  /** Oldest first. */
  readonly points: Line['points'];
}

function figureOf(data: object, paths: string[]): Figure {
  const at = (path: string): unknown =>
    path.split('.').reduce((part: unknown, key) => (part as Record<string, unknown> | undefined)?.[key], data);
  const details = paths.flatMap((path) => (at(`${path}_details`) as Details | undefined) ?? []);
  const sums = new Map<number, number>();
  for (const { timestamp, sample } of details.flatMap(({ samples = [] }) => samples.toReversed()))
    sums.set(timestamp, (sums.get(timestamp) ?? 0) + sample);
  return {
    present: paths.reduce((sum, path) => sum + Number(at(path) ?? 0), 0),
    rate: details.reduce((sum, { rate }) => sum + rate, 0),
    points: [...sums],
  };
}

const depthLine = ({ present, points }: Figure): Omit<Line, 'label'> => ({ present, points });

/** A total falls only when its vhost has restarted, which leaves a gap. */
function rateLine({ rate, points }: Figure): Omit<Line, 'label'> {
  const rates = points.map(([atMs, total], index): Line['points'][number] => {
    const [earlierMs = atMs, earlier = null] = points[index - 1] ?? [];
    const isKnown = total !== null && earlier !== null && total >= earlier;
    return [atMs, isKnown ? (1000 * (total - earlier)) / (atMs - earlierMs) : null];
  });
  return { present: rate, points: rates };
}
