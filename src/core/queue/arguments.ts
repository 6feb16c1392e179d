import { MAX_TTL_MS } from '../../message/admission.ts';
import { preconditionFailed } from '../../message/errors.ts';
import { type Field, type FieldTable, integerOf, showField, stringOf, TYPE_NAMES } from '../../message/field.ts';
import { fitsShortString } from '../../message/text.ts';
import type { QueueDefinition } from '../../storage/catalog/definitions.ts';
import { CLASSIC, QUEUE_TYPES, type QueueType, STREAM } from './queue-types.ts';

/** Returns what is wrong with a value, if anything. */
type Check = (value: Field, all: FieldTable) => string | undefined;

const wrongType = (wanted: string, value: Field): string => `expected ${wanted}, got ${TYPE_NAMES[value.type]}`;

const integer =
  (min = -Infinity, max = Infinity): Check =>
  (value) => {
    const number = integerOf(value);
    if (number === undefined) return wrongType('integer', value);
    if (number < min) return `${number} is below the minimum of ${min}`;
    return number > max ? `${number} is above the maximum of ${max}` : undefined;
  };

const string: Check = (value) => (value.type === 'S' ? undefined : wrongType('string', value));
const boolean: Check = (value) => (value.type === 't' ? undefined : wrongType('boolean', value));

const oneOf =
  (...choices: string[]): Check =>
  (value, all) =>
    string(value, all) ??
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
const age: Check = (value, all) =>
  string(value, all) ?? (ageMsOf(showField(value)) ? undefined : `'${showField(value)}' is not ${AN_AGE}`);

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

/** In the order that they are checked. */
const QUEUE_ARGUMENTS: Record<string, Check> = {
  'x-expires': integer(1, MAX_TTL_MS),
  'x-message-ttl': integer(0, MAX_TTL_MS),
  'x-dead-letter-exchange': string,
  'x-dead-letter-routing-key': deadLetterKey,
  'x-dead-letter-strategy': oneOf('at-most-once', 'at-least-once'),
  'x-max-length': integer(0),
  'x-max-length-bytes': integer(0),
  'x-max-in-memory-length': integer(0),
  'x-max-in-memory-bytes': integer(0),
  'x-max-priority': integer(0, 255),
  'x-overflow': oneOf('drop-head', 'reject-publish', 'reject-publish-dlx'),
  'x-queue-mode': oneOf('default', 'lazy'),
  'x-queue-version': integer(1, 2),
  'x-single-active-consumer': boolean,
  'x-queue-type': string,
  'x-quorum-initial-group-size': integer(1),
  'x-stream-max-segment-size-bytes': integer(0),
  'x-initial-cluster-size': integer(1),
  'x-partitions': integer(1, MAX_PARTITIONS),
  'x-queue-leader-locator': oneOf('client-local', 'balanced', 'random', 'least-leaders'),
};

const CONSUMER_ARGUMENTS: Record<string, Check> = {
  'x-priority': integer(),
  'x-stream-offset': streamOffset,
  'x-stream-filter': streamFilter,
  'x-stream-group': groupName,
};

const TYPE_BOUND_ARGUMENTS = new Set(QUEUE_TYPES.flatMap((type) => type.arguments));
const TYPE_BOUND_CONSUMER_ARGUMENTS = QUEUE_TYPES.flatMap((type) => type.consumerArguments);

export function queueTypeOf(queueArguments: FieldTable, subject: string): QueueType {
  const value = queueArguments.get('x-queue-type');
  const wanted = stringOf(value);
  if (wanted === undefined) return CLASSIC;
  const type = QUEUE_TYPES.find(({ name, label }) => wanted === name || wanted === label);
  if (type) return type;
  throw preconditionFailed(`invalid arg 'x-queue-type' for ${subject}: unsupported queue type '${wanted}'`);
}

/** Throws if the definition is invalid. `subject` names the queue in errors. */
export function checkQueueDefinition(definition: QueueDefinition, subject: string): void {
  const given = definition.arguments;
  const type = queueTypeOf(given, subject);
  checkValues(QUEUE_ARGUMENTS, given, subject);
  const foreign = [...given.keys()]
    .sort()
    .find((key) => TYPE_BOUND_ARGUMENTS.has(key) && !type.arguments.includes(key));
  if (foreign) throw notOfType(foreign, subject, type);
  checkValues({ 'x-max-age': age }, given, subject);
  if (type.mayBeTemporary) return;

  const invalid = (property: string): Error => preconditionFailed(`invalid property '${property}' for ${subject}`);
  if (definition.autoDelete) throw invalid('auto-delete');
  if (definition.exclusive) throw invalid('exclusive-owner');
  if (!definition.durable) throw invalid('non-durable');
  const filterSize = given.get('x-stream-filter-size-bytes');
  if (type === STREAM && filterSize && integer(16, 255)(filterSize, given)) {
    throw preconditionFailed('Invalid value for  x-stream-filter-size-bytes');
  }
}

export function checkConsumerArguments(given: FieldTable, subject: string, type: QueueType): void {
  const own = new Map([...given].filter(([key]) => type.consumerArguments.includes(key)));
  checkValues(CONSUMER_ARGUMENTS, own, subject);
  const foreign = TYPE_BOUND_CONSUMER_ARGUMENTS.find((key) => given.has(key) && !type.consumerArguments.includes(key));
  if (foreign) throw notOfType(foreign, subject, type);
}

function checkValues(checks: Record<string, Check>, given: FieldTable, subject: string): void {
  if (given.size === 0) return;
  for (const [key, check] of Object.entries(checks)) {
    const value = given.get(key);
    const fault = value && check(value, given);
    if (fault) throw preconditionFailed(`invalid arg '${key}' for ${subject}: ${fault}`);
  }
}

function notOfType(key: string, subject: string, type: QueueType): Error {
  return preconditionFailed(`invalid arg '${key}' for ${subject} of queue type ${type.label}`);
}
