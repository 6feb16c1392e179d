// A shovel's parameter, with RabbitMQ's keys and defaults.

import { isObject } from '../../core/definitions/shapes.ts';
import type { FieldTable } from '../../message/field.ts';
import { tableFingerprint } from '../../message/fingerprint.ts';
import { PROPERTIES, type Properties } from '../../message/generated/properties.ts';
import { tableFromJson } from '../../message/json-values.ts';
import { type PlainTable, propertiesFrom } from '../../message/plain.ts';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import { MAX_PREFETCH } from '../ends/end.ts';
import { ACK_MODES, type AckMode } from '../forwarder.ts';
import {
  boolean,
  type Check,
  integer,
  keys,
  oneOf,
  seconds,
  shortText,
  should,
  table,
  uris,
  urisIn,
} from '../validation.ts';

const DEFAULT_PREFETCH = 1000;
const DEFAULT_RECONNECT_SECONDS = 5;

export interface EndDefinition {
  readonly protocol: 'amqp091' | 'local';
  readonly uris: AmqpUri[];
  readonly queue: string | undefined;
  readonly exchange: string | undefined;
  readonly exchangeKey: string | undefined;
  readonly queueArguments: FieldTable;
  /** Whether a queue that is missing is waited for, and not declared. */
  readonly isPredeclared: boolean;
}

export interface ShovelDefinition {
  readonly source: EndDefinition;
  readonly destination: EndDefinition;
  readonly ackMode: AckMode;
  readonly prefetch: number;
  readonly consumerArguments: FieldTable;
  readonly deleteAfter: number | 'never' | 'queue-length';
  readonly reconnectDelayMs: number;
  readonly addsForwardHeaders: boolean;
  readonly addsTimestampHeader: boolean;
  readonly properties: Properties;
}

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

const count = integer(0, Number.MAX_SAFE_INTEGER);
const SETTABLE = PROPERTIES.filter(({ type }) => type !== 'table');
const properties = keys(
  Object.fromEntries(
    SETTABLE.map(({ name, type }) => [
      snakeCase(name),
      type === 'shortstr' ? shortText : type === 'octet' ? integer(0, 255) : count,
    ]),
  ),
);
const deleteAfter = should(
  'a number greater than or equal to 0, "never" or "queue-length"',
  (value) => value === 'never' || value === 'queue-length' || (Number.isSafeInteger(value) && Number(value) >= 0),
);

const endKeys = (side: string): Record<string, Check> => ({
  [`${side}-protocol`]: oneOf('amqp10', 'amqp091', 'local'),
  [`${side}-uri`]: uris,
  [`${side}-queue`]: shortText,
  [`${side}-queue-args`]: table,
  [`${side}-exchange`]: shortText,
  [`${side}-exchange-key`]: shortText,
  [`${side}-predeclared`]: boolean,
});

/** These had no prefix before RabbitMQ 3.7, and are still read without it. */
const RENAMED: Record<string, Check> = {
  'src-prefetch-count': count,
  'src-delete-after': deleteAfter,
  'dest-add-forward-headers': boolean,
  'dest-add-timestamp-header': boolean,
  'dest-publish-properties': properties,
};
const oldNameOf = (key: string): string => key.slice(key.indexOf('-') + 1);
const underEitherName = (value: PlainTable, key: string): unknown => value[key] ?? value[oldNameOf(key)];

const checkKeys = keys(
  {
    ...endKeys('src'),
    ...endKeys('dest'),
    ...RENAMED,
    ...Object.fromEntries(Object.entries(RENAMED).map(([key, check]) => [oldNameOf(key), check])),
    'src-consumer-args': table,
    'ack-mode': oneOf(...ACK_MODES),
    'reconnect-delay': seconds,
    // RabbitMQ's own tools mark their shovels with these. They have no effect here.
    internal: boolean,
    internal_owner: table,
  },
  ['dest-uri', 'src-uri'],
);

export function faultsOfShovel(name: string, value: unknown): string[] {
  const given = isObject(value) ? value : {};
  const has = (key: string): boolean => given[key] !== undefined;
  if (given['src-protocol'] === 'amqp10' || given['dest-protocol'] === 'amqp10')
    return ['Leveret cannot dial AMQP 1.0, so each end of a shovel must be amqp091 or local'];
  const rules: [isBroken: boolean, fault: string][] = [
    [!has('src-exchange') && !has('src-queue'), "Must specify 'src-exchange' or 'src-queue'"],
    [has('src-exchange') && has('src-queue'), "Cannot specify 'src-exchange' and 'src-queue'"],
    [
      given['ack-mode'] === 'no-ack' && Number.isInteger(underEitherName(given, 'src-delete-after')),
      "Cannot specify 'no-ack' and numerical 'delete-after'",
    ],
    [has('dest-exchange') && has('dest-queue'), "Cannot specify 'dest-exchange' and 'dest-queue'"],
    [given['src-queue'] === '' || given['dest-queue'] === '', "A queue's name must not be empty"],
  ];
  return [...rules.filter(([isBroken]) => isBroken).map(([, fault]) => fault), ...checkKeys(name, value)];
}

/** For a value without faults. `isPredeclared` is the default for both ends. */
export function definitionOf(value: unknown, isPredeclared = false): ShovelDefinition {
  const given = value as PlainTable;
  const read = <Value>(key: string, fallback: Value): Value =>
    ((key in RENAMED ? underEitherName(given, key) : given[key]) ?? fallback) as Value;
  const end = (side: string): EndDefinition => {
    const protocol = read<EndDefinition['protocol']>(`${side}-protocol`, 'amqp091');
    const named = urisIn(given[`${side}-uri`]);
    return {
      protocol,
      uris: protocol === 'local' ? named.map((uri) => ({ ...uri, address: undefined })) : named,
      queue: read(`${side}-queue`, undefined),
      exchange: read(`${side}-exchange`, undefined),
      exchangeKey: read(`${side}-exchange-key`, undefined),
      queueArguments: tableFromJson(read(`${side}-queue-args`, {})),
      isPredeclared: read(`${side}-predeclared`, isPredeclared),
    };
  };
  const overrides = read<PlainTable>('dest-publish-properties', {});
  return {
    source: end('src'),
    destination: end('dest'),
    ackMode: read<AckMode>('ack-mode', 'on-confirm'),
    prefetch: Math.min(read('src-prefetch-count', DEFAULT_PREFETCH), MAX_PREFETCH),
    consumerArguments: tableFromJson(read('src-consumer-args', {})),
    deleteAfter: read<ShovelDefinition['deleteAfter']>('src-delete-after', 'never'),
    reconnectDelayMs: 1000 * read('reconnect-delay', DEFAULT_RECONNECT_SECONDS),
    addsForwardHeaders: read('dest-add-forward-headers', false),
    addsTimestampHeader: read('dest-add-timestamp-header', false),
    properties: propertiesFrom(Object.fromEntries(SETTABLE.map(({ name }) => [name, overrides[snakeCase(name)]]))),
  };
}

/** What a shovel has stored about its source holds only while this stays the same. */
export function sourceKeyOf({ source, consumerArguments }: ShovelDefinition): string {
  return JSON.stringify([source.uris.map(({ shown }) => shown), source.queue, tableFingerprint(consumerArguments)]);
}
