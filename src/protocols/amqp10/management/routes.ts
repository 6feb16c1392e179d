import { subjectOf } from '../../../auth/rights.ts';
import { Undecided } from '../../../auth/undecided.ts';
import { checkExchangeType } from '../../../core/exchange/exchange-types.ts';
import type { Pending } from '../../../core/queue/delivery-loop.ts';
import type { Queue } from '../../../core/queue/queue.ts';
import { isReserved } from '../../../core/vhost/names.ts';
import { mapOfTable } from '../../../message/amqp10/convert.ts';
import { arrayOf } from '../../../message/amqp10/encoder.ts';
import { amqp, mapOf, type Value } from '../../../message/amqp10/value.ts';
import { BrokerError, type ErrorKind } from '../../../message/errors.ts';
import { EMPTY_TABLE, field } from '../../../message/field.ts';
import type { QueueDefinition } from '../../../storage/catalog/definitions.ts';
import { AmqpError, connectionError } from '../errors.ts';
import { bind, listBindings, unbind } from './bindings.ts';
import {
  bodyOf,
  checkedName,
  decodedSegment,
  exchangeName,
  type Request,
  requesterOf,
  StatusError,
  withoutContent,
} from './request.ts';

interface Route {
  /** The method and the target. Its group is given to `serve`. */
  readonly pattern: RegExp;
  serve(request: Request, part: string): Pending;
  /** The statuses of the refusals that do not get 400. */
  readonly statuses?: Partial<Record<ErrorKind, number>>;
}

const CONFLICT = { PRECONDITION_FAILED: 409 };

const ROUTES: readonly Route[] = [
  { pattern: /^GET \/queues\/([^/?]*)$/, serve: getQueue },
  { pattern: /^PUT \/queues\/([^/?]*)$/, serve: declareQueue, statuses: CONFLICT },
  { pattern: /^DELETE \/queues\/([^/?]*)$/, serve: deleteQueue },
  { pattern: /^DELETE \/queues\/([^/?]*)\/messages$/, serve: purgeQueue, statuses: { NOT_FOUND: 404 } },
  { pattern: /^PUT \/exchanges\/([^/?]*)$/, serve: declareExchange, statuses: CONFLICT },
  { pattern: /^DELETE \/exchanges\/([^/?]*)$/, serve: deleteExchange },
  { pattern: /^POST \/bindings$/, serve: bind },
  { pattern: /^GET \/bindings\?(.*)$/, serve: listBindings },
  { pattern: /^DELETE \/bindings\/([^/?]*)$/, serve: unbind },
  { pattern: /^PUT \/auth\/tokens$/, serve: updateToken },
];

/** Answers a request, now or once its change is stored. A missing permission is thrown, and ends the session. */
export function serve(request: Request): Pending {
  const line = `${request.method} ${request.target}`;
  const route = ROUTES.find(({ pattern }) => pattern.test(line));
  const refuse = (thrown: unknown): undefined => {
    const isRefusal = thrown instanceof BrokerError && !(thrown instanceof Undecided || thrown instanceof AmqpError);
    if (thrown instanceof StatusError) request.respond(thrown.status, amqp.string(thrown.message));
    else if (!isRefusal || thrown.kind === 'ACCESS_REFUSED') throw thrown;
    else request.respond(route?.statuses?.[thrown.kind] ?? 400, amqp.string(thrown.detail));
  };
  try {
    if (!route) throw new StatusError(404, `there is no operation ${line}`);
    return route.serve(request, route.pattern.exec(line)?.[1] ?? '')?.catch(refuse);
  } catch (thrown) {
    return refuse(thrown);
  }
}

function getQueue(request: Request, segment: string): Pending {
  const { vhost, declaring } = request.host.session;
  const name = decodedSegment(segment);
  const queue = vhost.queues.get(name);
  if (vhost.replies.isLive(name)) return void request.respond(200, describeReplyAddress(request, name));
  if (!queue) throw new StatusError(404, `${subjectOf('queue', name, vhost.name)} not found`);
  declaring.checkMayLookUp('queue', name);
  return queue.whenUpToDate(() => void request.respond(200, describe(request, queue)));
}

function declareQueue(request: Request, segment: string): Pending {
  const { vhost, declaring } = request.host.session;
  const defaults = { durable: true, exclusive: false, auto_delete: false, arguments: EMPTY_TABLE };
  const { auto_delete: autoDelete, ...given } = bodyOf(request, 'queue property', defaults);
  const name = checkedName(decodedSegment(segment));
  if (name === '') throw new StatusError(400, 'declare queue with empty name not allowed');
  checkNotReserved(request, 'queue', name);
  const status = vhost.queues.has(name) ? 200 : 201;
  let queue: Queue;
  const requester = requesterOf(request, () => request.respond(status, describe(request, queue)));
  try {
    return declaring.declareQueue({ ...given, name, autoDelete }, requester, () => {
      queue = vhost.anyQueue(name);
    });
  } catch (thrown) {
    const isAtLimit = thrown instanceof BrokerError && /queue limit/.test(thrown.detail) && status === 201;
    throw isAtLimit ? new StatusError(403, thrown.detail) : thrown;
  }
}

function deleteQueue(request: Request, segment: string): Pending {
  const name = checkedName(decodedSegment(segment));
  return request.host.session.declaring.deleteQueue(name, { ifUnused: false, ifEmpty: false }, counting(request));
}

function purgeQueue(request: Request, segment: string): Pending {
  const { session } = request.host;
  const queue = session.vhost.queueForReading(decodedSegment(segment), session);
  if (queue.type.name === 'stream') throw new StatusError(400, `purge not supported by ${queue.subject}`);
  return session.declaring.purgeQueue(queue.name, counting(request));
}

function declareExchange(request: Request, segment: string): Pending {
  const { vhost, declaring } = request.host.session;
  const defaults = { type: 'direct', durable: true, auto_delete: false, internal: false, arguments: EMPTY_TABLE };
  const { auto_delete: autoDelete, ...given } = bodyOf(request, 'exchange property', defaults);
  const definition = { ...given, autoDelete, name: exchangeName(decodedSegment(segment)) };
  try {
    checkExchangeType(definition, vhost.version);
  } catch (thrown) {
    throw thrown instanceof BrokerError ? new StatusError(400, thrown.detail) : thrown;
  }
  if (!vhost.exchanges.has(definition.name)) checkNotReserved(request, 'exchange', definition.name);
  return declaring.declareExchange(definition, withoutContent(request));
}

function deleteExchange(request: Request, segment: string): Pending {
  const name = exchangeName(decodedSegment(segment));
  checkNotReserved(request, 'exchange', name);
  return request.host.session.declaring.deleteExchange(name, false, withoutContent(request));
}

function updateToken(request: Request): Pending {
  const { body, host } = request;
  const { secret } = host.session;
  if (body?.type !== 'binary') throw new StatusError(400, 'the token must be binary');
  if (!secret) return void request.respond(204);
  return secret
    .update(body.value.toString(), () => request.respond(204))
    .catch(() => host.connection.fail(connectionError('unauthorized-access', 'credential update failed')));
}

function checkNotReserved({ host }: Request, kind: 'queue' | 'exchange', name: string): void {
  if (!isReserved(name)) return;
  throw new StatusError(403, `${subjectOf(kind, name, host.session.vhost.name)} starts with reserved prefix 'amq.'`);
}

const counting = (request: Request) =>
  requesterOf(request, (count: number) => request.respond(200, mapOf('string', { message_count: amqp.ulong(count) })));

function describe(request: Request, { definition, type, readyCount, reportedConsumerCount }: Queue): Value {
  const given = new Map(definition.arguments).set('x-queue-type', field.string(type.name));
  return descriptionOf(request, { ...definition, arguments: given }, type.name, readyCount, reportedConsumerCount);
}

function describeReplyAddress(request: Request, name: string): Value {
  const definition = { name, durable: false, exclusive: false, autoDelete: true, arguments: EMPTY_TABLE };
  return descriptionOf(request, definition, 'rabbit_volatile_queue', 0, 1);
}

function descriptionOf(
  { host }: Request,
  queue: QueueDefinition,
  type: string,
  messages: number,
  consumers: number,
): Value {
  const node = amqp.string(host.session.limits.nodeName);
  return mapOf('string', {
    leader: node,
    message_count: amqp.ulong(messages),
    consumer_count: amqp.uint(consumers),
    name: amqp.string(queue.name),
    vhost: amqp.string(host.session.vhost.name),
    durable: amqp.boolean(queue.durable),
    auto_delete: amqp.boolean(queue.autoDelete),
    exclusive: amqp.boolean(queue.exclusive),
    type: amqp.string(type),
    arguments: mapOfTable('string', queue.arguments),
    replicas: arrayOf('string', [node]),
  });
}
