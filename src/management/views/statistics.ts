import type { Queue } from '../../core/queue/queue.ts';
import type { Counter, CountName } from '../../runtime/counter.ts';
import type { Rates } from '../rates.ts';

type Figures = Record<string, number | { rate: number }>;

const DELIVERED = ['deliver', 'deliver_no_ack', 'get', 'get_no_ack'] as const;

export const sum = <Item>(items: readonly Item[], of: (item: Item) => number): number =>
  items.reduce((total, item) => total + of(item), 0);

function figure(name: string, total: number, rate: number): Figures {
  return { [name]: total, [`${name}_details`]: { rate: Math.round(10 * rate) / 10 } };
}

function summed(rates: Rates, counters: Counter[], label: string, names: readonly CountName[]): Figures {
  const over = (of: (counter: Counter, name: CountName) => number): number =>
    sum(counters, (counter) => sum(names, (name) => of(counter, name)));
  return figure(
    label,
    over((counter, name) => counter.total(name)),
    over((counter, name) => rates.perSecond(counter, name)),
  );
}

/** Each total with its rate beside it, as `publish` and `publish_details.rate`. */
export function countsOf(rates: Rates, counters: Counter[], names: readonly CountName[]): Figures {
  return Object.assign({}, ...names.map((name) => summed(rates, counters, name, [name])));
}

export function queueStatsOf(rates: Rates, counters: Counter[]): Figures {
  return {
    ...countsOf(rates, counters, ['publish', ...DELIVERED, 'get_empty', 'redeliver', 'ack']),
    ...summed(rates, counters, 'deliver_get', DELIVERED),
  };
}

export function channelStatsOf(rates: Rates, counters: Counter[]): Figures {
  return {
    ...queueStatsOf(rates, counters),
    ...countsOf(rates, counters, ['confirm', 'return_unroutable', 'drop_unroutable']),
  };
}

export function depthsOf(rates: Rates, queues: Queue[]): Figures {
  const growths = queues.map((queue) => rates.growthOf(queue));
  const [ready, unacked] = [sum(queues, (queue) => queue.readyCount), sum(queues, (queue) => queue.unacked.count)];
  const [readyRate, unackedRate] = [sum(growths, ([rate = 0]) => rate), sum(growths, ([, rate = 0]) => rate)];
  return {
    ...figure(
      'messages',
      sum(queues, (queue) => queue.messageCount),
      readyRate + unackedRate,
    ),
    ...figure('messages_ready', ready, readyRate),
    ...figure('messages_unacknowledged', unacked, unackedRate),
  };
}

export function idlenessOf(rates: Rates, counter: Counter): { idle_since?: string } {
  const sinceMs = rates.idleSinceMs(counter);
  return sinceMs === undefined ? {} : { idle_since: new Date(sinceMs).toISOString().replace('Z', '+00:00') };
}
