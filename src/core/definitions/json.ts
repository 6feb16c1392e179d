import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser';
import * as v from 'valibot';
import { parseExactJson } from '../../message/exact-json.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { linesOf } from '../../runtime/text-file.ts';
import { isObject } from './shapes.ts';

/** Errors give the place and never the text there, which may be a password. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new InvalidInput(`not JSON: ${faultIn(text)}`);
  }
}

/** An integer that a number would round becomes a bigint. */
export function parseJsonExactly(text: string): unknown {
  try {
    return parseExactJson(text);
  } catch {
    // This throws for a fault in the syntax, and names its place.
    parseJson(text);
    throw new InvalidInput('nested too deeply');
  }
}

/** Only the sections with arguments are parsed exactly. The others are stored as JSON, which has no bigints. */
export function parseDefinitions(text: string): unknown {
  const json = parseJson(text);
  if (!isObject(json)) return json;
  const { queues, exchanges, bindings } = parseJsonExactly(text) as typeof json;
  return { ...json, queues, exchanges, bindings };
}

function faultIn(text: string): string {
  if (text.trim() === '') return 'it is empty';
  const errors: ParseError[] = [];
  try {
    parse(text, errors, { disallowComments: true });
  } catch {
    // The text is nested too deeply to search further, so the fault found so far is reported.
  }
  const [first] = errors;
  if (!first) return 'it cannot be parsed';
  const lines = linesOf(text.slice(0, first.offset));
  const words = printParseErrorCode(first.error).replace(/\B[A-Z]/g, ' $&');
  return `${words.toLowerCase()} at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
}

/** Returns the value in its checked form. An error names the place, as in `users[2].tags`. */
export function checked<Schema extends v.GenericSchema>(schema: Schema, value: unknown): v.InferOutput<Schema> {
  const message = ({ expected, input }: v.BaseIssue<unknown>): string =>
    input === undefined ? 'is missing' : `must be ${expected?.replace(/^\((.*)\)$/, '$1').replaceAll(' | ', ' or ')}`;
  const result = v.safeParse(schema, value, { abortEarly: true, message });
  if (result.success) return result.output;
  const [{ path = [], message: fault }] = result.issues;
  const place = path.map(({ key }) => (typeof key === 'number' ? `[${key}]` : `.${key}`)).join('');
  throw new InvalidInput(`${place.replace(/^\./, '') || 'the document'} ${fault}`);
}
