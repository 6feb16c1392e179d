// The properties of MQTT 5 that stay with a message. They are stored as MQTT encodes them.
import { NO_BYTES } from './bytes.ts';
import { Reader } from './reader.ts';
import { decodeText, encodeText, isWellFormed } from './text.ts';
import { Writer } from './writer.ts';

export const MAX_STRING_BYTES = 0xffff;
export const MAX_MQTT_PROPERTIES_BYTES = 128 * 1024;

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

/** MQTT's strings are UTF-8 without a null. A subscriber that is sent anything else must disconnect. */
export function isValidString(text: string): boolean {
  return isWellFormed(text) && !text.includes('\0');
}

export function fitsBinary(text: string): boolean {
  return encodeText(text).length <= MAX_STRING_BYTES;
}

/** Any bytes, in the form of `decodeText`. */
export function readBinary(reader: Reader): string {
  return decodeText(reader.buffer, reader.skip(reader.short()), reader.offset);
}

function writeBinary(writer: Writer, text: string): void {
  const bytes = encodeText(text);
  writer.short(bytes.length);
  writer.raw(bytes);
}

/** Reads the value that follows the id. Returns false, and reads nothing, if that property is not forwarded. */
export function readForwarded(
  id: number,
  reader: Reader,
  into: ForwardedProperties,
  readString: (reader: Reader) => string,
): boolean {
  if (id === PropertyId.userProperty) into.userProperties.push([readString(reader), readString(reader)]);
  else if (id === PropertyId.payloadFormat) into.payloadFormat = Number(reader.octet() !== 0);
  else if (id === PropertyId.contentType) into.contentType = readString(reader);
  else if (id === PropertyId.responseTopic) into.responseTopic = readString(reader);
  else if (id === PropertyId.correlationData) into.correlationData = readBinary(reader);
  else return false;
  return true;
}

/** Undoes `encodeForwarded`. */
export function decodeForwarded(encoded: Buffer): ForwardedProperties {
  const reader = new Reader(encoded);
  const properties: ForwardedProperties = { userProperties: [] };
  while (reader.remaining > 0) readForwarded(reader.octet(), reader, properties, readBinary);
  return properties;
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
