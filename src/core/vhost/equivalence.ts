// A redeclare must agree with what exists.
import { preconditionFailed } from '../../message/errors.ts';
import { type Field, type FieldTable, field, integerOf, showField, stringOf, TYPE_NAMES } from '../../message/field.ts';
import { fingerprint } from '../../message/fingerprint.ts';
import type { ExchangeDefinition, QueueDefinition } from '../../storage/catalog/definitions.ts';
import { FEDERATION_UPSTREAM_TYPE } from '../exchange/federation-upstream.ts';
import type { Queue } from '../queue/queue.ts';
import type { Version } from '../version/versions.ts';

export function checkSameExchange(current: ExchangeDefinition, received: ExchangeDefinition, subject: string): void {
  checkSame('type', received.type, current.type, subject);
  checkSame('durable', received.durable, current.durable, subject);
  checkSame('auto_delete', received.autoDelete, current.autoDelete, subject);
  checkSame('internal', received.internal, current.internal, subject);
  const ofType = current.type === FEDERATION_UPSTREAM_TYPE ? ['x-max-hops'] : [];
  checkSameArguments([...ofType, 'alternate-exchange'], received.arguments, current.arguments, subject);
}

export function checkSameQueue(
  { definition: current, type, subject }: Queue,
  received: QueueDefinition,
  version: Version,
): void {
  checkSame('durable', received.durable, current.durable, subject);
  checkSame('auto_delete', received.autoDelete, current.autoDelete, subject);
  // For a classic queue, a declaration without a type counts as classic.
  const typed = (given: FieldTable): FieldTable =>
    given.has('x-queue-type') ? given : new Map(given).set('x-queue-type', field.string('classic'));
  const [asked, existing] = [typed(received.arguments), typed(current.arguments)];
  const isSameType = comparable(asked.get('x-queue-type')) === comparable(existing.get('x-queue-type'));
  if (isSameType || version.namesDefaultQueueType) checkSameArguments(type.arguments, asked, existing, subject);
  else checkSameArguments(type.arguments, received.arguments, current.arguments, subject);
}

/** A relaxed redeclare compares only these arguments, and not even `durable` or `auto_delete`, as in RabbitMQ. */
const RELAXED_ARGUMENTS = [
  'x-dead-letter-exchange',
  'x-dead-letter-routing-key',
  'x-expires',
  'x-max-length',
  'x-max-length-bytes',
  'x-single-active-consumer',
  'x-message-ttl',
];

export function isQuorumAskedAsClassic({ type }: Queue, received: QueueDefinition): boolean {
  const asked = received.arguments.get('x-queue-type');
  return type.name === 'quorum' && (asked === undefined || stringOf(asked) === 'classic');
}

export function checkSameQueueRelaxed({ definition, subject }: Queue, received: QueueDefinition): void {
  checkSameArguments(RELAXED_ARGUMENTS, received.arguments, definition.arguments, subject);
}

function checkSame<Value>(name: string, received: Value, current: Value, subject: string): void {
  if (received !== current) throw inequivalent(name, subject, `'${received}'`, `'${current}'`);
}

function checkSameArguments(
  names: readonly string[],
  received: FieldTable,
  current: FieldTable,
  subject: string,
): void {
  for (const name of names) {
    const [asked, existing] = [received.get(name), current.get(name)];
    if (comparable(asked) === comparable(existing)) continue;
    const show = asked && existing ? (value?: Field) => `'${showField(value as Field)}'` : showWithType;
    throw inequivalent(name, subject, show(asked), show(existing));
  }
}

function comparable(value: Field | undefined): string | number | undefined {
  return value && (integerOf(value) ?? fingerprint(value));
}

function showWithType(value: Field | undefined): string {
  return value ? `the value '${showField(value)}' of type '${TYPE_NAMES[value.type]}'` : 'none';
}

function inequivalent(name: string, subject: string, received: string, current: string): Error {
  return preconditionFailed(
    `inequivalent arg '${name}' for ${subject}: received ${received} but current is ${current}`,
  );
}
