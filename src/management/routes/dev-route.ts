import * as v from 'valibot';
import { name } from '../../core/definitions/shapes.ts';
import { BrokerError } from '../../message/errors.ts';
import type { ApiRequest, Route, Verb } from '../api-request.ts';
import { found, notFound } from '../errors.ts';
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
    async (request, given) => {
      const input = given as Scoped<Fields>;
      try {
        if (input.vhost !== undefined)
          found(request.broker.vhosts.find(input.vhost), `there is no vhost '${input.vhost}'`);
        return await handle(input, request);
      } catch (error) {
        // For a vhost that is deleted while the call waits its turn. Elsewhere this kind of error gives 401.
        throw error instanceof BrokerError && error.kind === 'NOT_ALLOWED' ? notFound(error.detail) : error;
      }
    },
  );
}
