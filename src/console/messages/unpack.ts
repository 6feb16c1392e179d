/** A few kilobytes can unpack to gigabytes. */
export const MAX_UNPACKED_BYTES = 64_000_000;

export type Bytes = Uint8Array<ArrayBuffer>;

/** Publishers often leave `content_encoding` out, so gzip is known by its first bytes. */
export function packingOf(bytes: Uint8Array, contentEncoding: unknown): 'gzip' | 'deflate' | undefined {
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) return 'gzip';
  return contentEncoding === 'deflate' || contentEncoding === 'zlib' ? 'deflate' : undefined;
}

/** Returns undefined if the bytes are not of that format, or unpack to more than the limit. */
export function unpack(bytes: Bytes, format: 'gzip' | 'deflate'): Promise<Bytes | undefined> {
  let size = 0;
  const limiter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      size += chunk.length;
      if (size > MAX_UNPACKED_BYTES) output.error();
      else output.enqueue(chunk);
    },
  });
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream(format)).pipeThrough(limiter);
  return new Response(unpacked).arrayBuffer().then(
    (buffer) => new Uint8Array(buffer),
    () => undefined,
  );
}
