import * as v from 'valibot';
import { optionalTable, shortText, table } from '../../core/definitions/shapes.ts';
import { tableFrom } from '../../message/plain.ts';
import { Nacked } from '../../protocols/amqp091/client/client.ts';
import { Refusal } from '../../protocols/amqp091/client/link.ts';
import type { Call, Route } from '../call.ts';
import { badRequest, unavailable } from '../errors.ts';
import { listing } from '../listing.ts';
import { propertiesFromJson } from '../views/messages.ts';
import { exchangeView } from '../views/topology.ts';
import { flag, routingKey } from './fields.ts';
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
  payload: v.string(),
  payload_encoding: v.picklist(['string', 'base64']),
});

function list(call: Call): Promise<object> {
  const rows = call.vhosts().flatMap((vhost) =>
    [...vhost.exchanges.values()].map((exchange) => {
      return { name: exchange.name, vhost: vhost.name, view: () => exchangeView(call.site, vhost, exchange) };
    }),
  );
  return listing(call, rows);
}

const one = (call: Call): object => exchangeView(call.site, call.vhost(), exchangeOf(call));

async function declare(call: Call): Promise<Response> {
  const exchange = exchangeName(call);
  const before = call.vhost().exchanges.has(exchange);
  const { type, durable, internal, auto_delete: autoDelete, arguments: given } = call.exactBody(declaration);
  const fields = {
    exchange,
    type,
    passive: false,
    durable,
    autoDelete,
    internal,
    nowait: false,
    arguments: tableFrom(given),
  };
  await call.overAmqp(({ link }) => link.call({ name: 'exchange.declare', ...fields }, 'exchange.declare-ok'));
  return call.stored(before);
}

async function remove(call: Call): Promise<void> {
  const fields = { exchange: exchangeOf(call).name, ifUnused: call.query('if-unused') === 'true', nowait: false };
  await call.overAmqp(({ link }) => link.call({ name: 'exchange.delete', ...fields }, 'exchange.delete-ok'));
}

async function publish(call: Call): Promise<object> {
  const exchange = exchangeOf(call, 'exchange_not_found').name;
  const { routing_key: key, payload, payload_encoding: encoding, ...message } = call.exactBody(publication);
  if (encoding === 'base64' && !/^[\w+/\s-]*=*\s*$/.test(payload)) throw badRequest('payload is not Base64');
  const body = Buffer.from(payload, encoding === 'base64' ? 'base64' : 'utf8');
  const properties = propertiesFromJson(message.properties);
  if (call.broker.trouble) throw unavailable(`Publishers are blocked: ${call.broker.trouble}`);
  return call.overAmqp(async (client) => {
    try {
      return { routed: await client.publish({ exchange, routingKey: key, properties, body }) };
    } catch (error) {
      if (error instanceof Nacked) throw badRequest(error.message);
      throw error instanceof Refusal ? badRequest(`${error.code} ${error.replyText}`) : error;
    }
  });
}

export const exchangeRoutes: Route[] = [
  ['GET', '/exchanges', 'management', list],
  ['GET', '/exchanges/:vhost', 'management', list],
  ['GET', '/exchanges/:vhost/:exchange', 'management', one],
  ['PUT', '/exchanges/:vhost/:exchange', 'management', declare],
  ['DELETE', '/exchanges/:vhost/:exchange', 'management', remove],
  ['POST', '/exchanges/:vhost/:exchange/publish', 'management', publish],
];
