import * as v from 'valibot';
import { optionalTable } from '../../core/definitions/shapes.ts';
import type { Queue } from '../../core/queue/queue.ts';
import { subscriptionsOf } from '../../core/session/subscription.ts';
import { tableFromJson } from '../../message/json-values.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { listing } from '../listing.ts';
import type { Survey } from '../queue-heads.ts';
import { consumerView } from '../views/clients.ts';
import { holderRows } from '../views/holders.ts';
import { queueView } from '../views/topology.ts';
import { flag } from './fields.ts';
import { getMessages } from './get.ts';
import { queueOf } from './subjects.ts';

const declaration = v.object({ durable: flag, auto_delete: flag, arguments: optionalTable });

/** Reads the heads that are only on disk. The user's rights may change meanwhile. */
async function surveyOf(request: ApiRequest, queues: Queue[]): Promise<Survey> {
  const columns = `${request.query('columns') || 'head_message_timestamp'},${request.query('sort')}`;
  const survey = await request.context.heads.survey(/oldest_ready|head_message/.test(columns) ? queues : []);
  request.authorize();
  return survey;
}

async function list(request: ApiRequest): Promise<object> {
  const survey = await surveyOf(
    request,
    request.vhosts().flatMap((vhost) => [...vhost.queues.values()]),
  );
  const rows = request.vhosts().flatMap((vhost) =>
    [...vhost.queues.values()].map((queue) => {
      return { name: queue.name, vhost: vhost.name, view: () => queueView(request.context, vhost, queue, survey) };
    }),
  );
  return listing(request, rows);
}

async function one(request: ApiRequest): Promise<object> {
  const survey = await surveyOf(request, [queueOf(request)]);
  const queue = queueOf(request);
  const consumers = subscriptionsOf(queue).map((consumer) => consumerView(request.context, consumer));
  const view = queueView(request.context, request.vhost(), queue, survey);
  // Lists leave these null fields out, as RabbitMQ's do, because rabbitmqadmin cannot print a null.
  return {
    ...view,
    policy: view.policy ?? null,
    operator_policy: view.operator_policy ?? null,
    single_active_consumer_tag: view.single_active_consumer_tag ?? null,
    ...(queue.type.hasExclusiveConsumers && { exclusive_consumer_tag: view.exclusive_consumer_tag ?? null }),
    ...(queue.type.name === 'classic' && { head_message_timestamp: view.head_message_timestamp ?? null }),
    consumer_details: consumers,
  };
}

function holders(request: ApiRequest): Promise<object> {
  const queue = queueOf(request);
  return listing(request, queue.unacked.count > 0 ? holderRows(request.broker.clients.sessions, queue) : []);
}

async function declare(request: ApiRequest): Promise<Response> {
  const queue = request.param('queue');
  const before = request.vhost().queues.has(queue);
  const { durable, auto_delete: autoDelete, arguments: given } = request.exactBody(declaration);
  const definition = { name: queue, durable, exclusive: false, autoDelete, arguments: tableFromJson(given) };
  await request.declare((declaring, requester) => declaring.declareQueue(definition, requester));
  return request.stored(before);
}

async function remove(request: ApiRequest): Promise<void> {
  const conditions = { ifUnused: request.query('if-unused') === 'true', ifEmpty: request.query('if-empty') === 'true' };
  const { name } = queueOf(request);
  await request.declare((declaring, requester) => declaring.deleteQueue(name, conditions, requester));
}

async function purge(request: ApiRequest): Promise<void> {
  const queue = queueOf(request).name;
  await request.declare((declaring, requester) => declaring.purgeQueue(queue, requester));
}

export const queueRoutes: Route[] = [
  ['GET', '/queues', 'management', list],
  ['GET', '/queues/detailed', 'management', list],
  ['GET', '/queues/:vhost', 'management', list],
  ['GET', '/queues/:vhost/:queue', 'management', one],
  ['GET', '/queues/:vhost/:queue/unacked', 'management', holders],
  ['PUT', '/queues/:vhost/:queue', 'management', declare],
  ['DELETE', '/queues/:vhost/:queue', 'management', remove],
  ['DELETE', '/queues/:vhost/:queue/contents', 'management', purge],
  ['POST', '/queues/:vhost/:queue/get', 'management', getMessages],
];
