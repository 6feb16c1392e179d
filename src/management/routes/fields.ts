// What several routes read from a request's body or query.
import * as v from 'valibot';
import { integer } from '../../core/definitions/shapes.ts';
import { textFromJson } from '../../message/json-values.ts';
import { fitsShortString, MAX_SHORTSTR_BYTES } from '../../message/text.ts';
import type { ApiRequest } from '../api-request.ts';

/** A boolean. Command-line tools send it as text. */
export const flag = v.pipe(
  v.nullish(v.union([v.boolean(), v.picklist(['true', 'false'])], 'must be true or false'), false),
  v.transform((value) => String(value) === 'true'),
);

/** A whole number. Forms send it as text. */
export const count = v.pipe(
  v.union([v.number(), v.pipe(v.string(), v.digits(), v.toNumber())]),
  integer,
  v.minValue(0),
);

export const upTo = (max: number) => v.pipe(count, v.maxValue(max, `must be at most ${max}`));

/** Also accepts the Base64 form in which a key that is not UTF-8 is shown. */
export const routingKey = v.pipe(
  v.string(),
  v.transform(textFromJson),
  v.check(fitsShortString, `must have at most ${MAX_SHORTSTR_BYTES} bytes`),
);

const limitBody = v.object({ value: integer });

/** Returns the limits, with the one that the path names set or removed. */
export function withLimit(request: ApiRequest, before: object): object {
  const others = Object.entries(before).filter(([name]) => name !== request.param('limit'));
  const set = request.hono.req.method === 'PUT' ? [[request.param('limit'), request.body(limitBody).value]] : [];
  return Object.fromEntries([...others, ...set]);
}
