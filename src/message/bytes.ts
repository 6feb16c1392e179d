export const NO_BYTES: Buffer = Buffer.alloc(0);

/** Up to this length, a loop is faster than creating a view and calling into the runtime. */
const LOOP_BYTES = 28;

export function copyBytes(source: Buffer, start: number, end: number, target: Buffer, offset: number): void {
  const length = end - start;
  if (length <= LOOP_BYTES) {
    for (let index = 0; index < length; index++) target[offset + index] = source[start + index] as number;
  } else if (length === source.length) {
    target.set(source, offset);
  } else {
    target.set(new Uint8Array(source.buffer, source.byteOffset + start, length), offset);
  }
}

export const NO_VIEW: DataView = viewOf(NO_BYTES);

export function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/**
 * As `copyBytes`. V8 finds a `DataView`'s memory much faster than a Buffer's, so use it to copy often from one source.
 */
export function copyFromView(source: DataView, start: number, length: number, target: Buffer, offset: number): void {
  if (length > LOOP_BYTES) target.set(new Uint8Array(source.buffer, source.byteOffset + start, length), offset);
  else for (let index = 0; index < length; index++) target[offset + index] = source.getUint8(start + index);
}

/** Moves bytes towards the start of their buffer. The two ranges may overlap. */
export function moveBytes(buffer: Buffer, from: number, length: number, to: number): void {
  if (length > LOOP_BYTES) buffer.copyWithin(to, from, from + length);
  else for (let index = 0; index < length; index++) buffer[to + index] = buffer[from + index] as number;
}

/** Copies the bytes, so that the result does not keep the whole source alive. A small copy lies in Buffer's pool. */
export function ownCopy(source: Buffer, start: number, end: number): Buffer {
  const copy = Buffer.allocUnsafe(end - start);
  copyBytes(source, start, end, copy, 0);
  return copy;
}

export function uint16At(buffer: Buffer, at: number): number {
  return ((buffer[at] as number) << 8) | (buffer[at + 1] as number);
}

export function uint32At(buffer: Buffer, at: number): number {
  return ((uint16At(buffer, at) << 16) | uint16At(buffer, at + 2)) >>> 0;
}

/** Whether the bytes are a slice of Buffer's pool, and so keep a whole slab of it in memory. */
export function isInPool(bytes: Buffer): boolean {
  return bytes.length < Buffer.poolSize / 2 && bytes.buffer.byteLength === Buffer.poolSize;
}

/** As `ownCopy`, but never in Buffer's pool. It is slower, and is for bytes that are kept for long. */
export function unpooledCopyOf(bytes: Buffer): Buffer {
  const copy = Buffer.allocUnsafeSlow(bytes.length);
  copyBytes(bytes, 0, bytes.length, copy, 0);
  return copy;
}
