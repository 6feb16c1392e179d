// A second reading of what a client sent: whole, with no chunks, no channels' state and no broker. It has its own
// framing and content rules, and borrows only the decoding of one payload, which the codec's tests check.

import { readProperties } from '../../src/message/properties.ts';
import { Reader } from '../../src/message/reader.ts';
import { FRAME_END, readMethod } from '../../src/protocols/amqp091/codec/frame-parser.ts';
import { BASIC_CLASS_ID } from '../../src/protocols/amqp091/codec/frame-writer.ts';
import { FrameType } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { inAmqpTerms, ProtocolError } from '../../src/protocols/amqp091/codec/protocol-error.ts';
import type { Ending } from './ending.ts';
import { CHANNEL_OFFSET, PAYLOAD_OFFSET, SIZE_OFFSET } from './frames.ts';
import { FRAME_MAX } from './sessions.ts';

/** By channel: the header, or the bytes of body, that a publish still owes. */
type Debts = Map<number, 'header' | number>;

/** How the form of what follows a good handshake ends the connection, unless its meaning does so sooner. */
export function endingByForm(bytes: Buffer): Ending {
  const debts: Debts = new Map();
  for (let start = 0; start + PAYLOAD_OFFSET <= bytes.length; ) {
    const size = bytes.readUInt32BE(start + SIZE_OFFSET);
    const end = start + PAYLOAD_OFFSET + size;
    if (size > FRAME_MAX) return 501;
    if (end >= bytes.length) break;
    if (bytes[end] !== FRAME_END) return 501;
    const [type, channel] = [bytes.readUInt8(start), bytes.readUInt16BE(start + CHANNEL_OFFSET)];
    try {
      const ending = judgeFrame(type, channel, new Reader(bytes, start + PAYLOAD_OFFSET, end), debts);
      if (ending !== 'open') return ending;
    } catch (thrown) {
      const error = inAmqpTerms(thrown);
      if (!(error instanceof ProtocolError)) throw error;
      return error.scope === 'socket' ? 'dropped' : error.code;
    }
    start = end + 1;
  }
  return 'open';
}

function judgeFrame(type: number, channel: number, payload: Reader, debts: Debts): Ending {
  if (type === FrameType.heartbeat) return channel === 0 ? 'open' : 505;
  if (type < FrameType.method || type > FrameType.body) return 501;
  const debt = debts.get(channel) ?? 0;
  if (type !== (debt === 0 ? FrameType.method : debt === 'header' ? FrameType.header : FrameType.body)) return 505;

  if (debt === 'header') {
    if (payload.short() !== BASIC_CLASS_ID) return 505;
    payload.skip(2);
    debts.set(channel, payload.longlong());
    readProperties(payload);
    return payload.remaining > 0 ? 501 : 'open';
  }
  if (debt > 0) {
    debts.set(channel, debt - payload.remaining);
    return payload.remaining > debt ? 501 : 'open';
  }
  const { name } = readMethod(payload);
  if (channel === 0) return name === 'connection.close' ? 'left' : name === 'connection.update-secret' ? 'open' : 504;
  if (name === 'basic.publish') debts.set(channel, 'header');
  return 'open';
}
