// Leveret's own routes refuse what they do not know: a misspelt `id` would otherwise replay a whole queue.
import * as v from 'valibot';
import type { Rank } from '../../auth/ranks.ts';
import { checked } from '../../core/definitions/json.ts';
import type { ApiRequest, Route, Verb } from '../api-request.ts';
import { badRequest } from '../errors.ts';

export type Input<Fields extends v.ObjectEntries> = v.InferOutput<v.ObjectSchema<Fields, undefined>>;

/** A GET takes its `fields` from the query, where `columns` is allowed too. Other verbs take them from the body. */
export function strictRoute<Fields extends v.ObjectEntries>(
  [verb, path, rank]: [Verb, string, Rank],
  fields: Fields,
  handle: (request: ApiRequest, input: Input<Fields>) => unknown,
): Route {
  const [schema, names, isGet] = [v.object(fields), Object.keys(fields), verb === 'GET'];
  const checkAndHandle = (request: ApiRequest): unknown => {
    const [query, body] = [request.hono.req.query(), request.exactJson()];
    checkNames(query, isGet ? [...names, 'columns'] : [], 'query parameter');
    checkNames(body, isGet ? [] : names, 'field');
    return handle(request, checked(schema, isGet ? query : body));
  };
  return [verb, path, rank, checkAndHandle];
}

export function checkNames(given: object, known: string[], kind: string): void {
  const unknown = Object.keys(given).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw badRequest(`unknown ${kind} '${unknown}': this route takes ${known.join(', ') || `no ${kind}s`}`);
}
