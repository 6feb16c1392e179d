import { type Field, type FieldTable, field, integerOf, stringOf, stringsOf } from './field.ts';
import { type Message, propertiesOf, withFields, withProperties } from './message.ts';
import { withoutWillDelay } from './mqtt-facts.ts';
import { fitsShortString } from './text.ts';

export type DeathReason = 'rejected' | 'expired' | 'maxlen' | 'delivery_limit';

export interface DeadLetterRoute {
  readonly exchange: string;
  /** If undefined, a dead letter keeps all its routing keys. */
  readonly routingKey: string | undefined;
}

export interface Death {
  readonly message: Message;
  readonly queue: string;
  readonly reason: DeathReason;
  readonly route: DeadLetterRoute;
  /** The count of failed deliveries that the dead letter takes along. */
  readonly failures: number;
  /** Set if the queue was full, so that the message never entered it. */
  readonly wasRefused?: true;
}

/** The last second that a `Date` can hold. */
const MAX_DATE_SECONDS = 8_640_000_000_000n;

/** How often a message has died in one queue for one reason, and the exchange and key that it had there. */
export interface DeathRecord {
  readonly queue: string;
  readonly exchange: string;
  readonly routingKey: string;
  readonly reason: string;
  readonly count: number;
  readonly firstAtMs: number | undefined;
}

export interface DeadLetter {
  readonly message: Message;
  /** The queues that the message has died in since a client last rejected it. Routing it to one would loop for ever. */
  readonly cycles: ReadonlySet<string>;
  /** Whether the message was in its queue only to wait for its time, so that this is its real publish. */
  readonly wasScheduled: boolean;
}

/** Makes the message to republish, with this death at the front of its history. */
export function deadLetterOf(death: Death, nowMs: number, trustsDeathHeaders: boolean): DeadLetter {
  const { message, route } = death;
  const properties = propertiesOf(message);
  const headers = new Map(properties.headers);
  const earlier = message.hasDied || trustsDeathHeaders ? tablesOf(headers.get('x-death')) : [];
  const repeated = earlier.find(
    (record) => stringOf(record.get('queue')) === death.queue && stringOf(record.get('reason')) === death.reason,
  );
  const latest = repeated ? countedAgain(repeated) : firstRecord(death, nowMs);
  const history = [latest, ...earlier.filter((record) => record !== repeated)];

  headers.set('x-death', field.array(history.map(field.table)));
  for (const which of earlier.length > 0 ? ['last'] : ['first', 'last']) {
    headers.set(`x-${which}-death-exchange`, field.string(message.exchange));
    headers.set(`x-${which}-death-queue`, field.string(death.queue));
    headers.set(`x-${which}-death-reason`, field.string(death.reason));
  }
  const { mqtt } = message;
  const ttlMs = mqtt?.delayedWill?.ttlMs;
  const readdressed = withFields(message, {
    exchange: route.exchange,
    routingKey: route.routingKey ?? message.routingKey,
    copyKeys: route.routingKey === undefined ? message.copyKeys : undefined,
    ttlMs,
    mqtt: withoutWillDelay(mqtt),
    arrivedAtMs: nowMs,
    hasDied: true,
    failures: death.failures,
  });
  return {
    message: withProperties(readdressed, { ...properties, headers, expiration: ttlMs?.toString() }),
    cycles: queuesSinceLastRejection(history),
    wasScheduled: mqtt?.delayedWill !== undefined,
  };
}

/** The deaths in an `x-death` header, the latest first. A client may have written it, so it is validated. */
export function deathsIn(headers: FieldTable): DeathRecord[] {
  return tablesOf(headers.get('x-death')).flatMap((record) => {
    const textOf = (name: string): string | undefined => stringOf(record.get(name));
    const [queue, exchange = '', reason = 'unknown'] = [textOf('queue'), textOf('exchange'), textOf('reason')];
    const [routingKey = ''] = stringsOf(record.get('routing-keys'));
    if (queue === undefined || ![queue, exchange, routingKey, reason].every(fitsShortString)) return [];
    const time = record.get('time');
    const firstAtMs = time?.type === 'T' && time.value <= MAX_DATE_SECONDS ? 1000 * Number(time.value) : undefined;
    return { queue, exchange, routingKey, reason, count: integerOf(record.get('count')) ?? 1, firstAtMs };
  });
}

function firstRecord({ message, queue, reason }: Death, nowMs: number): FieldTable {
  const { ttlMs } = message;
  return new Map([
    ...(ttlMs === undefined ? [] : [['original-expiration', field.string(String(ttlMs))] as const]),
    ['count', field.long(1)],
    ['reason', field.string(reason)],
    ['queue', field.string(queue)],
    ['time', field.timestamp(Math.floor(nowMs / 1000))],
    ['exchange', field.string(message.exchange)],
    ['routing-keys', field.array(visibleKeys(message).map(field.string))],
  ]);
}

/**
 * Returns all keys but one occurrence of each `BCC` key. RabbitMQ removes the first, which matters if a key repeats.
 */
function visibleKeys({ routingKey, copyKeys }: Message): string[] {
  const { cc = [], bcc = [] } = copyKeys ?? {};
  const toStrike = new Map<string, number>();
  for (const key of bcc) toStrike.set(key, (toStrike.get(key) ?? 0) + 1);
  return [routingKey, ...cc, ...bcc].filter((key) => {
    const left = toStrike.get(key) ?? 0;
    toStrike.set(key, left - 1);
    return left <= 0;
  });
}

function countedAgain(record: FieldTable): FieldTable {
  return new Map(record).set('count', field.long((integerOf(record.get('count')) ?? 0) + 1));
}

function queuesSinceLastRejection(history: FieldTable[]): Set<string> {
  const queues = new Set<string>();
  for (const record of history) {
    if (stringOf(record.get('reason')) === 'rejected') break;
    queues.add(stringOf(record.get('queue')) ?? '');
  }
  return queues;
}

function tablesOf(array: Field | undefined): FieldTable[] {
  return array?.type === 'A' ? array.value.flatMap((element) => (element.type === 'F' ? [element.value] : [])) : [];
}
