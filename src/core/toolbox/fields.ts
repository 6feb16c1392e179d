// The parts of a message that a filter tests, and that a count groups by.

import { type DeathRecord, deathsIn } from '../../message/deaths.ts';
import { parseIfJson } from '../../message/exact-json.ts';
import { EMPTY_TABLE, type Field, type FieldTable } from '../../message/field.ts';
import { PROPERTIES, type Properties } from '../../message/generated/properties.ts';
import { type Addressed, bodyOf, bodySize, propertiesOf } from '../../message/message.ts';
import { PROPERTY_NAMES } from '../../message/properties.ts';
import { textOfBytes } from '../../message/text.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Found } from './source.ts';
import { unknownName } from './suggestion.ts';

/** The most work for all conditions on one message. A step is one part of a pattern on one character. */
export interface Limits {
  readonly bodyBytes: number;
  readonly steps: number;
}

/** At worst, either takes a second or two. */
export const LIMITS: Limits = { bodyBytes: 16 * 1024 * 1024, steps: 50_000_000 };
/** What may be done in the broker's own thread. At worst, either takes about 10 ms. */
export const LIMITS_IN_A_TURN: Limits = { bodyBytes: 64 * 1024, steps: 500_000 };
const STEPS_PER_UNIT = 256;
/** What it counts to lead a path into one item of a list. */
const ITEM_STEPS = 16;
const BYTE_ORDER_MARK = /^\ufeff/;

/** Thrown for a message that a filter cannot judge within its limits. */
export class TooLarge extends Error {}

/** What a filter reads of a message that was found. */
export interface Judged extends Pick<Found, 'state' | 'deliveryCount'> {
  readonly message: Addressed & { readonly arrivedAtMs: number };
}

/** A message under test. Each of its parts is decoded at most once, and only if it is asked for. */
export class Subject<What extends Judged = Found> {
  /** The work done so far, in the scheduler's units. */
  units = 2;
  private steps = 0;
  private decodedProperties: Properties | undefined;
  private decodedBody: string | undefined;
  private parsedBody: { readonly json: unknown } | undefined;

  constructor(
    readonly found: What,
    readonly nowMs: number,
    private readonly limits = LIMITS,
  ) {}

  /** Call it before work whose size a user chooses. */
  spendSteps(steps: number): void {
    this.steps += steps;
    if (this.steps > this.limits.steps) throw new TooLarge();
    this.units += Math.floor(steps / STEPS_PER_UNIT);
  }

  get properties(): Properties {
    if (!this.decodedProperties) this.units += this.found.message.bodyOffset >> 5;
    this.decodedProperties ??= propertiesOf(this.found.message);
    return this.decodedProperties;
  }

  get headers(): FieldTable {
    return this.properties.headers ?? EMPTY_TABLE;
  }

  get lastDeath(): DeathRecord | undefined {
    return deathsIn(this.headers)[0];
  }

  get bodyText(): string {
    const { message } = this.found;
    if (bodySize(message) > this.limits.bodyBytes) throw new TooLarge();
    if (this.decodedBody === undefined) this.units += bodySize(message) >> 6;
    this.decodedBody ??= textOfBytes(bodyOf(message));
    return this.decodedBody;
  }

  /** Undefined if the body is not JSON. */
  get bodyJson(): unknown {
    this.parsedBody ??= { json: parseIfJson(this.bodyText.replace(BYTE_ORDER_MARK, '')) };
    return this.parsedBody.json;
  }
}

/** A value is text, a number, a bigint, a boolean, null, a list, or a table. Undefined means that it is absent. */
export type FieldReader = (subject: Subject<Judged>) => unknown;

const FIXED_FIELDS = new Map<string, FieldReader>([
  ['routing_key', ({ found }) => found.message.routingKey],
  ['exchange', ({ found }) => found.message.exchange],
  ['age', ({ found, nowMs }) => nowMs - found.message.arrivedAtMs],
  ['delivery_count', ({ found }) => found.deliveryCount],
  ['state', ({ found }) => found.state],
  ['size', ({ found }) => bodySize(found.message)],
  ['death.reason', ({ lastDeath }) => lastDeath?.reason],
  ['death.queue', ({ lastDeath }) => lastDeath?.queue],
  ['death.count', ({ lastDeath }) => lastDeath?.count],
  ['body', ({ bodyText }) => bodyText],
  ...PROPERTIES.flatMap(({ name, type }, index): [string, FieldReader][] =>
    type === 'table' ? [] : [[PROPERTY_NAMES[index] as string, ({ properties }) => properties[name]]],
  ),
]);

/** One step of a path: `.name`, `."a name"` or `[2]`. */
const STEP = /\.("(?:[^"\\]|\\.)*"|[^."[\]]+)|\[(\d+)\]/gy;

export function fieldNamed(name: string): FieldReader {
  const fixed = FIXED_FIELDS.get(name);
  if (fixed) return fixed;
  const [, root = '', rest = ''] = /^([^.[]*)(.*)$/s.exec(name) ?? [];
  if (root === 'header' && rest.startsWith('.')) return headerAt(name, rest);
  if (root === 'body') {
    const path = pathOf(name, rest);
    return (subject) => valueAt(path, subject.bodyJson, subject);
  }
  if (root === 'properties' && FIXED_FIELDS.has(rest.slice(1)))
    throw new InvalidInput(`there is no field '${name}'. Did you mean '${rest.slice(1)}'?`);
  const nested = rest.startsWith('.') ? [`header${rest}`, `body${rest}`] : [];
  const fields = [...FIXED_FIELDS.keys()];
  throw new InvalidInput(unknownName('field', name, [...fields, 'header.NAME', 'body.PATH'], [...fields, ...nested]));
}

/** A header's name may have dots in it, so the whole name is tried before a path into a table. */
function headerAt(name: string, rest: string): FieldReader {
  const [first = '', ...path] = pathOf(name, rest);
  return (subject) => {
    const { headers } = subject;
    const whole = headers.get(rest.slice(1));
    return whole ? plainOf(whole) : valueAt(path, plainOf(headers.get(first)), subject);
  };
}

function pathOf(name: string, text: string): string[] {
  const steps = [...text.matchAll(STEP)];
  if (steps.reduce((length, [step]) => length + step.length, 0) < text.length)
    throw new InvalidInput(`'${name}' is not a path such as body.items[0].sku or header."a name"`);
  return steps.map(([, key, index = '']) => (key === undefined ? index : unquoted(key)));
}

/** Text in double quotes has JSON's escapes. */
export function unquoted(text: string): string {
  if (!text.startsWith('"')) return text;
  const value = parseIfJson(text);
  if (typeof value !== 'string') throw new InvalidInput(`the quotes in ${text} are not closed, or an escape is wrong`);
  return value;
}

function valueAt(path: string[], root: unknown, subject: Subject<Judged>): unknown {
  return path.reduce((parent, key) => childOf(parent, key, subject), root);
}

/** A name that is no index leads from a list into each of its items. */
function childOf(parent: unknown, key: string, subject: Subject<Judged>): unknown {
  if (parent instanceof Map) return plainOf(parent.get(key));
  if (!Array.isArray(parent))
    return typeof parent === 'object' && parent && Object.hasOwn(parent, key) ? Object(parent)[key] : undefined;
  if (/^\d+$/.test(key)) return parent[Number(key)];
  subject.spendSteps(ITEM_STEPS * parent.length);
  const children = parent.flatMap((item) => (Array.isArray(item) ? [] : [childOf(item, key, subject)].flat()));
  const present = children.filter((child) => child !== undefined);
  return present.length > 0 ? present : undefined;
}

function plainOf(field: Field | undefined): unknown {
  switch (field?.type) {
    case 'A':
      return field.value.map(plainOf);
    case 'x':
      return textOfBytes(field.value);
    case 'D':
      return Number(`${field.value.digits}e-${field.value.scale}`);
    // A float has seven digits, and those after them come only from widening it.
    case 'f':
      return Number(field.value.toPrecision(7));
    default:
      return field?.value;
  }
}
