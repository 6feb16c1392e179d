import type { Random } from '../../compat/differential/generator/random.ts';
import { CHANNEL_OFFSET, PAYLOAD_OFFSET, payloadOf, SIZE_OFFSET, withPayload } from './frames.ts';

/** Changes the list at a place. The buffers in it may be shared, so none is written to. */
type Mutation = (frames: Buffer[], at: number, random: Random) => void;

const TELLING_OCTETS = [0, 1, 0x7f, 0x80, 0xce, 0xff, ...Buffer.from('AFSxlV')] as const;

const replacing =
  (change: (copy: Buffer, random: Random) => Buffer): Mutation =>
  (frames, at, random) => {
    const frame = frames[at] as Buffer;
    // An earlier mutation may have left too little of it.
    if (frame.length > PAYLOAD_OFFSET) frames[at] = change(Buffer.from(frame), random);
  };

const editing = (edit: (copy: Buffer, random: Random) => void) =>
  replacing((copy, random) => {
    edit(copy, random);
    return copy;
  });

function flipBit(bytes: Buffer, random: Random): void {
  const at = random.below(bytes.length);
  if (bytes.length > 0) bytes[at] = bytes.readUInt8(at) ^ (1 << random.below(8));
}

function setOctet(bytes: Buffer, random: Random): void {
  if (bytes.length > 0) bytes[random.below(bytes.length)] = random.pick(TELLING_OCTETS);
}

function setSize(frame: Buffer, random: Random): void {
  const { length } = payloadOf(frame);
  frame.writeUInt32BE(random.pick([0, length >> 1, length + 1, 4096, 4097, 2 ** 31, 2 ** 32 - 1]), SIZE_OFFSET);
}

const head = (bytes: Buffer, random: Random) => bytes.subarray(0, random.below(bytes.length));
const tail = (bytes: Buffer, random: Random) => bytes.subarray(random.below(bytes.length));

/** Most leave the framing whole, since nothing is read after a fault in that. */
const MUTATIONS: [weight: number, mutation: Mutation][] = [
  [8, editing((frame, random) => flipBit(payloadOf(frame), random))],
  [4, editing((frame, random) => setOctet(payloadOf(frame), random))],
  [2, editing(flipBit)],
  [1, editing(setSize)],
  [1, editing((frame, random) => frame.writeUInt8(random.pick([0, 1, 2, 3, 4, 8, 255])))],
  [2, editing((frame, random) => frame.writeUInt16BE(random.pick([0, 1, 2, 17, 65_535]), CHANNEL_OFFSET))],
  [1, replacing((frame, random) => withPayload(frame, head(payloadOf(frame), random)))],
  [1, replacing(head)],
  [3, (frames, at) => frames.splice(at, 1)],
  [3, (frames, at, random) => frames.splice(at, 0, ...frames.slice(at, at + random.between(1, 6)))],
  [3, (frames, at, random) => frames.splice(random.between(at, frames.length), 0, ...frames.splice(at, 1))],
  [1, (frames, at, random) => frames.splice(at, Infinity, head(frames[at] as Buffer, random))],
  [
    2,
    (frames, at, random) => {
      const donated = tail(payloadOf(random.pick(frames) as Buffer), random);
      const splice = (frame: Buffer) => withPayload(frame, Buffer.concat([head(payloadOf(frame), random), donated]));
      replacing(splice)(frames, at, random);
    },
  ],
];

export function mutated(original: readonly Buffer[], random: Random): Buffer[] {
  const frames = [...original];
  for (let left = random.pick([1, 1, 1, 2, 4]); left > 0 && frames.length > 0; left--) {
    random.weighted(MUTATIONS)(frames, random.below(frames.length), random);
  }
  return frames;
}
