import querystring from 'node:querystring';
import { isDeepStrictEqual } from 'node:util';
import * as v from 'valibot';
import type { Kind } from '../../auth/rights.ts';
import { optionalTable, shortText } from '../../core/definitions/shapes.ts';
import { implicitBinding } from '../../core/vhost/bindings.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { tableFromJson } from '../../message/json-values.ts';
import type { BindingDefinition } from '../../storage/catalog/definitions.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { found } from '../errors.ts';
import { listing } from '../listing.ts';
import { bindingView, propertiesKeyOf } from '../views/topology.ts';
import { exchangeName } from './subjects.ts';

interface Ends {
  readonly source?: string;
  readonly destination?: { readonly kind: Kind; readonly name: string };
}

const declaration = v.object({ routing_key: v.nullish(shortText, ''), arguments: optionalTable });

/** Includes the default exchange's bindings, which exist only in lists. */
function bindingsOf(vhost: VirtualHost, { source, destination }: Ends): BindingDefinition[] {
  const from = source === undefined ? undefined : vhost.exchanges.get(source);
  const to = destination && (destination.kind === 'queue' ? vhost.queues : vhost.exchanges).get(destination.name);
  if ((source !== undefined && !from) || (destination && !to)) return [];
  const queues = destination ? (destination.kind === 'queue' ? [destination.name] : []) : [...vhost.queues.keys()];
  const implicit = (source ? [] : queues).map(implicitBinding);
  return [...implicit, ...vhost.bindings.list({ ...(from && { from }), ...(to && { to }) })];
}

const listOf = (endsOf: (request: ApiRequest) => Ends) => (request: ApiRequest) => {
  const rows = request.vhosts().flatMap((vhost) =>
    bindingsOf(vhost, endsOf(request)).map((binding) => ({
      name: binding.source,
      vhost: vhost.name,
      view: () => bindingView(vhost, binding),
    })),
  );
  return listing(request, rows);
};

function change(request: ApiRequest, verb: 'bind' | 'unbind', binding: BindingDefinition): Promise<void> {
  return request.declare((declaring, requester) => declaring[verb](binding, requester));
}

export const pathTo = (kind: Kind): string => `/bindings/:vhost/e/:exchange/${kind[0]}/:destination`;

const endsIn = (request: ApiRequest, kind: Kind): Required<Ends> => ({
  source: exchangeName(request),
  destination: { kind, name: kind === 'queue' ? request.param('destination') : exchangeName(request, 'destination') },
});

/**
 * The routing key and the hash in a `properties_key`. As on RabbitMQ, they are decoded again after the path, so a
 * client need not encode the key once more, and a path still names only one binding.
 */
const partsOf = (key: string): string[] =>
  key.split('~').map((part) => querystring.unescape(part.replaceAll('+', ' ')));

export function bindingOf(request: ApiRequest, kind: Kind): BindingDefinition {
  const wanted = partsOf(request.hono.req.param('key') ?? '');
  const bindings = bindingsOf(request.vhost(), endsIn(request, kind));
  return found(bindings.find((binding) => isDeepStrictEqual(partsOf(propertiesKeyOf(binding)), wanted)));
}

function routesTo(kind: Kind): Route[] {
  const path = pathTo(kind);
  const endsOf = (request: ApiRequest) => endsIn(request, kind);
  const bind = async (request: ApiRequest): Promise<Response> => {
    const { source, destination } = endsOf(request);
    const { routing_key: routingKey, arguments: given } = request.exactBody(declaration);
    const binding = {
      source,
      destinationKind: kind,
      destination: destination.name,
      routingKey,
      arguments: tableFromJson(given),
    };
    await change(request, 'bind', binding);
    return request.hono.body(null, 201, {
      location: [destination.name, propertiesKeyOf(binding)].map(encodeURIComponent).join('/'),
    });
  };
  return [
    ['GET', path, 'management', listOf(endsOf)],
    ['POST', path, 'management', bind],
    ['GET', `${path}/:key`, 'management', (request) => bindingView(request.vhost(), bindingOf(request, kind))],
    ['DELETE', `${path}/:key`, 'management', (request) => change(request, 'unbind', bindingOf(request, kind))],
  ];
}

const all = listOf(() => ({}));
const toQueue = listOf((request) => ({ destination: { kind: 'queue', name: request.param('queue') } }));
const toExchange = listOf((request) => ({ destination: { kind: 'exchange', name: exchangeName(request) } }));
const fromExchange = listOf((request) => ({ source: exchangeName(request) }));

export const bindingRoutes: Route[] = [
  ['GET', '/bindings', 'management', all],
  ['GET', '/bindings/:vhost', 'management', all],
  ['GET', '/queues/:vhost/:queue/bindings', 'management', toQueue],
  ['GET', '/exchanges/:vhost/:exchange/bindings/source', 'management', fromExchange],
  ['GET', '/exchanges/:vhost/:exchange/bindings/destination', 'management', toExchange],
  ...routesTo('queue'),
  ...routesTo('exchange'),
];
