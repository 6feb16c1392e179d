// Says what would become of a message if this user published it now. Nothing is published.

import * as v from 'valibot';
import { Access } from '../../auth/access.ts';
import { overflowOf, publishRefusalOf } from '../../core/consequences/publish.ts';
import { optionalTable } from '../../core/definitions/shapes.ts';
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
  const draft = draftMessage(exchange.name, key, propertiesFromJson({ headers }));
  const { queues, steps } = explain(vhost, exchange, draft);
  const reached = queues.flatMap((name) => vhost.queues.get(name) ?? []);
  return {
    refusal: publishRefusalOf(request.broker, vhost, new Access(request.user, vhost.name), draft, bytes),
    delayed: steps.some(({ outcome }) => outcome === 'delayed'),
    queues: reached.map((queue) => ({ name: queue.name, overflow: overflowOf(queue, draft, bytes) })),
  };
}

export const publishCheckRoute = strictRoute(
  ['POST', '/exchanges/:vhost/:exchange/check-publish', 'management'],
  fields,
  check,
);
