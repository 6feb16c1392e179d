// The properties of a PUBLISH or a will. `mqtt-packet` keeps user properties in an object, which loses their order.
import {
  type ForwardedProperties,
  MAX_MQTT_PROPERTIES_BYTES,
  PropertyId,
  readForwarded,
} from '../../../message/mqtt-properties.ts';
import type { Reader } from '../../../message/reader.ts';
import { readString, readVarInt } from './primitives.ts';
import { MqttError, malformed, Reason } from './reasons.ts';

export interface MessageProperties extends ForwardedProperties {
  expirySeconds?: number;
  topicAlias?: number;
  willDelaySeconds?: number;
}

/** Returns undefined if there are none. */
export function readMessageProperties(reader: Reader): MessageProperties | undefined {
  const length = readVarInt(reader);
  if (length === 0) return undefined;
  if (length > MAX_MQTT_PROPERTIES_BYTES)
    throw new MqttError(
      Reason.packetTooLarge,
      `properties take ${length} bytes, and the limit is ${MAX_MQTT_PROPERTIES_BYTES}`,
    );
  const outerEnd = reader.end;
  const start = reader.skip(length);
  const properties: MessageProperties = { userProperties: [] };
  reader.reset(reader.buffer, start, start + length);
  while (reader.remaining > 0) readProperty(reader, properties);
  reader.leave(outerEnd);
  return properties;
}

function readProperty(reader: Reader, into: MessageProperties): void {
  const id = reader.octet();
  if (readForwarded(id, reader, into, readString)) return;
  if (id === PropertyId.messageExpiry) into.expirySeconds = reader.long();
  else if (id === PropertyId.topicAlias) into.topicAlias = reader.short();
  else if (id === PropertyId.willDelay) into.willDelaySeconds = reader.long();
  else throw malformed(`a message cannot have the property ${id}`);
}
