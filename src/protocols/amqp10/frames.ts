import { DESCRIPTORS } from '../../message/amqp10/composite.ts';
import { writeUint, writeValue } from '../../message/amqp10/encoder.ts';
import { Code, type Value } from '../../message/amqp10/value.ts';
import type { Writer } from '../../message/writer.ts';

export const SASL_HEADER = Buffer.from('AMQP\x03\x01\x00\x00', 'latin1');
export const AMQP_HEADER = Buffer.from('AMQP\x00\x01\x00\x00', 'latin1');
export const EMPTY_FRAME = Buffer.from([0, 0, 0, 8, 2, 0, 0, 0]);

export const FRAME_HEADER_BYTES = 8;
export const FrameType = { amqp: 0, sasl: 1 } as const;
/** The `role` of an attach or a disposition. */
export const Role = { sender: false, receiver: true } as const;
export const SenderSettles = { never: 0, always: 1, mixed: 2 } as const;

/** The most that a transfer's frame takes besides its part of the message. */
export const TRANSFER_OVERHEAD_BYTES = 40;

/** The body starts two words into the frame. */
const DATA_OFFSET = 2 << 8;

export function writeFrame(writer: Writer, channel: number, performative: Value, type: number = FrameType.amqp): void {
  const start = writer.length;
  beginFrame(writer, channel, type);
  writeValue(writer, performative);
  setSize(writer, start, 0);
}

export interface TransferFields {
  readonly handle: number;
  readonly isSettled: boolean;
}

/** Writes a transfer up to its part of the message, which the caller appends. The delivery's tag is its id. */
export function writeTransfer(
  writer: Writer,
  channel: number,
  { handle, isSettled }: TransferFields,
  deliveryId: number,
  partBytes: number,
  hasMore: boolean,
): void {
  const start = writer.length;
  beginFrame(writer, channel, FrameType.amqp);
  writer.short(Code.ulong8);
  writer.short((DESCRIPTORS.transfer << 8) | Code.list);
  const mark = writer.beginSized();
  writer.long(6);
  writeUint(writer, handle);
  writeUint(writer, deliveryId);
  writer.short((Code.binary8 << 8) | 4);
  writer.long(deliveryId);
  writer.octet(Code.uint0);
  writer.octet(isSettled ? Code.true : Code.false);
  writer.octet(hasMore ? Code.true : Code.false);
  writer.endSized(mark);
  setSize(writer, start, partBytes);
}

function beginFrame(writer: Writer, channel: number, type: number): void {
  writer.long(0);
  writer.short(DATA_OFFSET | type);
  writer.short(channel);
}

/** A frame's size counts itself, and the bytes that are still to be appended. */
function setSize(writer: Writer, start: number, comingBytes: number): void {
  const written = writer.length - start;
  writer.setLong(writer.reserve(0) - written, written + comingBytes);
}
