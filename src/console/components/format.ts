import { exactJsonOf } from '../../message/exact-json.ts';

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const tenths = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });

export const formatCount = (count: number): string => whole.format(count);
export const formatShort = (count: number): string => short.format(count);
export const formatRate = (perSecond: number): string => `${(perSecond < 100 ? tenths : whole).format(perSecond)}/s`;
export const counted = (count: number, noun: string): string =>
  `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

type Units = [name: string, size: number][];

const BYTE_UNITS: Units = ['B', 'kB', 'MB', 'GB', 'TB'].map((name, power) => [name, 1000 ** power]);
const TIME_UNITS: Units = Object.entries({ ms: 1, s: 1000, min: 60_000, h: 3_600_000, d: 86_400_000 });

function inLargestUnit(amount: number, units: Units): string {
  const [name, size] = units.findLast(([, size], index) => amount >= size || index === 0) ?? ['', 1];
  return `${tenths.format(amount / size)} ${name}`;
}

export const formatBytes = (bytes: number): string => inLargestUnit(bytes, BYTE_UNITS);
export const formatDuration = (ms: number): string => inLargestUnit(ms, TIME_UNITS);

/** Includes the date unless it is today's. */
export function formatTime(ms: number): string {
  const date = new Date(ms);
  const time = date.toLocaleTimeString(undefined, { hourCycle: 'h23' });
  return date.toDateString() === new Date().toDateString() ? time : `${date.toLocaleDateString()} ${time}`;
}

export const formatValue = (value: unknown): string => (typeof value === 'string' ? value : exactJsonOf(value));
export const exchangeTitle = (name: string): string => name || '(default)';
