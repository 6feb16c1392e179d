// Mistakes that have one right answer, which is written down here and owes nothing to the broker's decoder.
import { type Field, field, tableOf } from '../../src/message/field.ts';
import { MAX_TABLE_DEPTH } from '../../src/message/table.ts';
import { PROTOCOL_HEADER } from '../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameType } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import type { Ending } from './ending.ts';
import { headerFrame, methodFrame, payloadOf, rawFrame, withPayload } from './frames.ts';
import { CHANNEL_MAX, FRAME_MAX, startOk, tuneOk } from './sessions.ts';

export type Mistake = readonly [name: string, ending: Ending, ...frames: Buffer[]];

/** No session uses it. */
const CHANNEL = 9;
const open = methodFrame(CHANNEL, 'channel.open');
const publish = methodFrame(CHANNEL, 'basic.publish');
const qos = methodFrame(CHANNEL, 'basic.qos');
const body = (bytes: number) => rawFrame(FrameType.body, CHANNEL, Buffer.alloc(bytes));
const withHeader = (value: Field) => headerFrame(CHANNEL, 0, { headers: tableOf({ value }) });
const nested = (depth: number): Field => field.array(depth > 1 ? [nested(depth - 1)] : []);
const lastOctetAs = (bytes: Buffer, octet: number) => Buffer.concat([bytes.subarray(0, -1), Buffer.of(octet)]);
const emptyHeader = withHeader({ type: 'V', value: null });
const tooManyOpens = Array.from({ length: CHANNEL_MAX + 1 }, (_, index) => methodFrame(100 + index, 'channel.open'));

/** Each may follow any session that has left its connection open. */
export const SESSION_MISTAKES: Mistake[] = [
  ['a wrong end octet', 501, lastOctetAs(open, 0)],
  ['the start of an oversized frame', 501, body(FRAME_MAX + 1).subarray(0, 7)],
  ['an unknown frame type', 501, rawFrame(9, 0)],
  ['a method cut short', 501, open, withPayload(qos, payloadOf(qos).subarray(0, -1))],
  ['bytes after a method', 501, open, withPayload(qos, Buffer.concat([payloadOf(qos), Buffer.of(0)]))],
  ['a name that is not UTF-8', 501, open, methodFrame(CHANNEL, 'queue.declare', { queue: '\udcff' })],
  ['a body longer than announced', 501, open, publish, headerFrame(CHANNEL, 1), body(2)],
  ['headers nested too deep', 501, open, publish, withHeader(nested(MAX_TABLE_DEPTH))],
  ['an unknown method', 'dropped', rawFrame(FrameType.method, CHANNEL, Buffer.of(0, 60, 0, 255))],
  ['an unknown field type', 'dropped', open, publish, withPayload(emptyHeader, lastOctetAs(payloadOf(emptyHeader), 1))],
  ["a method of the server's", 503, open, methodFrame(CHANNEL, 'basic.qos-ok')],
  ['a channel that is not open', 504, qos],
  ['a channel opened twice', 504, open, open],
  ['a second handshake', 504, tuneOk()],
  ['a header with no method', 505, open, headerFrame(CHANNEL, 0)],
  ['a body with no header', 505, open, publish, body(1)],
  ['a method amid content', 505, open, publish, headerFrame(CHANNEL, 2), body(1), qos],
  ['content on channel 0', 505, headerFrame(0, 0)],
  ['a heartbeat on a channel', 505, rawFrame(FrameType.heartbeat, CHANNEL)],
  ['too many channels', 530, ...tooManyOpens],
  ['an immediate publish', 540, open, methodFrame(CHANNEL, 'basic.publish', { immediate: true }), emptyHeader],
  ['a prefetch size', 540, open, methodFrame(CHANNEL, 'basic.qos', { prefetchSize: 1 })],
];

const loggedIn = [PROTOCOL_HEADER, startOk()];
const wrongPassword = { response: Buffer.from('\0guest\0wrong') };

/** Each is a connection's whole traffic. */
export const HANDSHAKE_MISTAKES: Mistake[] = [
  ['another protocol', 'redirected', Buffer.from('GET / HTTP/1.1\r\n\r\n')],
  ['a wrong password', 403, PROTOCOL_HEADER, startOk(wrongPassword)],
  ['an unknown mechanism', 'dropped', PROTOCOL_HEADER, startOk({ mechanism: 'constructor' })],
  ['a malformed response', 'dropped', PROTOCOL_HEADER, startOk({ mechanism: 'AMQPLAIN' })],
  ['no login', 'dropped', PROTOCOL_HEADER, tuneOk()],
  ['a frame-max below the minimum', 'dropped', ...loggedIn, tuneOk({ frameMax: 4095 })],
  ['a channel-max above the offer', 'dropped', ...loggedIn, tuneOk({ channelMax: 65_535 })],
  ['a channel before the vhost', 505, ...loggedIn, tuneOk(), open],
  ['an unknown vhost', 530, ...loggedIn, tuneOk(), methodFrame(0, 'connection.open', { virtualHost: '__proto__' })],
];
