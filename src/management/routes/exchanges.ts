import * as v from 'valibot';
import { Undecided } from '../../auth/undecided.ts';
import { optionalTable, shortText, table } from '../../core/definitions/shapes.ts';
import { tableFromTypedJson } from '../../core/toolbox/typed-json.ts';
import { submissionOf } from '../../message/admission.ts';
import { BrokerError } from '../../message/errors.ts';
import { tableFromJson } from '../../message/json-values.ts';
import { ReplyCode } from '../../protocols/amqp091/codec/generated/protocol.ts';
import { Nacked } from '../../protocols/shared/client-errors.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { badRequest, unavailable } from '../errors.ts';
import { listing } from '../listing.ts';
import { propertiesFromJson } from '../views/messages.ts';
import { exchangeView } from '../views/topology.ts';
import { flag, routingKey } from './fields.ts';
import { publishCheckRoute } from './publish-check.ts';
import { exchangeName, exchangeOf } from './subjects.ts';

const declaration = v.object({
  type: v.nullish(shortText, 'direct'),
  durable: flag,
  auto_delete: flag,
  internal: flag,
  arguments: optionalTable,
});

const publication = v.object({
  routing_key: routingKey,
  properties: table,
  typed_headers: v.optional(table),
  payload: v.string(),
  payload_encoding: v.picklist(['string', 'base64']),
});

function list(request: ApiRequest): Promise<object> {
  const rows = request.vhosts().flatMap((vhost) =>
    [...vhost.exchanges.values()].map((exchange) => {
      return { name: exchange.name, vhost: vhost.name, view: () => exchangeView(request.context, vhost, exchange) };
    }),
  );
  return listing(request, rows);
}

const one = (request: ApiRequest): object => exchangeView(request.context, request.vhost(), exchangeOf(request));

async function declare(request: ApiRequest): Promise<Response> {
  const exchange = exchangeName(request);
  const before = request.vhost().exchanges.has(exchange);
  const { type, durable, internal, auto_delete: autoDelete, arguments: given } = request.exactBody(declaration);
  const definition = { name: exchange, type, durable, autoDelete, internal, arguments: tableFromJson(given) };
  await request.declare((declaring, requester) => declaring.declareExchange(definition, requester));
  return request.stored(before);
}

async function remove(request: ApiRequest): Promise<void> {
  const [{ name }, ifUnused] = [exchangeOf(request), request.query('if-unused') === 'true'];
  await request.declare((declaring, requester) => declaring.deleteExchange(name, ifUnused, requester));
}

async function publish(request: ApiRequest): Promise<object> {
  const exchange = exchangeOf(request, 'exchange_not_found').name;
  const { routing_key: key, payload, payload_encoding: encoding, ...message } = request.exactBody(publication);
  if (encoding === 'base64' && !/^[\w+/\s-]*=*\s*$/.test(payload)) throw badRequest('payload is not Base64');
  const body = Buffer.from(payload, encoding === 'base64' ? 'base64' : 'utf8');
  const properties = propertiesFromJson(message.properties);
  if (message.typed_headers) {
    if (properties.headers) throw badRequest('give either properties.headers or typed_headers');
    properties.headers = tableFromTypedJson(message.typed_headers, 'typed_headers');
  }
  const cause = request.broker.checkPublishing();
  if (cause) throw unavailable(`Publishers are blocked: ${cause}`);
  return request.inSession((client) =>
    client.publish(submissionOf(exchange, key, properties, body)).catch((error) => {
      if (error instanceof Undecided) throw error;
      if (error instanceof Nacked) throw badRequest(error.message);
      // RabbitMQ's API answers 400 to whatever would close the channel, and quotes the AMQP error.
      throw error instanceof BrokerError ? badRequest(`${ReplyCode[error.kind]} ${error.message}`) : error;
    }),
  );
}

export const exchangeRoutes: Route[] = [
  ['GET', '/exchanges', 'management', list],
  ['GET', '/exchanges/:vhost', 'management', list],
  ['GET', '/exchanges/:vhost/:exchange', 'management', one],
  ['PUT', '/exchanges/:vhost/:exchange', 'management', declare],
  ['DELETE', '/exchanges/:vhost/:exchange', 'management', remove],
  ['POST', '/exchanges/:vhost/:exchange/publish', 'management', publish],
  publishCheckRoute,
];
