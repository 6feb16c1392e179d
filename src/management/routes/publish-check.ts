// Says what would become of a message if this user published it now. Nothing is published.
import * as v from 'valibot';
import { Access } from '../../auth/access.ts';
import { optionalTable } from '../../core/definitions/shapes.ts';
import { exceeds } from '../../core/queue/length-limit.ts';
import type { Queue } from '../../core/queue/queue.ts';
import { WorkQueue } from '../../core/queue/work-queue.ts';
import type { Exchange } from '../../core/vhost/exchange.ts';
import { explain } from '../../core/vhost/explain.ts';
import { draftMessage } from '../../message/admission.ts';
import type { ApiRequest } from '../api-request.ts';
import { propertiesFromJson } from '../views/messages.ts';
import { count, routingKey } from './fields.ts';
import { type Input, strictRoute } from './strict.ts';
import { exchangeOf } from './subjects.ts';

const fields = {
  routing_key: v.nullish(routingKey, ''),
  headers: optionalTable,
  payload_bytes: v.optional(count, 0),
};

function check(request: ApiRequest, { routing_key: key, headers, payload_bytes: bytes }: Input<typeof fields>): object {
  request.answersBeforeStoring = true;
  const [vhost, exchange] = [request.vhost(), exchangeOf(request)];
  const { queues, steps } = explain(vhost, exchange, draftMessage(exchange.name, key, propertiesFromJson({ headers })));
  const reached = queues.flatMap((name) => vhost.queues.get(name) ?? []);
  return {
    refusal: refusalOf(request, exchange, key, bytes),
    delayed: steps.some(({ outcome }) => outcome === 'delayed'),
    queues: reached.map((queue) => ({ name: queue.name, overflow: overflowOf(queue, bytes) })),
  };
}

/** This asks `allows` and not `check`, which would count as a refused attempt. */
function refusalOf(request: ApiRequest, { name, definition }: Exchange, key: string, bytes: number): string | null {
  const { broker, user } = request;
  const access = new Access(user, request.vhost().name);
  if (!user.mayEnter(access.vhost) || !access.allows('write', 'exchange', name)) return 'permission';
  if (definition.internal) return 'internal';
  if (definition.type === 'topic' && !access.allowsTopic('write', name, key)) return 'topic_permission';
  if (bytes > broker.settings.maxBodyBytes) return 'too_large';
  return broker.checkPublishing() ? 'alarm' : null;
}

function overflowOf(queue: Queue, bodyBytes: number): 'refuses' | 'drops_head' | null {
  if (!(queue instanceof WorkQueue)) return null;
  const { refuseAbove, dropHeadAbove } = queue.settings;
  const { readyCount, readyBytes, deadLetters } = queue;
  const after = { count: readyCount + 1, bytes: readyBytes + bodyBytes };
  // A quorum queue refuses only once it is over its limit, and counts its waiting dead letters.
  const held = { count: readyCount + deadLetters.count, bytes: readyBytes + deadLetters.bytes };
  if (refuseAbove && exceeds(queue.type.name === 'quorum' ? held : after, refuseAbove)) return 'refuses';
  return dropHeadAbove && exceeds(after, dropHeadAbove) ? 'drops_head' : null;
}

export const publishCheckRoute = strictRoute(
  ['POST', '/exchanges/:vhost/:exchange/check-publish', 'management'],
  fields,
  check,
);
