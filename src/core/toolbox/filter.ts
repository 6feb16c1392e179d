// The filter of every search and job: conditions such as `header.tenant=acme`, which must all hold.
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { nextTurn } from '../../runtime/real-time.ts';
import { errorText } from '../../runtime/startup-error.ts';
import { ageMsOf } from '../queue/arguments.ts';
import { fieldNamed, type Judged, type Subject, unquoted } from './fields.ts';
import { unknownName } from './suggestion.ts';

const MAX_CONDITIONS = 32;
const MAX_CONDITION_CHARS = 4096;
const MAX_PATTERN_SIZE = 4096;
/** To ignore case, RE2 visits each character of a range, which for a wide one takes 5 ms. */
const MAX_FOLDED_RANGES = 16;
const IGNORES_CASE = /\(\?[a-zA-Z]*i/;
const RANGE_BEYOND_ASCII = /-(\\x\{|\P{ASCII})/gu;
/** What it counts to test one item of a list. */
const ITEM_STEPS = 4;

const OPERATORS = '= != ~ !~ < <= > >=';
const CONDITION = /^((?:"(?:[^"\\]|\\.)*"|[^"!=~<>])+)(!=|!~|<=|>=|==?|~|<|>)(.*)$/s;
const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;
const INTEGER = /^-?\d{1,40}$/;
const TIME_WITH_ZONE = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/;

/** Other languages' ways to write a condition. Taken as a part of the value, they would make `!=` hold for every message. */
const MISTAKES: [inValue: RegExp, advice: string][] = [
  [/^['`\u2018-\u201e].*['`\u2018-\u201e]$/s, 'only straight double quotes enclose a value'],
  [/(\s(and|or)\s|&&|\|\|)\s*[\w.-]+\s*(!?[=~]|[<>])/i, 'there are two conditions, and each must be given by itself'],
];

/** The fields that have one of a few values. */
const CHOICES = new Map([
  ['death.reason', ['rejected', 'expired', 'maxlen', 'delivery_limit']],
  ['state', ['ready', 'unacked', 'delayed']],
]);
const NUMERIC_FIELDS = ['delivery_count', 'size', 'death.count', 'priority', 'delivery_mode', 'timestamp'];

type Numeric = number | bigint;
type Test = (value: unknown, subject: Subject<Judged>) => boolean;

/** Throws `TooLarge` if it cannot tell. */
export type Filter = (subject: Subject<Judged>) => boolean;

export async function parseFilter(conditions: readonly string[]): Promise<Filter> {
  if (conditions.length > MAX_CONDITIONS) throw new InvalidInput(`a filter has at most ${MAX_CONDITIONS} conditions`);
  // The conditions on the body come last, since they cost most and may be unable to tell.
  const isOnBody = (condition: string): number => Number(/^\s*body/.test(condition));
  const filters: Filter[] = [];
  // One after another, because a pattern that proves too large has been costly to compile.
  for (const condition of conditions.toSorted((a, b) => isOnBody(a) - isOnBody(b)))
    filters.push(await parseCondition(condition));
  return (subject) => filters.every((filter) => filter(subject));
}

async function parseCondition(condition: string): Promise<Filter> {
  if (condition.length > MAX_CONDITION_CHARS)
    throw new InvalidInput(`a condition has at most ${MAX_CONDITION_CHARS} characters`);
  const [, field, operator = '', given = ''] = CONDITION.exec(condition)?.map((part) => part.trim()) ?? [];
  if (!field) {
    throw new InvalidInput(
      `'${condition}' is not a condition. Give a field, one of ${OPERATORS}, and a value. In a shell, put it in quotes`,
    );
  }
  const read = fieldNamed(field);
  // An unset shell variable must not turn a condition into one that every message meets.
  if (given === '') throw new InvalidInput(`'${condition}' has no value. For empty text, write ${field}${operator}""`);
  checkValue(condition, operator, given);
  const test = operator.endsWith('~') ? await patternTest(unquoted(given)) : comparison(field, operator, given);
  const isNegated = operator.startsWith('!');
  return (subject) => {
    const value = read(subject);
    if (Array.isArray(value)) subject.spendSteps(ITEM_STEPS * value.length);
    const holds = Array.isArray(value) ? value.some((item) => test(item, subject)) : test(value, subject);
    return holds !== isNegated;
  };
}

function checkValue(condition: string, operator: string, given: string): void {
  if (given.startsWith('"')) return;
  // A pattern may well begin with a tag, but `<>` and `=>` are meant as operators.
  const hasSecondOperator = /^[=~]/.test(given) || (!operator.endsWith('~') && /^[<>]/.test(given));
  const advice = hasSecondOperator
    ? `the operators are ${OPERATORS}`
    : MISTAKES.find(([form]) => form.test(given))?.[1];
  if (advice) throw new InvalidInput(`in '${condition}', ${advice}. If that is the value, put it in double quotes`);
}

/** RE2 never backtracks. Our own matcher has look-ahead, but is made for names and is too slow for bodies. */
async function patternTest(source: string): Promise<Test> {
  if (!/[\\^$.*+?()[\]{}|]/.test(source)) return (value) => textOf(value)?.includes(source) ?? false;
  if (IGNORES_CASE.test(source) && [...source.matchAll(RANGE_BEYOND_ASCII)].length > MAX_FOLDED_RANGES)
    throw new InvalidInput(`'${source}' ignores case in more than ${MAX_FOLDED_RANGES} ranges beyond ASCII`);
  const { RE2JS } = await import('re2js');
  // Compiling a long pattern may take a whole turn.
  await nextTurn();
  let pattern: ReturnType<typeof RE2JS.compile>;
  try {
    pattern = RE2JS.compile(source);
  } catch (error) {
    throw new InvalidInput(`'${source}' is not a usable pattern: ${errorText(error).replace(/^.*?regexp: /, '')}`);
  }
  const size = pattern.programSize();
  if (size > MAX_PATTERN_SIZE) throw new InvalidInput(`'${source}' has more than ${MAX_PATTERN_SIZE} parts`);
  return (value, subject) => {
    const text = textOf(value);
    if (text === undefined) return false;
    subject.spendSteps(size * text.length);
    return pattern.test(text);
  };
}

/** A value in quotes is only ever text. */
function comparison(field: string, operator: string, given: string): Test {
  const text = unquoted(given);
  const number = numberFor(field, given);
  const isEquality = !/[<>]/.test(operator);
  const choices = CHOICES.get(field);
  if (choices && !choices.includes(text)) throw new InvalidInput(unknownName(field, text, choices));
  if (isEquality && field === 'age') throw new InvalidInput('compare age with < or >, as in age>10m');
  if (isEquality) {
    return (value) =>
      isNumeric(value)
        ? number !== undefined && compare(value, number) === 0
        : textOf(value) === text && (typeof value === 'string' || text === given);
  }
  const signs = [operator.startsWith('<') ? -1 : 1, ...(operator.endsWith('=') ? [0] : [])];
  if (number === undefined) return (value) => typeof value === 'string' && signs.includes(compare(value, text));
  return (value) => {
    const own = typeof value === 'string' ? numberIn(value) : value;
    return isNumeric(own) && signs.includes(compare(own, number));
  };
}

function numberFor(field: string, given: string): Numeric | undefined {
  if (field === 'age') {
    const ageMs = ageMsOf(given.replace(/d$/, 'D'));
    if (ageMs === undefined) throw new InvalidInput(`'${given}' is not an age such as 30s, 10m, 2h or 7d`);
    return ageMs;
  }
  const seconds = field === 'timestamp' && TIME_WITH_ZONE.test(given) ? Date.parse(given) / 1000 : Number.NaN;
  const number = Number.isNaN(seconds) ? numberIn(given) : seconds;
  if (number !== undefined || !NUMERIC_FIELDS.includes(field)) return number;
  const wanted = field === 'timestamp' ? 'seconds, or a time such as 2026-03-01T12:00Z' : 'a number';
  throw new InvalidInput(`compare ${field} with ${wanted}, and not with ${given}`);
}

function numberIn(text: string): Numeric | undefined {
  if (INTEGER.test(text)) return BigInt(text);
  return NUMBER.test(text) ? Number(text) : undefined;
}

const isNumeric = (value: unknown): value is Numeric => typeof value === 'number' || typeof value === 'bigint';

/** Returns NaN if either is NaN. */
function compare<Value extends Numeric | string>(a: Value, b: Value): number {
  if (a < b) return -1;
  if (a > b) return 1;
  return a >= b ? 0 : Number.NaN;
}

/** Undefined for a list, a table, and a value that is absent. */
export function textOf(value: unknown): string | undefined {
  return value === undefined || (typeof value === 'object' && value !== null) ? undefined : String(value);
}
