// The `samples`, `avg` and `avg_rate` that a query such as `lengths_age=60&lengths_incr=5` adds to a figure's details.
import { isObject } from '../core/definitions/shapes.ts';
import type { ApiRequest } from './api-request.ts';
import { badRequest } from './errors.ts';

const RANGE_NAMES = ['lengths', 'msg_rates', 'data_rates', 'node_stats'] as const;
export type RangeName = (typeof RANGE_NAMES)[number];

/** The most that an age may be, in increments, as in RabbitMQ. */
const MAX_INCREMENTS = 500;
const MAX_SAMPLES_PER_ANSWER = 250_000;
/** The fields that hold figures one level down. Users' own tables, such as `arguments`, are never looked into. */
const GROUPS = new Set(['message_stats', 'queue_totals', 'churn_rates']);

export interface Sample {
  readonly sample: number;
  readonly timestamp: number;
}

/** A field that has details. */
export interface Field {
  readonly name: string;
  readonly detailsName: string;
  /** The pair of parameters that asks for its samples. */
  readonly range: RangeName;
  /** Which of a subject's figures it is the sum of. */
  readonly indexes: readonly number[];
}

/** Returns a field's values at these times of the monotonic clock, as far back as they are known. */
export type Source = (field: Field, timesMs: number[]) => number[];

/** The `…_details` of a field. Only the rate is in its JSON, because the other fields are private. */
export class Details {
  readonly rate: number;
  readonly #present: number;
  readonly #field: Field;
  readonly #source: Source;

  constructor(perSecond: number, present: number, field: Field, source: Source) {
    this.rate = Math.round(10 * perSecond) / 10;
    this.#present = present;
    this.#field = field;
    this.#source = source;
  }

  get present(): number {
    return this.#present;
  }

  get range(): RangeName {
    return this.#field.range;
  }

  earlier(timesMs: number[]): number[] {
    return this.#source(this.#field, timesMs);
  }
}

/** Newest first, at whole multiples of the increment. As in RabbitMQ, a range needs both of its numbers. */
function timestampsOf(request: ApiRequest, range: RangeName, nowMs: number): number[] | undefined {
  const given = ['age', 'incr'].map((part) => request.query(`${range}_${part}`) ?? '');
  if (!given.every((text) => /^[-+]?\d+$/.test(text))) return undefined;
  const [age, increment] = given.map(Number) as [number, number];
  if (!(age > 0 && increment > 0 && Number.isSafeInteger(1000 * increment) && age / increment <= MAX_INCREMENTS)) {
    throw badRequest(
      `${range}_age and ${range}_incr must be seconds above 0, and the age at most ${MAX_INCREMENTS} increments`,
    );
  }
  const stepMs = 1000 * increment;
  const lastMs = nowMs - (nowMs % stepMs);
  return Array.from({ length: Math.floor(age / increment) + 1 }, (_, index) => lastMs - index * stepMs);
}

/** With a single sample, the average rate is the present one. */
function summaryOf(rate: number, samples: Sample[]): object {
  const [newest, oldest] = [samples[0], samples.at(-1)] as [Sample, Sample];
  const spanMs = newest.timestamp - oldest.timestamp;
  return {
    rate,
    samples,
    avg: samples.reduce((total, { sample }) => total + sample, 0) / samples.length,
    avg_rate: spanMs > 0 ? (1000 * (newest.sample - oldest.sample)) / spanMs : rate,
  };
}

/** Returns a function that adds the samples to each view of one answer. */
export function samplerFor(request: ApiRequest): (view: object) => object {
  const { message, monotonic } = request.broker.clocks;
  const nowMs = Math.floor(message.nowMs());
  const offsetMs = monotonic.nowMs() - nowMs;
  const ranges = new Map(RANGE_NAMES.map((name) => [name, timestampsOf(request, name, nowMs)]));
  if (![...ranges.values()].some(Boolean)) return (view) => view;
  const monotonicTimes = new Map([...ranges].map(([name, times = []]) => [name, times.map((ms) => ms + offsetMs)]));
  let sampleCount = 0;

  const sampled = (details: Details): object => {
    const { range, present } = details;
    const timestamps = ranges.get(range);
    if (!timestamps) return details;
    const values = details.earlier(monotonicTimes.get(range) as number[]);
    sampleCount += values.length;
    if (sampleCount > MAX_SAMPLES_PER_ANSWER)
      throw badRequest(`An answer may have ${MAX_SAMPLES_PER_ANSWER} samples. Ask for a page, or a larger increment`);
    const samples = values.map((sample, index) => ({ sample, timestamp: timestamps[index] as number }));
    // Just after a start, the history may reach back to none of the timestamps.
    return summaryOf(details.rate, samples.length > 0 ? samples : [{ sample: present, timestamp: nowMs }]);
  };
  const withSamples = (view: object): object => {
    const entries = Object.entries(view).map(([key, value]) => {
      if (value instanceof Details) return [key, sampled(value)];
      return [key, GROUPS.has(key) && isObject(value) ? withSamples(value) : value];
    });
    return Object.fromEntries(entries);
  };
  return withSamples;
}

/** The part of a request's query that asks for samples, for passing on to other nodes. */
export function samplingQueryOf(request: ApiRequest): string {
  const names = RANGE_NAMES.flatMap((range) => [`${range}_age`, `${range}_incr`]);
  const given = names.filter((name) => request.query(name) !== undefined);
  const query = new URLSearchParams(given.map((name): [string, string] => [name, request.query(name) as string]));
  return given.length > 0 ? `?${query}` : '';
}

/** The sums of two nodes' samples, at the times that both have. */
export function addSamples(first: Sample[], second: Sample[]): Sample[] {
  const others = new Map(second.map(({ timestamp, sample }) => [timestamp, sample]));
  return first.flatMap(({ timestamp, sample }) => {
    const other = others.get(timestamp);
    return other === undefined ? [] : { sample: sample + other, timestamp };
  });
}
