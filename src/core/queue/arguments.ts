import { MAX_TTL_MS } from '../../message/admission.ts';
import { preconditionFailed } from '../../message/errors.ts';
import { type Field, type FieldTable, integerOf, showField, stringOf, TYPE_NAMES } from '../../message/field.ts';
import { fitsShortString } from '../../message/text.ts';
import type { QueueDefinition } from '../../storage/catalog/definitions.ts';
import { checkPermitted } from '../version/deprecations.ts';
import type { Version } from '../version/versions.ts';
import { type QueueType, queueTypeNamed, queueTypesOf } from './queue-types.ts';

/** Returns what is wrong with a value, if anything. */
type Check = (value: Field, all: FieldTable, version: Version) => string | undefined;

const wrongType = (wanted: string, value: Field): string => `expected ${wanted}, got ${TYPE_NAMES[value.type]}`;

const integer =
  (min = -Infinity, max = Infinity): Check =>
  (value) => {
    const number = integerOf(value);
    if (number === undefined) return wrongType('integer', value);
    if (number < min) return `${number} is below the minimum of ${min}`;
    return number > max ? `${number} is above the maximum of ${max}` : undefined;
  };

const string = (value: Field): string | undefined => (value.type === 'S' ? undefined : wrongType('string', value));
const boolean: Check = (value) => (value.type === 't' ? undefined : wrongType('boolean', value));

const oneOf =
  (...choices: string[]): Check =>
  (value) =>
    string(value) ??
    (choices.includes(showField(value)) ? undefined : `'${showField(value)}' is none of ${choices.join(', ')}`);

const deadLetterKey: Check = (value, all) => {
  if (value.type !== 'S') return wrongType('string', value);
  if (!all.has('x-dead-letter-exchange')) return 'it needs x-dead-letter-exchange';
  return fitsShortString(value.value) ? undefined : 'no delivery can carry a key of more than 255 bytes';
};

const MAX_PARTITIONS = 256;
const DAY_MS = 86_400_000;
const AGE_UNITS_MS: Record<string, number> = {
  Y: 365 * DAY_MS,
  M: 30 * DAY_MS,
  D: DAY_MS,
  h: 3_600_000,
  m: 60_000,
  s: 1000,
};

/** Parses an age such as `7D`. Returns undefined for any other text. */
export function ageMsOf(text: string): number | undefined {
  const [, count, unit = ''] = /^(\d+)([YMDhms])$/.exec(text) ?? [];
  return Number(count) * (AGE_UNITS_MS[unit] ?? 0) || undefined;
}

export function partitionCountOf(given: FieldTable): number {
  return integerOf(given.get('x-partitions')) ?? 1;
}

const AN_AGE = 'an age: a count above 0 and one of Y, M, D, h, m and s';
const age: Check = (value) =>
  string(value) ?? (ageMsOf(showField(value)) ? undefined : `'${showField(value)}' is not ${AN_AGE}`);

const streamOffset: Check = (value) => {
  if (value.type !== 'S')
    return value.type === 'T' || integerOf(value) !== undefined
      ? undefined
      : wrongType('integer, timestamp or string', value);
  return /^(first|last|next)$/.test(value.value) || ageMsOf(value.value)
    ? undefined
    : `'${value.value}' is none of first, last, next, or ${AN_AGE}`;
};

/** RabbitMQ ignores a filter that is neither a string nor an array. */
const streamFilter: Check = (value) =>
  value.type === 'A' && value.value.some(({ type }) => type !== 'S') ? 'its values must be strings' : undefined;

const groupName: Check = (value) => {
  if (value.type !== 'S') return wrongType('string', value);
  return value.value !== '' && fitsShortString(value.value) ? undefined : 'a name must have from 1 to 255 bytes';
};

const queueMode: Check = (value, all, version) =>
  version.checksQueueMode ? oneOf('default', 'lazy')(value, all, version) : undefined;

const queueVersion: Check = (value, all, version) => integer(version.minQueueVersion, 2)(value, all, version);

export const OVERFLOWS = ['drop-head', 'reject-publish', 'reject-publish-dlx'] as const;
export const DEAD_LETTER_STRATEGIES = ['at-most-once', 'at-least-once'] as const;
export const LEADER_LOCATORS = ['client-local', 'balanced', 'random', 'least-leaders'] as const;
export const RETRY_TYPES = ['disabled', 'all', 'failed', 'returned'] as const;

/** In the order that they are checked. A queue's type checks only those that it lists. */
const QUEUE_ARGUMENTS: Record<string, Check> = {
  'x-expires': integer(1, MAX_TTL_MS),
  'x-message-ttl': integer(0, MAX_TTL_MS),
  'x-dead-letter-exchange': string,
  'x-dead-letter-routing-key': deadLetterKey,
  'x-dead-letter-strategy': oneOf(...DEAD_LETTER_STRATEGIES),
  'x-max-length': integer(0),
  'x-max-length-bytes': integer(0),
  'x-max-in-memory-length': integer(0),
  'x-max-in-memory-bytes': integer(0),
  'x-max-priority': integer(0, 255),
  'x-overflow': oneOf(...OVERFLOWS),
  'x-queue-mode': queueMode,
  'x-queue-version': queueVersion,
  'x-single-active-consumer': boolean,
  'x-queue-type': string,
  'x-quorum-initial-group-size': integer(1),
  'x-stream-max-segment-size-bytes': integer(0),
  'x-initial-cluster-size': integer(1),
  'x-partitions': integer(1, MAX_PARTITIONS),
  'x-queue-leader-locator': oneOf(...LEADER_LOCATORS),
  'x-max-age': age,
  'x-delayed-retry-type': oneOf(...RETRY_TYPES),
  'x-delayed-retry-min': integer(0, MAX_TTL_MS),
  'x-delayed-retry-max': integer(0, MAX_TTL_MS),
};

const CONSUMER_ARGUMENTS: Record<string, Check> = {
  'x-priority': integer(),
  'x-cancel-on-ha-failover': boolean,
  'x-stream-offset': streamOffset,
  'x-stream-filter': streamFilter,
  'x-stream-group': groupName,
};

const STREAM_FILTER_ARGUMENTS = ['x-stream-filter', 'x-stream-match-unfiltered'];

/** The type of a queue whose definition has been checked, perhaps under another version. */
export function queueTypeOf(queueArguments: FieldTable, version: Version): QueueType {
  return queueTypesOf(version)[queueTypeNamed(stringOf(queueArguments.get('x-queue-type')) ?? '') ?? 'classic'];
}

/** As `queueTypeOf`, but it throws for a type that does not exist. `subject` names the queue in errors. */
export function checkQueueType(queueArguments: FieldTable, subject: string, version: Version): QueueType {
  const wanted = stringOf(queueArguments.get('x-queue-type'));
  const isDefault = wanted === undefined || (wanted === '' && version.acceptsEmptyQueueType);
  if (isDefault || queueTypeNamed(wanted)) return queueTypeOf(queueArguments, version);
  throw preconditionFailed(`invalid arg 'x-queue-type' for ${subject}: unsupported queue type '${wanted}'`);
}

/** Throws if the definition is invalid. */
export function checkQueueDefinition(definition: QueueDefinition, subject: string, version: Version): void {
  const given = definition.arguments;
  const type = checkQueueType(given, subject, version);
  checkValues(QUEUE_ARGUMENTS, among(type.arguments, given), subject, version);
  const types = Object.values(queueTypesOf(version));
  const foreign = [...given.keys()]
    .sort()
    .find((key) => !type.arguments.includes(key) && types.some((other) => other.arguments.includes(key)));
  if (foreign) throw notOfType(foreign, subject, type);
  if (!definition.durable && !definition.exclusive) checkPermitted(version, 'transient_nonexcl_queues');
  if (given.has('x-queue-master-locator')) checkPermitted(version, 'queue_master_locator');
  if (type.mayBeTemporary) return;

  const invalid = (property: string): Error => preconditionFailed(`invalid property '${property}' for ${subject}`);
  if (definition.autoDelete) throw invalid('auto-delete');
  if (definition.exclusive) throw invalid('exclusive-owner');
  if (!definition.durable) throw invalid('non-durable');
  const filterSize = given.get('x-stream-filter-size-bytes');
  if (type.name === 'stream' && filterSize && integer(16, 255)(filterSize, given, version)) {
    throw preconditionFailed('Invalid value for  x-stream-filter-size-bytes');
  }
}

export function checkConsumerArguments(given: FieldTable, subject: string, type: QueueType, version: Version): void {
  checkValues(CONSUMER_ARGUMENTS, among(type.consumerArguments, given), subject, version);
  const foreign = Object.values(queueTypesOf(version))
    .flatMap(({ consumerArguments }) => consumerArguments)
    .filter((key) => version.restrictsStreamFilter || !STREAM_FILTER_ARGUMENTS.includes(key))
    .find((key) => given.has(key) && !type.consumerArguments.includes(key));
  if (foreign) throw notOfType(foreign, subject, type);
}

function among(names: readonly string[], given: FieldTable): FieldTable {
  return new Map([...given].filter(([key]) => names.includes(key)));
}

function checkValues(checks: Record<string, Check>, given: FieldTable, subject: string, version: Version): void {
  if (given.size === 0) return;
  for (const [key, check] of Object.entries(checks)) {
    const value = given.get(key);
    const fault = value && check(value, given, version);
    if (fault) throw preconditionFailed(`invalid arg '${key}' for ${subject}: ${fault}`);
  }
}

function notOfType(key: string, subject: string, type: QueueType): Error {
  return preconditionFailed(`invalid arg '${key}' for ${subject} of queue type ${type.label}`);
}
