// Checks the keys of a parameter's value, and words the faults as RabbitMQ does.
import { isObject } from '../core/definitions/shapes.ts';
import { fitsShortString } from '../message/text.ts';
import { type AmqpUri, parseAmqpUri } from '../protocols/amqp091/client/uri.ts';
import { valueWithoutSecrets } from '../runtime/secrets.ts';
import { errorText } from '../runtime/startup-error.ts';

const MAX_URIS = 32;
const MAX_SHOWN_CHARS = 80;

/** Returns the faults of one key's value. */
export type Check = (key: string, value: unknown) => string[];

/** As Erlang prints the value. */
function shown(value: unknown): string {
  const json = JSON.stringify(valueWithoutSecrets(value))?.slice(0, MAX_SHOWN_CHARS);
  return typeof value === 'string' ? `<<${json}>>` : json;
}

export const should =
  (wanted: string, accepts: (value: unknown) => boolean): Check =>
  (key, value) =>
    accepts(value) ? [] : [`${key} should be ${wanted}, actually was ${shown(value)}`];

/** The first check that finds a fault decides. */
const all =
  (...checks: Check[]): Check =>
  (key, value) =>
    checks.reduce<string[]>((faults, check) => (faults.length > 0 ? faults : check(key, value)), []);

const binary = should('binary', (value) => typeof value === 'string');
export const boolean = should('boolean', (value) => typeof value === 'boolean');
const number = should('a number', (value) => typeof value === 'number');
export const shortText = all(
  binary,
  should('at most 255 bytes long', (value) => fitsShortString(value as string)),
);
/** Erlang writes an empty object as an empty list. */
export const table = should('an object', (value) => isObject(value) || (Array.isArray(value) && value.length === 0));
export const seconds = all(
  number,
  should('0 or more', (value) => (value as number) >= 0),
);

export const integer = (min: number, max: number): Check =>
  all(
    number,
    should(`a whole number from ${min} to ${max}`, (n) => Number.isInteger(n) && Number(n) >= min && Number(n) <= max),
  );

export const oneOf = (...names: string[]): Check =>
  should(`one of [${names.map(shown).join(',')}]`, (value) => names.includes(value as string));

/** One URI, or a list of them. A fault never quotes the value. */
export const uris: Check = (key, value) => {
  const list = [value].flat();
  if (list.length === 0 || list.length > MAX_URIS || !list.every((item) => typeof item === 'string'))
    return [`${key} should be a URI, or a list of 1 to ${MAX_URIS} of them`];
  try {
    urisIn(value);
    return [];
  } catch (error) {
    return [`${key} is not a valid URI: ${errorText(error)}`];
  }
};

/** For a value that `uris` has accepted. */
export function urisIn(value: unknown): AmqpUri[] {
  return ([value].flat() as string[]).map(parseAmqpUri);
}

/** An object with only these keys, and with all the mandatory ones. */
export const keys =
  (checks: Readonly<Record<string, Check>>, mandatory: readonly string[] = []): Check =>
  (name, value) => {
    if (table(name, value).length > 0) return [`${name} should be an object`];
    const entries = Object.entries(value as object);
    // The text under a misspelt key may be a password.
    const unknown = entries
      .filter(([key]) => !Object.hasOwn(checks, key))
      .map(([key, item]) => `{${shown(key)},${/^(number|boolean)$/.test(typeof item) ? item : '...'}}`);
    return [
      ...(unknown.length > 0 ? [`Unrecognised terms [${unknown.join(',')}] in ${name}`] : []),
      ...entries.flatMap(([key, item]) => (Object.hasOwn(checks, key) ? (checks[key] as Check)(key, item) : [])),
      ...mandatory
        .filter((key) => !Object.hasOwn(value as object, key))
        .map((key) => `Key "${key}" not found in ${name}`),
    ];
  };
