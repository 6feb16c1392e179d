import * as v from 'valibot';
import { optionalTable } from '../../core/definitions/shapes.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import { tableFrom } from '../../message/plain.ts';
import type { Call, Route } from '../call.ts';
import { badRequest } from '../errors.ts';
import { listing } from '../listing.ts';
import { ReadAccess } from '../read-access.ts';
import { consumerView } from '../views/clients.ts';
import { messageView } from '../views/messages.ts';
import { queueView, subscriptionsOf } from '../views/topology.ts';
import { count, flag } from './fields.ts';
import { queueOf } from './subjects.ts';

/** One request gets no more, however many it asks for. */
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

function list(call: Call): Promise<object> {
  const rows = call.vhosts().flatMap((vhost) =>
    [...vhost.queues.values()].map((queue) => {
      return { name: queue.name, vhost: vhost.name, view: () => queueView(call.site, vhost, queue) };
    }),
  );
  return listing(call, rows);
}

function one(call: Call): object {
  const queue = queueOf(call);
  const consumers = subscriptionsOf(queue).map((consumer) => consumerView(call.site, consumer));
  const view = queueView(call.site, call.vhost(), queue);
  // Lists leave these out, as RabbitMQ's do: rabbitmqadmin cannot print a null.
  const unset = { policy: null, operator_policy: null, single_active_consumer_tag: null };
  const unsetIfClassic = queue.type.hasExclusiveConsumers && { exclusive_consumer_tag: null };
  return { ...unset, ...unsetIfClassic, ...view, consumer_details: consumers };
}

async function declare(call: Call): Promise<Response> {
  const queue = call.param('queue');
  const before = call.vhost().queues.has(queue);
  const { durable, auto_delete: autoDelete, arguments: given } = call.exactBody(declaration);
  const fields = {
    queue,
    passive: false,
    durable,
    exclusive: false,
    autoDelete,
    nowait: false,
    arguments: tableFrom(given),
  };
  await call.overAmqp(({ link }) => link.call({ name: 'queue.declare', ...fields }, 'queue.declare-ok'));
  return call.stored(before);
}

async function remove(call: Call): Promise<void> {
  const conditions = { ifUnused: call.query('if-unused') === 'true', ifEmpty: call.query('if-empty') === 'true' };
  const fields = { queue: queueOf(call).name, ...conditions, nowait: false };
  await call.overAmqp(({ link }) => link.call({ name: 'queue.delete', ...fields }, 'queue.delete-ok'));
}

async function purge(call: Call): Promise<void> {
  const queue = queueOf(call).name;
  await call.overAmqp(({ link }) => link.call({ name: 'queue.purge', queue, nowait: false }, 'queue.purge-ok'));
}

/** The messages stay unacknowledged until the whole answer is ready, so any failure before that puts them all back. */
function get(call: Call): Promise<Response> {
  const queue = queueOf(call, 'queue_not_found');
  const options = call.body(getting);
  const wanted = Math.min(options.count, MAX_GOT.messages);
  return call.overAmqp(async (client) => {
    const views: Buffer[] = [];
    for (let bytes = 0; views.length < wanted && bytes < MAX_GOT.bytes; ) {
      const message = await client.get(queue.name, false);
      if (!message) break;
      const view = {
        redelivered: message.redelivered,
        message_count: message.messageCount,
        ...messageView(message, options),
      };
      views.push(Buffer.from((views.length > 0 ? ',' : '') + exactJsonOf(view)));
      bytes += message.bytes.length;
    }
    const response = call.jsonResponse(Buffer.concat([Buffer.from('['), ...views, Buffer.from(']')]));
    new ReadAccess(call).checkQueue(queue);
    if (!call.context.env.incoming.socket.writable) throw badRequest('the client left before its answer');
    client.settle(0, VERDICTS[options.ackmode], true);
    call.carriesMessages = true;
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
