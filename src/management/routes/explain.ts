import * as v from 'valibot';
import { bindingJson } from '../../core/definitions/export.ts';
import { optionalTable } from '../../core/definitions/shapes.ts';
import { DELAYED_TYPE, routingTypeOf } from '../../core/exchange/exchange-types.ts';
import { explain } from '../../core/vhost/explain.ts';
import { draftMessage } from '../../message/admission.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { propertiesFromJson } from '../views/messages.ts';
import { routingKey } from './fields.ts';
import { type Input, strictRoute } from './strict.ts';
import { exchangeOf } from './subjects.ts';

const explaining = { routing_key: v.nullish(routingKey, ''), headers: optionalTable };

function explainRoute(request: ApiRequest, { routing_key, headers }: Input<typeof explaining>): object {
  const exchange = exchangeOf(request);
  const { queues, steps, misses } = explain(
    request.vhost(),
    exchange,
    draftMessage(exchange.name, routing_key, propertiesFromJson({ headers })),
  );
  return {
    queues,
    steps: steps.map(({ exchange: { name, definition, alternate }, outcome, bindings }) => {
      return {
        exchange: name,
        type: definition.type,
        ...(definition.type === DELAYED_TYPE && { delayed_type: routingTypeOf(definition) }),
        outcome,
        ...(outcome === 'alternate' && { alternate }),
        bindings: bindings.map(bindingJson),
      };
    }),
    misses: misses.map(({ binding, why }) => ({ ...bindingJson(binding), why })),
  };
}

export const explainRoutes: Route[] = [
  strictRoute(['POST', '/exchanges/:vhost/:exchange/explain', 'management'], explaining, explainRoute),
];
