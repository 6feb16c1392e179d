import fc from 'fast-check';
import { expect, test } from 'vitest';
import { contentOf } from '../../../../src/message/content.ts';
import { FrameParser } from '../../../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameWriter } from '../../../../src/protocols/amqp091/codec/frame-writer.ts';
import { FrameType } from '../../../../src/protocols/amqp091/codec/generated/protocol.ts';
import * as arbitrary from '../../../support/arbitraries.ts';

/** The frames in these chunks, and the error that ended them if there was one. */
function parse(chunks: Buffer[], maxPayloadBytes = 131_072) {
  const frames: { type: number; channel: number; payload: string }[] = [];
  const parser = new FrameParser(maxPayloadBytes, (type, channel, { buffer, offset, end }) => {
    frames.push({ type, channel, payload: buffer.toString('hex', offset, end) });
  });
  try {
    for (const chunk of chunks) parser.push(chunk);
    return { frames };
  } catch (error) {
    return { frames, error: String(error) };
  }
}

function split(bytes: Buffer, cuts: number[]): Buffer[] {
  const ends = [...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
}

const traffic = fc
  .array(fc.tuple(fc.nat(65_535), fc.oneof(arbitrary.method, arbitrary.bytes(300), fc.constant(null))), {
    minLength: 1,
  })
  .map((items) => {
    const writer = new FrameWriter(64);
    for (const [channel, item] of items) {
      if (item === null) writer.heartbeat();
      else if (Buffer.isBuffer(item)) writer.content(channel, contentOf(Buffer.alloc(2), item));
      else writer.method(channel, item);
    }
    return Buffer.concat(writer.take());
  });

test('the frames are the same wherever the input is split', () => {
  fc.assert(
    fc.property(traffic, fc.array(fc.nat()), (bytes, cuts) => {
      const whole = parse([bytes]);
      expect(whole.error).toBeUndefined();
      expect(whole.frames.reduce((sum, { payload }) => sum + 8 + payload.length / 2, 0)).toBe(bytes.length);
      expect(parse(split(bytes, cuts))).toEqual(whole);
      expect(parse([...bytes].map((byte) => Buffer.of(byte)))).toEqual(whole);
    }),
  );
});

test('so is the error, in damaged input', () => {
  fc.assert(
    fc.property(traffic, fc.nat(), fc.nat(255), fc.array(fc.nat()), (bytes, at, byte, cuts) => {
      bytes[at % bytes.length] = byte;
      expect(parse(split(bytes, cuts))).toEqual(parse([bytes]));
    }),
  );
});

test('an oversized frame is refused on its header alone', () => {
  expect(parse([Buffer.of(3, 0, 1, 0xff, 0xff, 0xff, 0xff)]).error).toContain('a frame of 4294967295 bytes is larger');
});

test.each([0, 1, 32_760, 32_761, 100_000])('a body of %i bytes is cut to fit frame-max', (size) => {
  const body = Buffer.from(Array.from({ length: size }, (_, index) => index % 251));
  const writer = new FrameWriter(32_768);
  writer.content(1, contentOf(Buffer.alloc(2), body));

  const pieces = parse(writer.take(), 32_760).frames.filter(({ type }) => type === FrameType.body);

  expect(pieces).toHaveLength(Math.ceil(size / 32_760));
  expect(pieces.map(({ payload }) => payload).join('')).toBe(body.toString('hex'));
});
