// Where a replay sends a dead letter.
import { type DeathRecord, deathsIn } from '../../message/deaths.ts';
import type { FieldTable } from '../../message/field.ts';
import type { Message } from '../../message/message.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { Address } from './rights.ts';

export interface Origin extends Address {
  readonly queue: string;
}

/**
 * The queue where the message last died, with the exchange and key that it had there. A wait for a retry ends with an
 * expiry, and going back there would only make the message wait again. Such a queue is passed over.
 */
export function originOf(
  vhost: VirtualHost,
  source: string,
  message: Message,
  headers: FieldTable,
): Origin | undefined {
  const deaths = deathsIn(headers);
  const [last] = deaths;
  if (last?.reason !== 'expired') return last;
  const failure = deaths.find(({ reason }) => reason !== 'expired');
  if (failure) return failure.queue === last.queue ? last : failure;
  // The application has put it into the wait queue itself, and later here.
  return (message.hasDied ? undefined : queueAfterWait(vhost, source, message, last)) ?? last;
}

function queueAfterWait(vhost: VirtualHost, source: string, message: Message, wait: DeathRecord): Origin | undefined {
  const route = vhost.queues.get(wait.queue)?.settings.deadLetterRoute;
  const exchange = route && vhost.exchanges.get(route.exchange);
  if (!route || !exchange) return undefined;
  const address = { exchange: route.exchange, routingKey: route.routingKey ?? wait.routingKey };
  const [only, ...others] = vhost.dispatcher.route(exchange, { ...message, ...address });
  const isOneOtherQueue = only && others.length === 0 && only.name !== source && vhost.queues.has(only.name);
  return isOneOtherQueue ? { queue: only.name, ...address } : undefined;
}
