// What several routes read from a request's body or query.
import * as v from 'valibot';
import { integer } from '../../core/definitions/shapes.ts';
import { fitsShortString, MAX_SHORTSTR_BYTES } from '../../message/text.ts';
import type { ApiRequest } from '../api-request.ts';
import { textFromJson } from '../views/messages.ts';

/** Command-line tools send these as text. */
export const flag = v.pipe(
  v.nullish(v.union([v.boolean(), v.picklist(['true', 'false'])], 'must be true or false'), false),
  v.transform((value) => String(value) === 'true'),
);

/** Forms send numbers as text. */
export const count = v.pipe(
  v.union([v.number(), v.pipe(v.string(), v.digits(), v.toNumber())]),
  integer,
  v.minValue(0),
);

/** Takes a key that is not UTF-8 in the form that a message shows it in. */
export const routingKey = v.pipe(
  v.string(),
  v.transform(textFromJson),
  v.check(fitsShortString, `must have at most ${MAX_SHORTSTR_BYTES} bytes`),
);

const limitBody = v.object({ value: integer });

/** The limits, with the one in the path set or taken out. */
export function withLimit(request: ApiRequest, before: object): object {
  const others = Object.entries(before).filter(([name]) => name !== request.param('limit'));
  const set = request.hono.req.method === 'PUT' ? [[request.param('limit'), request.body(limitBody).value]] : [];
  return Object.fromEntries([...others, ...set]);
}
