// Parsers for the values of settings. An error's message is printed after the key, as in `heartbeat must be …`.

import { checkShortString } from '../../message/text.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { LogLevel } from '../../runtime/logger.ts';
import { Pattern } from '../../runtime/pattern/pattern.ts';

export type Parse<Value> = (text: string) => Value;

function mustBe(wanted: string, text: string): never {
  throw new InvalidInput(`must be ${wanted}, not '${text}'`);
}

export const text: Parse<string> = (given) => {
  if (given === '') throw new InvalidInput('must not be empty');
  return given;
};

export const name: Parse<string> = (given) => checkShortString(text(given), 'is too long: it');
export const commaList: Parse<string[]> = (given) =>
  given
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);

/** Like `text`, but `Layers` hides what is read with it. */
export const secret: Parse<string> = (given) => text(given);

/** Returns the path with a slash at its start and none at its end. The router would read `:` or `*` as a pattern. */
export const urlPath: Parse<string> = (given) =>
  /^[\w.~/-]+$/.test(given)
    ? `/${given}`.replace(/\/+/g, '/').replace(/\/$/, '')
    : mustBe('a path such as /metrics', given);

export const pattern: Parse<string> = (given) => new Pattern(given).source;

export function mapped<Value>(choices: Readonly<Record<string, Value>>): Parse<Value> {
  return (given) =>
    Object.hasOwn(choices, given) ? (choices[given] as Value) : mustBe(Object.keys(choices).join(' or '), given);
}

export function oneOf<const Choice extends string>(choices: readonly Choice[]): Parse<Choice> {
  return mapped(Object.fromEntries(choices.map((choice) => [choice, choice])));
}

export const flag: Parse<boolean> = (given) => {
  if (/^(true|on|1)$/i.test(given)) return true;
  return /^(false|off|0)$/i.test(given) ? false : mustBe('true or false', given);
};

export function integer(min: number, max = Number.MAX_SAFE_INTEGER): Parse<number> {
  const wanted = `a whole number from ${min}${max === Number.MAX_SAFE_INTEGER ? ' up' : ` to ${max}`}`;
  return (given) =>
    /^\d+$/.test(given) && Number(given) >= min && Number(given) <= max ? Number(given) : mustBe(wanted, given);
}

export const port = integer(0, 65_535);
export const limit: Parse<number> = (given) => (given === 'infinity' ? Infinity : integer(0)(given));
export const positiveLimit: Parse<number> = (given) => (given === 'infinity' ? Infinity : integer(1)(given));
export const factor: Parse<number> = (given) =>
  /^\d*\.?\d+$/.test(given) ? Number(given) : mustBe('a number such as 0.6', given);

/** As in RabbitMQ, `MB` is a million bytes, and `M`, `Mi` and `MiB` are 2^20. */
export const size: Parse<number> = (given) => {
  const [, number, prefix = '', suffix = ''] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?b?)|b?)$/i.exec(given) ?? [];
  if (number === undefined) mustBe('a size such as 512MiB', given);
  const power = prefix === '' ? 0 : 1 + 'kmgt'.indexOf(prefix.toLowerCase());
  return Math.round(Number(number) * (suffix.toLowerCase() === 'b' ? 1000 : 1024) ** power);
};

/** Parses a size for the few keys in which RabbitMQ reads `MB` as 2^20 bytes. */
export const binarySize: Parse<number> = (given) => size(given.replace(/(?<=[\d ][kmgt])b$/i, ''));

const MS_PER_UNIT = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000, f: 1_209_600_000 };
const DURATION_PART = /(\d+(?:\.\d+)?)(ms|[smhdwf])/g;

/** Parses a duration such as `90s` or `1h30m` into milliseconds. A bare number is in milliseconds. */
export function duration(minMs: number, maxMs: number): Parse<number> {
  return (given) => {
    const text = /^\d+$/.test(given) ? `${given}ms` : given;
    if (text === '' || text.replace(DURATION_PART, '') !== '') mustBe('a duration such as 90s or 1h30m', given);
    let ms = 0;
    for (const [, count, unit] of text.matchAll(DURATION_PART)) {
      ms += Math.round(Number(count) * MS_PER_UNIT[unit as keyof typeof MS_PER_UNIT]);
    }
    return ms >= minMs && ms <= maxMs ? ms : mustBe(`from ${minMs} to ${maxMs} ms`, given);
  };
}

/** A port, or `address:port`, where an IPv6 address needs no brackets. */
export const endpoint: Parse<{ host: string | undefined; port: number }> = (given) => {
  const [, host, number = ''] = /^(?:\[?(.+?)\]?:)?(\d+)$/.exec(given) ?? mustBe('a port, or address:port', given);
  return { host, port: port(number) };
};

/** RabbitMQ's levels, as the nearest of ours. */
const LOG_LEVELS = mapped<LogLevel>({
  debug: 'debug',
  info: 'info',
  notice: 'info',
  warn: 'warn',
  warning: 'warn',
  error: 'error',
  critical: 'error',
  alert: 'error',
  emergency: 'error',
  silent: 'silent',
  none: 'silent',
});

/** RabbitMQ's schema also has forms such as `=debug` and `!=info`, from its earlier logger. */
export const logLevel: Parse<LogLevel> = (given) => LOG_LEVELS(given.replace(/^[!<>]?=/, ''));
