// The checks on a declaration that clients and imports share.

import { type Guard, type Kind, subjectOf } from '../../auth/rights.ts';
import { BrokerError, preconditionFailed, resourceLocked } from '../../message/errors.ts';
import { type FieldTable, field, integerOf, stringOf, TYPE_NAMES } from '../../message/field.ts';
import type { Advisor } from '../../runtime/advisor.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from '../../storage/catalog/definitions.ts';
import { routingTypeOf } from '../exchange/exchange-types.ts';
import { checkQueueDefinition, queueTypeOf } from '../queue/arguments.ts';
import type { Queue } from '../queue/queue.ts';
import type { Version } from '../version/versions.ts';
import { type DeclareSettings, isReached, type VhostContext, type VhostProfile } from './context.ts';
import { checkNotDefaultExchange, checkNotReserved } from './names.ts';

/** Applies a vhost's default queue type. It is only for durable, shared queues that name no type. */
export function withDefaultType(asked: QueueDefinition, type: string): QueueDefinition {
  const isLasting = asked.durable && !asked.exclusive && !asked.autoDelete;
  if (type === 'classic' || !isLasting || asked.arguments.has('x-queue-type')) return asked;
  return { ...asked, arguments: new Map(asked.arguments).set('x-queue-type', field.string(type)) };
}

function exchangeNamedIn(given: FieldTable, key: string, subject: string): string | undefined {
  const type = given.get(key)?.type ?? 'S';
  if (type !== 'S') throw preconditionFailed(`invalid type '${TYPE_NAMES[type]}' for arg '${key}' in ${subject}`);
  return stringOf(given.get(key));
}

/** An alternate or dead-letter exchange needs the right to read the source and to write to that exchange. */
function checkForwarding(access: Guard, kind: Kind, name: string, exchange: string | undefined): void {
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
  version: Version,
): void {
  if (!durable && !exclusive) advisor.warn('transientQueue', { queue });
  if (given.has('x-queue-master-locator')) advisor.warn('masterLocator', { queue });
  if (given.has('x-queue-mode')) advisor.warn('queueMode', { queue });
  if (integerOf(given.get('x-queue-version')) === 1) advisor.warn('queueVersion', { queue });
  if (given.has('x-consumer-timeout') && queueTypeOf(given, version).name !== 'quorum')
    advisor.warn('consumerTimeout', { queue });
}

const hashesIn = (bindingKey: string): number => bindingKey.split('.').filter((word) => word === '#').length;

export function adviseOnTopicBinding(advisor: Advisor, { source, routingKey }: BindingDefinition): void {
  if (hashesIn(routingKey) > 2) advisor.warn('manyHashes', { source, routingKey });
}

export function checkTopicBinding({ routingKey }: BindingDefinition, { maxTopicHashes }: Version): void {
  const count = hashesIn(routingKey);
  if (count <= maxTopicHashes) return;
  throw preconditionFailed(
    `Topic binding key '${routingKey}' uses ${count} '#' wildcards, at most ${maxTopicHashes} are allowed`,
  );
}

export function lockedError(queue: Queue): Error {
  return resourceLocked(
    `cannot obtain exclusive access to locked ${queue.subject}. It could be originally declared on another connection or the exclusive property value does not match that of the original declaration.`,
  );
}

/** The checks for an exchange that does not exist yet. An import makes them before it changes anything. */
export function checkNewExchange({ name, arguments: given }: ExchangeDefinition, vhost: string, access: Guard): void {
  const subject = subjectOf('exchange', name, vhost);
  checkNotReserved('exchange', name);
  checkForwarding(access, 'exchange', name, exchangeNamedIn(given, 'alternate-exchange', subject));
}

/** The checks for a queue that does not exist yet, apart from the vhost's limit. */
export function checkNewQueue(definition: QueueDefinition, vhost: string, access: Guard, version: Version): void {
  const { name, arguments: given } = definition;
  const subject = subjectOf('queue', name, vhost);
  checkForwarding(access, 'queue', name, exchangeNamedIn(given, 'x-dead-letter-exchange', subject));
  checkQueueDefinition(definition, subject, version);
}

export function checkQueueLimit(name: string, vhost: string, { limits }: VhostProfile, queueCount: number): void {
  const limit = limits['max-queues'];
  if (!isReached(limit, queueCount)) return;
  throw preconditionFailed(`cannot declare queue '${name}': queue limit in vhost '${vhost}' (${limit}) is reached`);
}

/** The code and the text are RabbitMQ's, with its doubled quotes and its talk of a feature flag. */
export function checkQueueTypeEnabled(
  { name, arguments: given }: QueueDefinition,
  vhost: string,
  version: Version,
  { disabledQueueTypes, nodeName }: DeclareSettings,
): void {
  const type = queueTypeOf(given, version);
  if (!disabledQueueTypes.includes(type.name)) return;
  throw new BrokerError(
    'INTERNAL_ERROR',
    `Cannot declare a queue '${subjectOf('queue', name, vhost)}' of type '${type.label}' on node '${nodeName}': ` +
      'the corresponding feature flag is disabled',
  );
}

export function checkExchangeTypeEnabled(definition: ExchangeDefinition, settings: DeclareSettings): void {
  const type = routingTypeOf(definition);
  if (settings.disabledExchangeTypes.includes(type))
    throw preconditionFailed(`${type} exchange is disabled by configuration`);
}

/** An import passes its own limits, whose counts include what it is going to add. */
export type BrokerLimits = Pick<VhostContext, 'declareSettings' | 'countInBroker'>;

export function checkBrokerQueueLimit(name: string, limits: BrokerLimits): void {
  const { maxQueues } = limits.declareSettings;
  if (maxQueues === Infinity || limits.countInBroker('queues') < maxQueues) return;
  throw preconditionFailed(`cannot declare queue '${name}': queue limit in cluster (${maxQueues}) is reached`);
}

export function checkBrokerExchangeLimit(name: string, vhost: string, limits: BrokerLimits): void {
  const { maxExchanges } = limits.declareSettings;
  if (maxExchanges === Infinity || limits.countInBroker('exchanges') < maxExchanges) return;
  const subject = subjectOf('exchange', name, vhost);
  throw preconditionFailed(`cannot declare ${subject}: exchange limit of ${maxExchanges} is reached`);
}

/** Each of these stays in memory, at about 5 KB for a queue and 1 KB for the others. */
export const MAX_IN_VHOST = { queues: 100_000, exchanges: 100_000, bindings: 1_000_000 } as const;

export function checkRoomFor(kind: keyof typeof MAX_IN_VHOST, count: number, vhost: string): void {
  if (count < MAX_IN_VHOST[kind]) return;
  throw preconditionFailed(`vhost '${vhost}' has ${MAX_IN_VHOST[kind]} ${kind}, which is the limit`);
}
