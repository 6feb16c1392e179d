// What a request's path names. One that is missing is a 404.
import { DEFAULT_EXCHANGE_ALIAS } from '../../auth/access.ts';
import type { User } from '../../auth/user.ts';
import type { Queue } from '../../core/queue/queue.ts';
import type { Exchange } from '../../core/vhost/exchange.ts';
import type { Call } from '../call.ts';
import { found } from '../errors.ts';

export function exchangeName(call: Call, param = 'exchange'): string {
  return call.param(param) === DEFAULT_EXCHANGE_ALIAS ? '' : call.param(param);
}

export function exchangeOf(call: Call, reason?: string): Exchange {
  return found(call.vhost().exchanges.get(exchangeName(call)), reason);
}

export function queueOf(call: Call, reason?: string): Queue {
  return found(call.vhost().queues.get(call.param('queue')), reason);
}

export function userOf(call: Call): User {
  return found(call.broker.users.find(call.param('user')));
}
