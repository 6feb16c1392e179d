import * as v from 'valibot';
import { name } from '../../core/definitions/shapes.ts';
import type { ApiRequest, Route, Verb } from '../api-request.ts';
import { found } from '../errors.ts';
import { type Input, strictRoute } from './strict.ts';

type Scoped<Fields extends v.ObjectEntries> = Input<Fields> & { readonly vhost?: string | undefined };

/** A route under `/dev`, for administrators. Beside its own fields it takes `vhost`, which must exist. */
export function devRoute<Fields extends v.ObjectEntries>(
  verb: Verb,
  path: string,
  fields: Fields,
  handle: (input: Scoped<Fields>, request: ApiRequest) => unknown,
): Route {
  return strictRoute(
    [verb, `/dev/${path}`, 'administrator'],
    { ...fields, vhost: v.optional(name) },
    (request, given) => {
      const input = given as Scoped<Fields>;
      if (input.vhost !== undefined)
        found(request.broker.vhosts.find(input.vhost), `there is no vhost '${input.vhost}'`);
      return handle(input, request);
    },
  );
}
