// The `match` of a wait over HTTP: a message as the API shows it, with only the parts that matter.

import * as v from 'valibot';
import { isObject, table } from '../core/definitions/shapes.ts';
import { parseIfJson } from '../message/exact-json.ts';
import { bodyOf, type Message } from '../message/message.ts';
import { PROPERTY_NAMES } from '../message/properties.ts';
import { messageView } from './views/messages.ts';

const FIELDS = {
  exchange: v.optional(v.string()),
  routing_key: v.optional(v.string()),
  properties: v.optional(onlyWith(PROPERTY_NAMES)),
  payload: v.optional(v.string()),
  payload_contains: v.optional(v.string()),
  json: v.optional(v.unknown()),
};

export const messagePattern = v.pipe(onlyWith(Object.keys(FIELDS)), v.object(FIELDS));

/** A misspelt name would match every message or none, and say nothing. */
function onlyWith(names: readonly string[]) {
  const unknownIn = (given: object): string | undefined => Object.keys(given).find((name) => !names.includes(name));
  return v.pipe(
    table,
    v.check(
      (given) => unknownIn(given) === undefined,
      ({ input }) => `has the unknown field '${unknownIn(input)}': it takes ${names.join(', ')}`,
    ),
  );
}

export function matches(pattern: v.InferOutput<typeof messagePattern>, message: Message): boolean {
  const { payload_contains: part, json, ...shown } = pattern;
  const body = bodyOf(message);
  if (part !== undefined && !body.includes(part)) return false;
  if (json !== undefined && !includes(parseIfJson(body.toString()), json)) return false;
  return includes(messageView(message, { encoding: 'auto' }), shown);
}

/** An object may have more fields than are wanted, at any depth. Anything else must be equal. */
function includes(actual: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) {
    return (
      Array.isArray(actual) && actual.length === wanted.length && wanted.every((item, at) => includes(actual[at], item))
    );
  }
  if (!isObject(wanted)) return actual === wanted;
  return isObject(actual) && Object.entries(wanted).every(([name, value]) => includes(actual[name], value));
}
