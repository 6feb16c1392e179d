// The packets that are not on a message's way. `mqtt-packet` gets each one whole, after its size has been checked.
import mqttPacket, { type IConnectPacket, type Packet } from 'mqtt-packet';
import { readBinary } from '../../../message/mqtt-properties.ts';
import { Reader } from '../../../message/reader.ts';
import { Writer } from '../../../message/writer.ts';
import { errorText } from '../../../runtime/startup-error.ts';
import { type MessageProperties, readMessageProperties } from './message-properties.ts';
import { readVarInt, type Version, writeVarInt } from './primitives.ts';
import { malformed } from './reasons.ts';

// Otherwise its first packet makes 65,536 buffers, one for each number, and keeps them.
Object.assign(mqttPacket.writeToStream, { cacheNumbers: false });

/** The reader is at what follows the packet's length. The result shares no memory with the reader's buffer. */
export function parsePacket(firstByte: number, { buffer, offset, end }: Reader, version: Version): Packet {
  const whole = new Writer(end - offset + 8);
  whole.octet(firstByte);
  writeVarInt(whole, end - offset);
  whole.raw(buffer, offset, end);
  let parsed: Packet | undefined;
  try {
    // An 'error' event without a listener is thrown.
    const parser = mqttPacket.parser({ protocolVersion: version });
    parser.on('packet', (packet) => (parsed = packet));
    parser.parse(whole.take());
  } catch (error) {
    throw malformed(errorText(error));
  }
  if (!parsed) throw malformed('a packet is cut short');
  return parsed;
}

export function encodePacket(packet: Packet, version: Version): Buffer {
  return mqttPacket.generate(packet, { protocolVersion: version });
}

/** A number among a packet's properties. `mqtt-packet` gives a list for one that repeats, and -1 for one that is cut short. */
export function numberIn<Name extends string>(
  properties: Partial<Record<Name, unknown>> | undefined,
  name: Name,
  min = 0,
): number | undefined {
  const value: unknown = properties?.[name];
  if (value === undefined || (typeof value === 'number' && value >= min)) return value;
  throw malformed(`the property ${name} is repeated, cut short, or below ${min}`);
}

/** Reads them again from the CONNECT's bytes, to keep the order of the user properties. */
export function willPropertiesOf(
  { will, protocolVersion }: IConnectPacket,
  { buffer, offset, end }: Reader,
): MessageProperties | undefined {
  if (!will || protocolVersion !== 5) return undefined;
  const reader = new Reader(buffer, offset, end);
  const versionFlagsAndKeepAlive = 4;
  readBinary(reader);
  reader.skip(versionFlagsAndKeepAlive);
  reader.skip(readVarInt(reader));
  readBinary(reader);
  return readMessageProperties(reader);
}
