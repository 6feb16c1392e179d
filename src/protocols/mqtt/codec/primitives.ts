import { isValidString, readBinary } from '../../../message/mqtt-properties.ts';
import type { Reader } from '../../../message/reader.ts';
import type { Writer } from '../../../message/writer.ts';
import { malformed } from './reasons.ts';

/** 3 is MQTT 3.1, and 4 is MQTT 3.1.1. */
export type Version = 3 | 4 | 5;
export type Qos = 0 | 1;

/** The high four bits of a packet's first byte, for the packets that a client may send here. */
export const PacketType = {
  connect: 1,
  publish: 3,
  puback: 4,
  subscribe: 8,
  unsubscribe: 10,
  pingreq: 12,
  disconnect: 14,
} as const;

export const MAX_VAR_INT_BYTES = 4;
export const MAX_VAR_INT = 2 ** (7 * MAX_VAR_INT_BYTES) - 1;

export function readVarInt(reader: Reader): number {
  for (let index = 0, value = 0; index < MAX_VAR_INT_BYTES; index++) {
    const byte = reader.octet();
    value |= (byte & 0x7f) << (7 * index);
    if (byte < 0x80) return value;
  }
  throw malformed(`a length has more than ${MAX_VAR_INT_BYTES} bytes`);
}

export function varIntBytes(value: number): number {
  if (value < 0x80) return 1;
  return value < 0x4000 ? 2 : value < 0x200000 ? 3 : 4;
}

export function writeVarInt(writer: Writer, value: number): void {
  let rest = value;
  for (; rest >= 0x80; rest >>>= 7) writer.octet((rest & 0x7f) | 0x80);
  writer.octet(rest);
}

export function readString(reader: Reader): string {
  const text = readBinary(reader);
  if (!isValidString(text)) throw malformed('a string is not UTF-8, or has a null');
  return text;
}
