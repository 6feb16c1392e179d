// Checks the arguments of `broker.messages`, for callers without TypeScript.
import { types } from 'node:util';
import { checkOptions } from '../options.ts';
import { scopeOf } from '../test-controls/scope.ts';

type Rules = NonNullable<Parameters<typeof checkOptions>[1]>;

const isText = (value: unknown): boolean => typeof value === 'string';
const isWhole = (value: unknown): boolean => Number.isSafeInteger(value) && Number(value) >= 0;

const TEXT: Rules[string] = [isText, 'a string'];
const FLAG: Rules[string] = [(value) => typeof value === 'boolean', 'true or false'];
const WHOLE: Rules[string] = [isWhole, 'a whole number'];

const SELECTING: Rules = {
  vhost: TEXT,
  where: [(value) => [value].flat().every(isText), 'a string or an array of strings'],
  ids: [(value) => Array.isArray(value) && value.every(isWhole), 'an array of whole numbers'],
  limit: [(value) => isWhole(value) && value !== 0, 'a whole number above 0'],
};
const POSITIONS: Rules = {
  offset: WHOLE,
  since: [(value) => types.isDate(value) && !Number.isNaN(value.getTime()), 'a Date'],
  partition: WHOLE,
};
const READING: Rules = { ...SELECTING, ...POSITIONS, delayed: FLAG };
const CHANGING: Rules = {
  ...SELECTING,
  rate: [(value) => typeof value === 'number' && value > 0, 'a number above 0'],
  dryRun: FLAG,
};

const RULES = {
  list: READING,
  export: READING,
  count: { ...READING, by: TEXT },
  move: CHANGING,
  copy: { ...CHANGING, ...POSITIONS },
  delete: { ...CHANGING, all: FLAG },
  replay: { ...CHANGING, to: TEXT },
  import: { vhost: TEXT, queue: TEXT },
};

export function checkArguments(method: keyof typeof RULES, names: unknown[], options: object): void {
  if (!names.every(isText)) throw new TypeError('The name of a queue or a file must be a string.');
  scopeOf(options, ...Object.keys(RULES[method]));
  checkOptions(options, RULES[method]);
  const { offset, since } = Object(options);
  if (offset !== undefined && since !== undefined) throw new TypeError("Give either 'offset' or 'since'.");
}
