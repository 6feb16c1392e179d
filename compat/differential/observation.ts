// Describes a step's arrivals, leaving out whatever may differ between two correct brokers (see allowances.ts).
import { type Field, type FieldTable, field, stringOf } from '../../src/message/field.ts';
import type { Method } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { tagsRaced } from './bookkeeping.ts';
import type { Reading } from './probe.ts';
import type { Arrival, Queue, Session } from './session.ts';
import { show } from './show.ts';
import { withoutStreamLosses } from './stream-losses.ts';

/** Each pattern matches a reply text up to where RabbitMQ continues with an Erlang term. */
const BEFORE_ERLANG_TERM = [
  /^PRECONDITION_FAILED - invalid arg '[^']*' for queue '[^']*' in vhost '[^']*'( of queue type \w+)?: /,
  /^PRECONDITION_FAILED - invalid expiration '[^']*': /,
  /^PRECONDITION_FAILED - invalid message: /,
  /^PRECONDITION_FAILED - Invalid x-match field (value |type \w+)/,
];

const ERLANG_WORD = /<<"(\w+)">>/;

export function describeArrivals(session: Session, arrivals: Arrival[]): string[] {
  const lines: [orderingKey: string, text: string][] = [];
  for (const id of new Set(arrivals.map(({ on }) => on))) {
    const received = arrivals.filter(({ on }) => on === id);
    const raced = tagsRaced(received.map(({ method }) => method));
    const racedTags: number[] = [];
    for (const arrival of received) {
      let method = withoutIncidentals(session, arrival.method);
      if (raced && method.name === 'basic.deliver') {
        racedTags.push(method.deliveryTag);
        method = { ...method, deliveryTag: 0 };
      }
      const properties = withoutStreamLosses(arrival.properties);
      const headers = properties.headers && normaliseHeaders(properties.headers);
      if (headers && 'redelivered' in method && mayCarryOldCount(session, headers)) {
        headers.delete('x-delivery-count');
        method = { ...method, redelivered: false };
      }
      const text = show({ method, properties: { ...properties, headers }, body: arrival.body });
      lines.push([`${id} ${session.names.fromWire(orderingKeyOf(method))}`, `${id} ${session.names.fromWire(text)}`]);
    }
    if (raced) lines.push([`${id} tags`, `${id} those deliveries took the tags ${racedTags.join(', ')}`]);
  }
  return lines.sort(([left], [right]) => compare(left, right)).map(([, text]) => text);
}

export function describeReadings(session: Session, readings: Map<Queue, Reading>): string[] {
  return [...readings].map(([queue, reading]) => {
    if (typeof reading === 'string') return `${queue.name} is ${reading}`;
    if (queue.stream) return `${queue.name} has consumers=${reading.consumers}`;
    return `${queue.name} has ready=${reading.ready} consumers=${miscountsConsumers(session, queue) ? '?' : reading.consumers}`;
  });
}

/** Order is compared only among methods with the same key. */
function orderingKeyOf(method: Method): string {
  if ('consumerTag' in method) return `consumer ${method.consumerTag}`;
  return 'channel';
}

function withoutIncidentals(session: Session, method: Method): Method {
  if (method.name === 'queue.declare-ok') {
    const queue = session.queues.get(session.names.fromWire(method.queue));
    if (queue?.stream) return { ...method, messageCount: 0 };
    return queue && miscountsConsumers(session, queue) ? { ...method, consumerCount: 0 } : method;
  }
  if (method.name !== 'channel.close' && method.name !== 'connection.close') return method;
  const start = BEFORE_ERLANG_TERM.map((pattern) => pattern.exec(method.replyText)?.[0]).find(Boolean);
  return { ...method, replyText: start ? `${start}…` : method.replyText.replace(ERLANG_WORD, '$1') };
}

function miscountsConsumers(session: Session, queue: Queue): boolean {
  if (!queue.quorum) return false;
  return [...session.channels.values()].some(({ unsettled, consumers }) =>
    unsettled.some((held) => held.queue === queue && ![...consumers.values()].some((live) => live === held.consumer)),
  );
}

function mayCarryOldCount({ names, quorumNames }: Session, headers: FieldTable): boolean {
  const deaths = headers.get('x-death');
  const queues =
    deaths?.type === 'A' ? deaths.value.map((death) => death.type === 'F' && stringOf(death.value.get('queue'))) : [];
  return headers.has('x-delivery-count') && queues.some((queue) => queue && quorumNames.has(names.fromWire(queue)));
}

function normaliseHeaders(headers: FieldTable): Map<string, Field> {
  const sorted = new Map([...headers].sort(([left], [right]) => compare(left, right)));
  const deaths = sorted.get('x-death');
  return deaths?.type === 'A' ? sorted.set('x-death', field.array(deaths.value.map(withoutTime))) : sorted;
}

function withoutTime(death: Field): Field {
  if (death.type !== 'F' || death.value.get('time')?.type !== 'T') return death;
  return field.table(new Map(death.value).set('time', field.timestamp(0)));
}

const compare = (left: string, right: string): number => Number(left > right) - Number(left < right);
