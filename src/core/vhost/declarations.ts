// The rules for declaring that need no look at what exists.

import type { Guard, Kind } from '../../auth/rights.ts';
import { preconditionFailed } from '../../message/errors.ts';
import { type FieldTable, field, integerOf, stringOf, TYPE_NAMES } from '../../message/field.ts';
import type { Advisor } from '../../runtime/advisor.ts';
import type { BindingDefinition, QueueDefinition } from '../../storage/catalog/definitions.ts';
import { CLASSIC } from '../queue/queue-types.ts';
import { checkNotDefaultExchange } from './names.ts';

/** A vhost's default type is for queues that name none and could be of any. */
export function withDefaultType(asked: QueueDefinition, type: string): QueueDefinition {
  const isLasting = asked.durable && !asked.exclusive && !asked.autoDelete;
  if (type === CLASSIC.name || !isLasting || asked.arguments.has('x-queue-type')) return asked;
  return { ...asked, arguments: new Map(asked.arguments).set('x-queue-type', field.string(type)) };
}

export function exchangeNamedIn(given: FieldTable, key: string, subject: string): string | undefined {
  const type = given.get(key)?.type ?? 'S';
  if (type !== 'S') throw preconditionFailed(`invalid type '${TYPE_NAMES[type]}' for arg '${key}' in ${subject}`);
  return stringOf(given.get(key));
}

/** An alternate or a dead-letter exchange takes messages out of one thing and into another. */
export function checkForwarding(access: Guard, kind: Kind, name: string, exchange: string | undefined): void {
  if (exchange === undefined) return;
  access.check('read', kind, name);
  access.check('write', 'exchange', exchange);
}

export function checkNotOfDefaultExchange(binding: BindingDefinition): void {
  if (binding.destinationKind === 'exchange') checkNotDefaultExchange(binding.destination);
  checkNotDefaultExchange(binding.source);
}

export function adviseOnQueue(
  advisor: Advisor,
  { name: queue, durable, exclusive, arguments: given }: QueueDefinition,
): void {
  if (!durable && !exclusive) advisor.warn('transientQueue', { queue });
  if (given.has('x-queue-master-locator')) advisor.warn('masterLocator', { queue });
  if (given.has('x-queue-mode')) advisor.warn('queueMode', { queue });
  if (integerOf(given.get('x-queue-version')) === 1) advisor.warn('queueVersion', { queue });
}

export function adviseOnTopicBinding(advisor: Advisor, { source, routingKey }: BindingDefinition): void {
  if (routingKey.split('.').filter((word) => word === '#').length > 2)
    advisor.warn('manyHashes', { source, routingKey });
}
