// Copies what clients publish and are given to `amq.rabbitmq.trace`, in a vhost whose firehose is on.

import { type Field, type FieldTable, field } from '../../message/field.ts';
import { PROPERTIES } from '../../message/generated/properties.ts';
import { bodyOf, type Message, propertiesOf } from '../../message/message.ts';
import { tableFrom } from '../../message/plain.ts';
import { snakeCase } from '../../message/properties.ts';
import { fitsShortString } from '../../message/text.ts';
import type { Sink } from '../queue/sink.ts';
import { TRACE_EXCHANGE } from '../vhost/built-in-exchanges.ts';
import type { ChannelContext } from './context.ts';

export function tracePublish(channel: ChannelContext, message: Message, sinks: readonly Sink[]): void {
  trace(channel, 'publish', message.exchange, message, { routed_queues: sinks.map(({ name }) => name) });
}

export function traceDelivery(channel: ChannelContext, queue: string, message: Message, redelivered: boolean): void {
  // Tracing the delivery of a trace message would loop for ever.
  if (message.exchange !== TRACE_EXCHANGE)
    trace(channel, 'deliver', queue, message, { redelivered: Number(redelivered) });
}

function trace({ session, number }: ChannelContext, kind: string, name: string, message: Message, more: object): void {
  const { vhost, access, info, limits } = session;
  vhost.internalPublisher.publish(TRACE_EXCHANGE, () => {
    const { cc = [], bcc = [] } = message.copyKeys ?? {};
    const facts = tableFrom({
      exchange_name: message.exchange,
      routing_keys: [message.routingKey, ...cc, ...bcc],
      node: limits.nodeName,
      vhost: vhost.name,
      connection: info.peer.name,
      channel: number,
      user: access.user.name,
      ...more,
    });
    const headers = new Map(facts).set('properties', field.table(propertyTableOf(message)));
    // A long name does not fit into a routing key together with the prefix.
    const routingKey = fitsShortString(`${kind}.${name}`) ? `${kind}.${name}` : kind;
    return { routingKey, properties: { headers }, body: bodyOf(message) };
  });
}

function propertyTableOf(message: Message): FieldTable {
  const properties = propertiesOf(message);
  const table = new Map<string, Field>();
  for (const { name } of PROPERTIES) {
    const value = properties[name];
    if (value !== undefined) table.set(snakeCase(name), fieldOf(value));
  }
  return table;
}

function fieldOf(value: string | number | bigint | FieldTable): Field {
  if (typeof value === 'string') return field.string(value);
  if (typeof value === 'bigint') return { type: 'l', value: BigInt.asIntN(64, value) };
  return typeof value === 'number' ? field.long(value) : field.table(value);
}
