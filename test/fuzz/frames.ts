// Frames as separate buffers, so that a mutation can drop, repeat or damage any one of them.
import { type Fields, method } from '../../compat/wire-client.ts';
import type { Properties } from '../../src/message/generated/properties.ts';
import { writeProperties } from '../../src/message/properties.ts';
import { Writer } from '../../src/message/writer.ts';
import { FRAME_END, FRAME_OVERHEAD_BYTES } from '../../src/protocols/amqp091/codec/frame-parser.ts';
import { BASIC_CLASS_ID } from '../../src/protocols/amqp091/codec/frame-writer.ts';
import { writeMethod } from '../../src/protocols/amqp091/codec/generated/encode.ts';
import { FrameType, type Method, type MethodName } from '../../src/protocols/amqp091/codec/generated/protocol.ts';

export const CHANNEL_OFFSET = 1;
export const SIZE_OFFSET = 3;
export const PAYLOAD_OFFSET = 7;

const writer = new Writer(64 * 1024);

function framed(type: number, channel: number, writePayload: () => void): Buffer {
  writer.octet(type);
  writer.short(channel);
  const mark = writer.beginSized();
  writePayload();
  writer.endSized(mark);
  writer.octet(FRAME_END);
  return writer.take();
}

export const rawFrame = (type: number, channel: number, payload: Buffer = Buffer.alloc(0)) =>
  framed(type, channel, () => writer.raw(payload, 0, payload.length));

export const payloadOf = (frame: Buffer) => frame.subarray(PAYLOAD_OFFSET, -1);

/** The same frame around another payload, with a size that is true. */
export const withPayload = (frame: Buffer, payload: Buffer) =>
  rawFrame(frame.readUInt8(0), frame.readUInt16BE(CHANNEL_OFFSET), payload);

const blanks = new Map<MethodName, Method>();

/** Fields that are not given are zero, false or empty. */
export function methodFrame<Name extends MethodName>(channel: number, name: Name, fields: Fields<Name> = {}): Buffer {
  const blank = blanks.get(name) ?? method(name);
  blanks.set(name, blank);
  return framed(FrameType.method, channel, () => writeMethod(writer, Object.assign({}, blank, fields)));
}

export const headerFrame = (channel: number, bodyBytes: number, properties: Properties = {}) =>
  framed(FrameType.header, channel, () => {
    writer.long(BASIC_CLASS_ID << 16);
    writer.longlong(bodyBytes);
    writeProperties(writer, properties);
  });

export function contentFrames(channel: number, properties: Properties, body: Buffer, frameMax: number): Buffer[] {
  const frames = [headerFrame(channel, body.length, properties)];
  const step = frameMax - FRAME_OVERHEAD_BYTES;
  for (let start = 0; start < body.length; start += step) {
    frames.push(rawFrame(FrameType.body, channel, body.subarray(start, start + step)));
  }
  return frames;
}
