// The properties of a PUBLISH or a will. `mqtt-packet` keeps user properties in an object, which loses their order.
import { NO_BYTES } from '../../../message/bytes.ts';
import type { Reader } from '../../../message/reader.ts';
import { Writer } from '../../../message/writer.ts';
import { readBinary, readString, readVarInt, writeBinary } from './primitives.ts';
import { MqttError, malformed, Reason } from './reasons.ts';

const MAX_PROPERTIES_BYTES = 128 * 1024;

export const PropertyId = {
  payloadFormat: 1,
  messageExpiry: 2,
  contentType: 3,
  responseTopic: 8,
  correlationData: 9,
  subscriptionId: 11,
  willDelay: 24,
  topicAlias: 35,
  userProperty: 38,
} as const;

/** What a subscriber gets just as it was published. */
export interface ForwardedProperties {
  payloadFormat?: number | undefined;
  contentType?: string | undefined;
  responseTopic?: string | undefined;
  /** Any bytes, in the form of `decodeText`. */
  correlationData?: string | undefined;
  readonly userProperties: [name: string, value: string][];
}

export interface MessageProperties extends ForwardedProperties {
  expirySeconds?: number;
  topicAlias?: number;
  willDelaySeconds?: number;
}

/** Returns undefined if there are none. */
export function readMessageProperties(reader: Reader): MessageProperties | undefined {
  const length = readVarInt(reader);
  if (length === 0) return undefined;
  if (length > MAX_PROPERTIES_BYTES)
    throw new MqttError(
      Reason.packetTooLarge,
      `properties take ${length} bytes, and the limit is ${MAX_PROPERTIES_BYTES}`,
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
  if (id === PropertyId.userProperty) into.userProperties.push([readString(reader), readString(reader)]);
  else if (id === PropertyId.payloadFormat) into.payloadFormat = Number(reader.octet() !== 0);
  else if (id === PropertyId.messageExpiry) into.expirySeconds = reader.long();
  else if (id === PropertyId.contentType) into.contentType = readString(reader);
  else if (id === PropertyId.responseTopic) into.responseTopic = readString(reader);
  else if (id === PropertyId.correlationData) into.correlationData = readBinary(reader);
  else if (id === PropertyId.topicAlias) into.topicAlias = reader.short();
  else if (id === PropertyId.willDelay) into.willDelaySeconds = reader.long();
  else throw malformed(`a message cannot have the property ${id}`);
}

/** Without their length, so that more can be added for each subscriber. */
export function encodeForwarded(properties: ForwardedProperties): Buffer {
  const writer = new Writer();
  if (properties.payloadFormat !== undefined) {
    writer.octet(PropertyId.payloadFormat);
    writer.octet(properties.payloadFormat);
  }
  for (const name of ['contentType', 'responseTopic', 'correlationData'] as const) {
    const value = properties[name];
    if (value === undefined) continue;
    writer.octet(PropertyId[name]);
    writeBinary(writer, value);
  }
  for (const [name, value] of properties.userProperties) {
    writer.octet(PropertyId.userProperty);
    writeBinary(writer, name);
    writeBinary(writer, value);
  }
  // The copy leaves the writer's spare room behind, which no budget would count.
  return writer.length > 0 ? Buffer.from(writer.take()) : NO_BYTES;
}
