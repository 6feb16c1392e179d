// Which message annotations are which 0-9-1 headers.
import { type Field, type FieldTable, field, integerOf, stringOf, stringsOf } from '../field.ts';
import type { Message } from '../message.ts';
import { fieldOf, shortTextOf, valueOfField } from './convert.ts';
import { arrayOf } from './encoder.ts';
import { amqp, mapOf, type Pair, type Value } from './value.ts';

const DEATHS = 'x-opt-deaths';
const RECEIVED_TIME = 'x-opt-rabbitmq-received-time';
/** These say what AMQP 0-9-1 has properties or method fields for. */
const WITHOUT_HEADER = /^x-(basic-|(routing-key|exchange|death)$)/;

/** Returns undefined for an annotation that AMQP 0-9-1 does not see. */
export function headerOf([key, value]: Pair): [name: string, value: Field] | undefined {
  const name = shortTextOf(key);
  const converted = name?.startsWith('x-') && !WITHOUT_HEADER.test(name) ? fieldOf(value) : undefined;
  if (!converted) return undefined;
  if (name === RECEIVED_TIME && value?.type === 'timestamp')
    return ['timestamp_in_ms', { type: 'l', value: value.value }];
  if (name === DEATHS) return value?.type === 'array' ? ['x-death', eachTable(converted, deathHeaderOf)] : undefined;
  return [name === 'x-cc' ? 'CC' : (name as string), converted];
}

/** Returns undefined for a header that is no annotation. */
export function annotationOf(name: string, header: Field, message: Message): Pair | undefined {
  if (name === 'x-death' && message.hasDied && header.type === 'A')
    return [amqp.symbol(DEATHS), deathsOf(header.value, message.arrivedAtMs)];
  if (name === 'CC' && header.type === 'A') return [amqp.symbol('x-cc'), valueOfField(header)];
  if (name === 'timestamp_in_ms' && header.type === 'l')
    return [amqp.symbol(RECEIVED_TIME), { type: 'timestamp', value: header.value }];
  return name.startsWith('x-') ? [amqp.symbol(name), valueOfField(header)] : undefined;
}

function eachTable(array: Field, change: (table: FieldTable) => FieldTable): Field {
  const elements = array.type === 'A' ? array.value : [];
  return field.array(elements.flatMap((element) => (element.type === 'F' ? field.table(change(element.value)) : [])));
}

function deathHeaderOf(death: FieldTable): FieldTable {
  const ttl = integerOf(death.get('ttl'));
  const header = new Map(ttl === undefined ? [] : [['original-expiration', field.string(String(ttl))]]);
  for (const name of ['count', 'reason', 'queue', 'time', 'exchange', 'routing-keys']) {
    const value = death.get(name === 'time' ? 'first-time' : name);
    if (value) header.set(name, value);
  }
  return header;
}

/** The header has the second of each first death. The latest death's time is the message's arrival. */
function deathsOf(records: readonly Field[], latestAtMs: number): Value {
  const tables = records.flatMap((record) => (record.type === 'F' ? [record.value] : []));
  const deaths = tables.map((record, index) => {
    const count = Math.max(1, integerOf(record.get('count')) ?? 1);
    const time = record.get('time');
    const ttl = Number(stringOf(record.get('original-expiration')));
    const recorded = time ? valueOfField(time) : null;
    const last = index === 0 ? amqp.timestamp(latestAtMs) : recorded;
    return mapOf('symbol', {
      ...(ttl >= 0 && { ttl: ttlOf(ttl) }),
      queue: amqp.string(stringOf(record.get('queue'))),
      reason: amqp.symbol(stringOf(record.get('reason'))),
      count: amqp.ulong(count),
      'first-time': count === 1 ? last : recorded,
      'last-time': last,
      exchange: amqp.string(stringOf(record.get('exchange'))),
      'routing-keys': arrayOf('string', stringsOf(record.get('routing-keys')).map(amqp.string)),
    });
  });
  return arrayOf('map', deaths);
}

/** AMQP 0-9-1 allows longer times than the 49 days that fit here. */
export function ttlOf(ms: number | undefined): Value {
  return amqp.uint(ms === undefined ? undefined : Math.min(ms, 2 ** 32 - 1));
}
