import { exactJsonOf } from '../../message/exact-json.ts';

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const tenths = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });

export const formatCount = (count: number): string => whole.format(count);
export const formatShort = (count: number): string => short.format(count);
export const formatRate = (perSecond: number): string => `${(perSecond < 100 ? tenths : whole).format(perSecond)}/s`;
export const counted = (count: number, noun: string): string =>
  `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

const MAX_LISTED = 5;

/** Joins the first few texts, and counts the rest. */
export const listOfFew = (texts: string[]): string =>
  texts.slice(0, MAX_LISTED).join(', ') +
  (texts.length > MAX_LISTED ? ` and ${formatCount(texts.length - MAX_LISTED)} more` : '');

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

export const formatMinute = (ms: number): string =>
  new Date(ms).toLocaleTimeString(undefined, { hourCycle: 'h23', hour: '2-digit', minute: '2-digit' });

/** For a value that is known to be text, such as a setting that names an exchange. `literalOf` shows any other. */
export const formatValue = (value: unknown): string => (typeof value === 'string' ? value : exactJsonOf(value));

/** What cannot be seen or would look like something else, and spaces that a page would swallow. */
const UNSEEN = /[\p{C}\p{Default_Ignorable_Code_Point}␣]|[^\P{Z} ]|^ | $| (?= )|(?<= ) /gu;
const ESCAPES: Record<string, string> = { ' ': '␣', '\n': '\\n', '\r': '\\r', '\t': '\\t' };

export function escapeOf(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  const isByte = code >= 0xdc80 && code <= 0xdcff;
  const digits = (isByte ? code & 0xff : code).toString(16).toUpperCase();
  return ESCAPES[character] ?? (isByte ? `\\x${digits}` : `\\u{${digits}}`);
}

/** Returns an ordinary name as it is, and any other in quotes with escapes, as `"jobs␣"` or `"caf\xE9"`. */
export function nameText(name: string): string {
  const isComposed = name === name.normalize();
  if (name.search(UNSEEN) < 0 && isComposed && !/^(".*")?$/.test(name)) return name;
  const escaped = name.replace(/["\\]/g, '\\$&').replace(UNSEEN, escapeOf);
  return `"${isComposed ? escaped : escaped.replace(/\p{M}/gu, escapeOf)}"`;
}

const DEFAULT_EXCHANGE = '(default)';

export const exchangeTitle = (name: string): string =>
  name === DEFAULT_EXCHANGE ? `"${name}"` : name ? nameText(name) : DEFAULT_EXCHANGE;

/** The name of a queue, an exchange or anything else, as it is shown. */
export const titleOf = (kind: string | undefined, name: string): string =>
  kind === 'exchange' ? exchangeTitle(name) : nameText(name);
