import * as v from 'valibot';
import { optionalTable } from '../../core/definitions/shapes.ts';
import { subscriptionsOf } from '../../core/session/subscription.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import { tableFrom } from '../../message/plain.ts';
import { nextTurn } from '../../runtime/real-time.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { badRequest } from '../errors.ts';
import { listing } from '../listing.ts';
import { ReadAccess } from '../read-access.ts';
import { consumerView } from '../views/clients.ts';
import { messageView } from '../views/messages.ts';
import { queueView } from '../views/topology.ts';
import { count, flag } from './fields.ts';
import { queueOf } from './subjects.ts';

const GETS_PER_TURN = 256;
/** The most that one get returns, however many messages it asks for. */
const MAX_GOT = { messages: 50_000, bytes: 64 * 1024 * 1024 };

const VERDICTS = {
  ack_requeue_true: 'requeue',
  reject_requeue_true: 'requeue',
  ack_requeue_false: 'ack',
  reject_requeue_false: 'reject',
} as const;

const declaration = v.object({ durable: flag, auto_delete: flag, arguments: optionalTable });
const getting = v.object({
  count,
  ackmode: v.picklist(Object.keys(VERDICTS) as (keyof typeof VERDICTS)[]),
  encoding: v.picklist(['auto', 'base64']),
  truncate: v.nullish(count),
});

function list(request: ApiRequest): Promise<object> {
  const rows = request.vhosts().flatMap((vhost) =>
    [...vhost.queues.values()].map((queue) => {
      return { name: queue.name, vhost: vhost.name, view: () => queueView(request.context, vhost, queue) };
    }),
  );
  return listing(request, rows);
}

function one(request: ApiRequest): object {
  const queue = queueOf(request);
  const consumers = subscriptionsOf(queue).map((consumer) => consumerView(request.context, consumer));
  const view = queueView(request.context, request.vhost(), queue);
  // Lists leave these null fields out, as RabbitMQ's do, because rabbitmqadmin cannot print a null.
  const unset = { policy: null, operator_policy: null, single_active_consumer_tag: null };
  const unsetIfClassic = queue.type.hasExclusiveConsumers && { exclusive_consumer_tag: null };
  return { ...unset, ...unsetIfClassic, ...view, consumer_details: consumers };
}

async function declare(request: ApiRequest): Promise<Response> {
  const queue = request.param('queue');
  const before = request.vhost().queues.has(queue);
  const { durable, auto_delete: autoDelete, arguments: given } = request.exactBody(declaration);
  const definition = { name: queue, durable, exclusive: false, autoDelete, arguments: tableFrom(given) };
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

/** The messages stay unacknowledged until the whole answer is ready, so any failure before that puts them all back. */
function get(request: ApiRequest): Promise<Response> {
  const queue = queueOf(request, 'queue_not_found');
  const options = request.body(getting);
  const wanted = Math.min(options.count, MAX_GOT.messages);
  return request.inSession(async (client) => {
    const views: Buffer[] = [];
    for (let bytes = 0; views.length < wanted && bytes < MAX_GOT.bytes; ) {
      const got = await client.get(queue.name, false);
      if (!got) break;
      const { message, redelivered, messageCount } = got;
      const view = {
        redelivered,
        message_count: messageCount,
        ...messageView(message, options),
      };
      views.push(Buffer.from((views.length > 0 ? ',' : '') + exactJsonOf(view)));
      bytes += message.bytes.length;
      if (views.length % GETS_PER_TURN === 0) await nextTurn();
    }
    const response = request.jsonResponse(Buffer.concat([Buffer.from('['), ...views, Buffer.from(']')]));
    new ReadAccess(request).checkQueue(queue);
    if (!request.hono.env.incoming.socket.writable) throw badRequest('the client left before its answer');
    client.settle(0, true, VERDICTS[options.ackmode]);
    request.carriesMessages = true;
    return response;
  });
}

export const queueRoutes: Route[] = [
  ['GET', '/queues', 'management', list],
  ['GET', '/queues/detailed', 'management', list],
  ['GET', '/queues/:vhost', 'management', list],
  ['GET', '/queues/:vhost/:queue', 'management', one],
  ['PUT', '/queues/:vhost/:queue', 'management', declare],
  ['DELETE', '/queues/:vhost/:queue', 'management', remove],
  ['DELETE', '/queues/:vhost/:queue/contents', 'management', purge],
  ['POST', '/queues/:vhost/:queue/get', 'management', get],
];
