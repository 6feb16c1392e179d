import type { Content } from '../../src/message/content.ts';

/** A body repeats its message's number, so that any change to it shows. */
export function bodyOf(id: number, size: number): Buffer {
  return Buffer.alloc(size + 8, `${String(id).padStart(7)};`);
}

export function bodyIn({ bytes, bodyOffset }: Content): Buffer {
  return bytes.subarray(bodyOffset);
}

export function idOf(body: Buffer): number {
  return Number(body.toString('latin1', 0, 7));
}
