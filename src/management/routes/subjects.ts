// Looks up what a request's path names. Something that is missing gives 404.

import { DEFAULT_EXCHANGE_ALIAS } from '../../auth/access.ts';
import type { User } from '../../auth/user.ts';
import type { Queue } from '../../core/queue/queue.ts';
import { readableQueue } from '../../core/toolbox/rights.ts';
import type { Exchange } from '../../core/vhost/exchange.ts';
import type { ApiRequest } from '../api-request.ts';
import { found } from '../errors.ts';

export function exchangeName(request: ApiRequest, param = 'exchange'): string {
  return request.param(param) === DEFAULT_EXCHANGE_ALIAS ? '' : request.param(param);
}

export function exchangeOf(request: ApiRequest, reason?: string): Exchange {
  return found(request.vhost().exchanges.get(exchangeName(request)), reason);
}

export function queueOf(request: ApiRequest, reason?: string): Queue {
  return found(request.vhost().queues.get(request.param('queue')), reason);
}

/** Throws unless the user could get from the queue now. */
export function checkMayRead(request: ApiRequest, { name }: Queue): void {
  const access = request.access();
  readableQueue(request.vhost(), name, access);
}

export function userOf(request: ApiRequest): User {
  return found(request.broker.users.find(request.param('user')));
}
