import { Count, type Counter, type CountName } from '../../runtime/counter.ts';
import type { Figures } from '../history.ts';
import { RESOURCES, type Resources } from '../node-resources.ts';
import { DEPTHS, depthsIn, type Holder, type Rates } from '../rates.ts';
import { Details, type Field, type RangeName, type Source } from '../samples.ts';

type Fields = Record<string, number | Details>;

const DELIVERED = ['deliver', 'deliver_no_ack', 'get', 'get_no_ack'] as const;

export const sum = <Item>(items: readonly Item[], of: (item: Item) => number): number =>
  items.reduce((total, item) => total + of(item), 0);

const fieldOf = (name: string, range: RangeName, indexes: number[]): Field => {
  return { name, detailsName: `${name}_details`, range, indexes };
};

const countField = (name: CountName, range: RangeName = name.endsWith('_oct') ? 'data_rates' : 'msg_rates'): Field =>
  fieldOf(name, range, [Count[name]]);

const OF_QUEUES = [
  ...(['publish', ...DELIVERED, 'get_empty', 'redeliver', 'ack'] as const).map((name) => countField(name)),
  fieldOf(
    'deliver_get',
    'msg_rates',
    DELIVERED.map((name) => Count[name]),
  ),
];
const OF_CHANNELS = [
  ...OF_QUEUES,
  ...(['confirm', 'return_unroutable', 'drop_unroutable'] as const).map((name) => countField(name)),
];
const OF_HOLDERS = DEPTHS.map((name, index) => fieldOf(name, 'lengths', [index]));

/** The subjects' history is read once for all the fields that share a range. */
function sourceOf(rates: Rates, subjects: readonly (Counter | Holder)[]): Source {
  let last: { timesMs: readonly number[]; sums: Figures[] } | undefined;
  return ({ indexes }, timesMs) => {
    if (last?.timesMs !== timesMs) last = { timesMs, sums: rates.earlier(subjects, timesMs) };
    return last.sums.map((figures) => sum(indexes, (index) => figures[index] ?? 0));
  };
}

/** Each field's sum over the subjects, with its details beside it. A long list calls this for every row. */
function fieldsOf<Subject extends Counter | Holder>(
  rates: Rates,
  subjects: readonly Subject[],
  figuresOf: (subject: Subject) => Figures,
  fields: readonly Field[],
): Fields {
  const source = sourceOf(rates, subjects);
  const present = subjects.map(figuresOf);
  const view: Fields = {};
  for (const field of fields) {
    let [total, rate] = [0, 0];
    for (const [position, subject] of subjects.entries()) {
      for (const index of field.indexes) {
        const value = present[position]?.[index] as number;
        total += value;
        rate += rates.perSecond(subject, index, value);
      }
    }
    view[field.name] = total;
    view[field.detailsName] = new Details(rate, total, field, source);
  }
  return view;
}

const totalsOf = ({ totals }: Counter): Figures => totals;

/** Each total with its rate beside it, as `publish` and `publish_details.rate`. */
export function countsOf(rates: Rates, counters: Counter[], names: readonly CountName[], range?: RangeName): Fields {
  return fieldsOf(
    rates,
    counters,
    totalsOf,
    names.map((name) => countField(name, range)),
  );
}

export function queueStatsOf(rates: Rates, counters: Counter[]): Fields {
  return fieldsOf(rates, counters, totalsOf, OF_QUEUES);
}

export function channelStatsOf(rates: Rates, counters: Counter[]): Fields {
  return fieldsOf(rates, counters, totalsOf, OF_CHANNELS);
}

export function depthsOf(rates: Rates, holders: Holder[]): Fields {
  return fieldsOf(rates, holders, depthsIn, OF_HOLDERS);
}

/** The details of each resource that the system tells. */
export function resourcesOf({ node }: Rates, resources: Resources): Record<`${string}_details`, Details> {
  const entries = RESOURCES.flatMap((name) => {
    const present = resources[name];
    if (present === undefined) return [];
    const field = fieldOf(name, 'node_stats', []);
    const source: Source = (_, timesMs) => node.earlier(name, timesMs);
    return [[field.detailsName, new Details(node.perSecond(name), present, field, source)]];
  });
  return Object.fromEntries(entries);
}

export function idleSinceOf(rates: Rates, counter: Counter): string | undefined {
  const sinceMs = rates.idleSinceMs(counter);
  return sinceMs === undefined ? undefined : new Date(sinceMs).toISOString().replace('Z', '+00:00');
}
