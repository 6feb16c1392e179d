import fc from 'fast-check';
import { expect, test } from 'vitest';
import { frameOf } from '../../../compat/protocols/stomp/wire.ts';
import { InputBuffer } from '../../../src/protocols/shared/input-buffer.ts';
import { FrameParser, MAX_HEAD_BYTES, MAX_HEADERS } from '../../../src/protocols/stomp/frame-parser.ts';
import { DEFAULT_STOMP_SETTINGS } from '../../../src/protocols/stomp/settings.ts';
import { MessageSplitter } from '../../../src/protocols/stomp/websocket-messages.ts';

const escaped = (text: string) =>
  text.replace(/[\\:\n\r]/g, (raw) => `\\${{ ':': 'c', '\n': 'n', '\r': 'r' }[raw] ?? raw}`);
const text = fc.string({ unit: fc.constantFrom('a', 'é', '🐇', ':', '\\', '\n', '\r', ' ') });
const frame = fc.record({
  name: text,
  value: text,
  body: fc.uint8Array().map(Buffer.from),
  gap: fc.constantFrom('', '\n', '\r\n'),
});
const inPieces = (bytes: Buffer, size: number) =>
  Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
    bytes.subarray(index * size, (index + 1) * size),
  );

/** Each read lies in one buffer that the next read overwrites, as a socket's does. */
function parseAll(reads: Buffer[], maxFrameBytes = 1_000_000) {
  const [parser, input, shared] = [new FrameParser(maxFrameBytes), new InputBuffer(), Buffer.alloc(100_000)];
  const frames = [];
  for (const read of reads) {
    input.push(shared.subarray(0, read.copy(shared)));
    while (input.mayHoldFrame) {
      const end = parser.parse(input.bytes, input.offset);
      input.wantedBytes = end === input.offset ? parser.wantedBytes : 0;
      const { command, headers, bodyStart, bodyEnd } = parser;
      if (end > input.offset && command)
        frames.push({ headers: [...headers], body: Buffer.from(input.bytes.subarray(bodyStart, bodyEnd)) });
      input.offset = end;
    }
    input.keep();
    shared.fill(7, 0, read.length);
  }
  return frames;
}

test('frames are the same however their bytes are cut', () => {
  const property = fc.property(fc.array(frame, { maxLength: 4 }), fc.integer({ min: 1, max: 60 }), (frames, size) => {
    const sized = (body: Buffer) => (body.includes(0) ? [['content-length', String(body.length)]] : []);
    const wire = frames.flatMap(({ name, value, body, gap }) => [
      frameOf('SEND', Object.fromEntries([[escaped(name), escaped(value)], ...sized(body)]), body),
      Buffer.from(gap),
    ]);

    expect(parseAll(inPieces(Buffer.concat(wire), size))).toEqual(
      frames.map(({ name, value, body }) => ({ headers: [[name, value], ...sized(body)], body })),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([
  ['a head without an end', `SEND\nh:${'v'.repeat(MAX_HEAD_BYTES)}`, /larger than the limit of 65536/],
  ['many headers', `SEND\n${Array.from({ length: MAX_HEADERS + 1 }, (_, n) => `${n}:\n`).join('')}`, /more than 1000/],
  ['many repeats of one header', `SEND\n${':\n'.repeat(MAX_HEADERS + 1)}`, /more than 1000/],
  ['a size that is only announced', 'SEND\ncontent-length:99999999999999999999\n\n', /max_frame_size/],
  ['a body without an end', `SEND\n\n${'x'.repeat(80_000)}`, /max_frame_size/],
  ['a negative size', 'SEND\ncontent-length:-5\n\n', /not a whole number/],
])('%s is refused before the frame ends', (_, bytes, cause) => {
  expect(() => parseAll(inPieces(Buffer.from(bytes), 1000), 70_000)).toThrow(cause);
});

test('output that comes in any pieces leaves as one WebSocket message for each frame', () => {
  const body = Buffer.from([0, 10, 10, 255]);
  const frames = [
    frameOf('RECEIPT', { 'receipt-id': 'é' }),
    Buffer.alloc(0),
    frameOf('MESSAGE', { 'content-length': 4 }, body),
  ];
  const sent = frames.map((frame) => Buffer.concat([frame, Buffer.from('\n')]));
  for (let size = 1; size < 70; size++) {
    const splitter = new MessageSplitter(DEFAULT_STOMP_SETTINGS);

    const messages = inPieces(Buffer.concat(sent), size).flatMap((piece) => splitter.split(piece));

    expect(messages).toEqual(sent.map((data, index) => ({ data, binary: index === 2 })));
  }
});
