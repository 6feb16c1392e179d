// What a shovel changes in each message.
import type { Broker } from '../../core/broker/broker.ts';
import type { GivenParameter } from '../../core/broker/link-parameters.ts';
import { type FieldTable, field } from '../../message/field.ts';
import type { Properties } from '../../message/generated/properties.ts';
import { propertiesOf } from '../../message/message.ts';
import type { MqttFacts } from '../../message/mqtt-facts.ts';
import { decodeForwarded, encodeForwarded, isValidString } from '../../message/mqtt-properties.ts';
import { tableFrom } from '../../message/plain.ts';
import type { LinkMessage } from '../ends/end.ts';
import { withHop, withLinkProperties } from '../headers.ts';
import type { EndDefinition, ShovelDefinition } from './definition.ts';

export type Converter = (message: LinkMessage) => LinkMessage;

/** The queue, or the exchange and its key, under RabbitMQ's names. Those that are not set are undefined. */
export function endpointOf(side: 'src' | 'dest', end: EndDefinition, separator: '-' | '_') {
  const { queue, exchange, exchangeKey = side === 'src' && exchange !== undefined ? '' : undefined } = end;
  return {
    [[side, 'queue'].join(separator)]: queue,
    [[side, 'exchange'].join(separator)]: exchange,
    [[side, 'exchange', 'key'].join(separator)]: side === 'src' && queue !== undefined ? undefined : exchangeKey,
  };
}

/** Unless the shovel adds headers or sets properties, a message's bytes are passed on untouched. */
export function converterFor(
  { clusterName, clocks }: Broker,
  { name, vhost }: GivenParameter,
  definition: ShovelDefinition,
  uris: { readonly source: string; readonly destination: string },
): Converter {
  const { source, destination, addsForwardHeaders, addsTimestampHeader, properties: overrides } = definition;
  const { queue, exchange, exchangeKey } = destination;
  const readdress: Converter = (original) => ({
    exchange: queue === undefined ? (exchange ?? original.exchange) : '',
    routingKey: queue ?? exchangeKey ?? original.routingKey,
    bytes: original.bytes,
    bodyOffset: original.bodyOffset,
    sections: original.sections,
    mqtt: original.mqtt,
  });
  if (!addsForwardHeaders && !addsTimestampHeader && Object.keys(overrides).length === 0) return readdress;

  const isLocal = destination.protocol === 'local';
  const identity = { 'shovelled-by': clusterName, 'shovel-type': 'dynamic', 'shovel-name': name };
  const hop = tableFrom({
    ...identity,
    'shovel-vhost': vhost,
    'src-uri': uris.source,
    'dest-uri': uris.destination,
    ...endpointOf('src', source, '-'),
    ...endpointOf('dest', destination, '-'),
  });
  const annotations = Object.entries(identity).map(([key, text]) => [`x-opt-${key}`, field.string(text)] as const);
  const withForwardHeaders = (headers: FieldTable | undefined): FieldTable =>
    isLocal ? new Map([...(headers ?? []), ...annotations]) : withHop(headers, 'x-shovelled', hop);
  return (message) => {
    const properties = { ...propertiesOf(message), ...overrides };
    if (addsForwardHeaders) properties.headers = withForwardHeaders(properties.headers);
    if (addsTimestampHeader) {
      const nowMs = clocks.message.nowMs();
      const [key, time] = isLocal ? ['x-opt-shovelled-timestamp', nowMs] : ['x-shovelled-timestamp', nowMs / 1000];
      properties.headers = new Map(properties.headers).set(key, field.long(Math.floor(time)));
    }
    // An AMQP 1.0 message's own sections would hide the properties that are set here. Added headers become annotations.
    const sections = Object.keys(overrides).length === 0 ? message.sections : undefined;
    const mqtt = message.mqtt && overridden(message.mqtt, overrides);
    return { ...withLinkProperties(readdress(message), properties), sections, mqtt };
  };
}

/** An MQTT subscriber gets these properties in place of the converted ones, so they are overridden too. */
function overridden(facts: MqttFacts, { contentType, correlationId }: Properties): MqttFacts {
  if (contentType === undefined && correlationId === undefined) return facts;
  const properties = decodeForwarded(facts.properties);
  if (contentType !== undefined) properties.contentType = isValidString(contentType) ? contentType : undefined;
  if (correlationId !== undefined) properties.correlationData = correlationId;
  return { ...facts, properties: encodeForwarded(properties) };
}
