/** A message's encoded properties, followed by its body. */
export interface Content {
  readonly bytes: Buffer;
  readonly bodyOffset: number;
  /**
   * Only for a message that came by AMQP 1.0: its encoded sections, without the header and without the body's bytes.
   * It is Latin-1 text, because a string keeps no larger buffer in memory.
   */
  readonly sections?: string | undefined;
}

export function contentOf(properties: Buffer, body: Uint8Array): Content {
  return { bytes: Buffer.concat([properties, body]), bodyOffset: properties.length };
}

export function contentSize({ bytes, sections }: Content): number {
  return sections === undefined ? bytes.length : bytes.length + sections.length;
}
