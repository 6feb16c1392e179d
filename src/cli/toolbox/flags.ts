// The flags of `leveret messages`, and how their values are read.
import { InvalidArgumentError } from 'commander';

export interface Flags {
  readonly url?: string;
  readonly node?: string;
  readonly vhost?: string;
  readonly quiet?: true;
  readonly json?: true;
  readonly where?: string[];
  readonly id?: number[];
  readonly offset?: number | string;
  readonly since?: Since;
  readonly partition?: number;
  readonly delayed?: true;
  readonly limit?: number;
  readonly by?: string;
  readonly to?: string;
  readonly all?: true;
  readonly rate?: number;
  readonly dryRun?: true;
  readonly replace?: true;
  readonly queue?: string;
  readonly fromLine?: number;
}

/** As the HTTP API takes it: an age, or a time in seconds. */
type Since = { readonly offset: string } | { readonly timestamp: number };

const WHOLE_NUMBER = /^\d{1,15}$/;

export function addCondition(text: string, earlier: string[] = []): string[] {
  if (/[=~<>]/.test(text)) return [...earlier, text];
  throw new InvalidArgumentError(
    "Give a field, an operator and a value, in quotes: --where 'age>1h'. Without them a shell takes > for a " +
      'redirection, and makes a file that has the value as its name.',
  );
}

export function addIds(text: string, earlier: number[] = []): number[] {
  const ids = text.split(',').map((id) => id.trim());
  if (ids.every((id) => WHOLE_NUMBER.test(id))) return [...new Set([...earlier, ...ids.map(Number)])];
  throw new InvalidArgumentError(
    "Give numbers from the first column of 'list', such as 7,12. For a message id, use --where message_id=ID.",
  );
}

export function parseWholeNumber(text: string): number {
  if (WHOLE_NUMBER.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}

export const parseOffset = (text: string): number | string =>
  text === 'first' || text === 'last' ? text : parseWholeNumber(text);

export function parseSince(text: string): Since {
  if (/^[1-9]\d*[smhd]$/.test(text)) return { offset: text.replace('d', 'D') };
  // Without a zone, a time would mean something else on each machine.
  const timeMs = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/.test(text) ? Date.parse(text) : Number.NaN;
  if (timeMs >= 0) return { timestamp: Math.floor(timeMs / 1000) };
  throw new InvalidArgumentError('Give an age such as 30s, 10m, 2h or 7d, or a time such as 2026-03-01T12:00Z.');
}

export function parseRate(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Give a number above 0.');
}

/** The fields by which a request says which messages it means. */
export function selectionOf({ where, id, offset, since, partition }: Flags): object {
  return { where, ids: id, offset, partition, ...since };
}
