/** A message's encoded properties, followed by its body. */
export interface Content {
  readonly bytes: Buffer;
  readonly bodyOffset: number;
}

export function contentOf(properties: Buffer, body: Uint8Array): Content {
  return { bytes: Buffer.concat([properties, body]), bodyOffset: properties.length };
}
