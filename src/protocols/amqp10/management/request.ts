import type { Requester } from '../../../core/session/adapter.ts';
import { tableOfPairs, unquoted } from '../../../message/amqp10/convert.ts';
import { textOf, type Value } from '../../../message/amqp10/value.ts';
import { EMPTY_TABLE, type FieldTable } from '../../../message/field.ts';
import { fitsShortString, MAX_SHORTSTR_BYTES } from '../../../message/text.ts';
import type { LinkHost } from '../link.ts';

export interface Request {
  readonly host: LinkHost;
  readonly method: string;
  /** A path, and perhaps a query. */
  readonly target: string;
  readonly body: Value;
  readonly onStoring: Requester['onStoring'];
  respond(status: number, body?: Value): void;
}

/** A refusal that is answered with a status, and leaves the links attached. */
export class StatusError extends Error {
  constructor(
    readonly status: number,
    explanation: string,
  ) {
    super(explanation);
  }
}

export function requesterOf<Result>({ host, onStoring }: Request, reply: (result: Result) => void): Requester<Result> {
  return { isWaiting: () => host.channel.isOpen, reply, onStoring };
}

export function checkedName(name: string): string {
  if (!fitsShortString(name)) throw new StatusError(400, `a name or key may have ${MAX_SHORTSTR_BYTES} bytes`);
  if (!/[\r\n]/.test(name)) return name;
  throw new StatusError(400, `Bad name '${name}': line feed and carriage return characters not allowed`);
}

export function decodedSegment(segment: string): string {
  const text = unquoted(segment);
  if (text === undefined) throw new StatusError(400, `'${segment}' is not percent-encoded`);
  return text;
}

type Shape = Record<string, boolean | string | FieldTable | undefined>;

/** Reads a request's map. Each field must be of the type of its default, or text if that is undefined. */
export function bodyOf<Given extends Shape>({ body }: Request, what: string, defaults: Given): Given {
  if (body?.type !== 'map') throw new StatusError(400, 'the body must be a map');
  const given: Shape = { ...defaults };
  for (const [key, value] of body.value) {
    const name = textOf(key) ?? '';
    const read = Object.hasOwn(defaults, name) ? valueLike(defaults[name], value) : undefined;
    if (read === undefined) throw new StatusError(400, `bad ${what} '${name}'`);
    given[name] = read;
  }
  return given as Given;
}

function valueLike(model: Shape[string], value: Value): Shape[string] {
  if (typeof model === 'boolean') return value?.type === 'boolean' ? value.value : undefined;
  if (typeof model !== 'object') return textOf(value);
  if (value === null) return EMPTY_TABLE;
  return value.type === 'map' ? tableOfPairs(value.value) : undefined;
}

export const withoutContent = (request: Request): Requester => requesterOf<void>(request, () => request.respond(204));

export function exchangeName(name: string): string {
  if (name === '') throw new StatusError(403, 'operation not permitted on the default exchange');
  return checkedName(name);
}
