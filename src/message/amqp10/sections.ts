// The sections of an AMQP 1.0 message, and what is kept of them beside the message's 0-9-1 form.
import { syntaxError } from '../errors.ts';
import { DESCRIPTORS, Fields, readDescriptor } from './composite.ts';
import { type Decoder, MAX_DECODED_BYTES } from './decoder.ts';
import { amqp, Code, type Pair, type Value } from './value.ts';

/** The fields of the properties section, in order. */
export const PROPERTY_FIELDS = [
  'message-id',
  'user-id',
  'to',
  'subject',
  'reply-to',
  'correlation-id',
  'content-type',
  'content-encoding',
  'absolute-expiry-time',
  'creation-time',
  'group-id',
  'group-sequence',
  'reply-to-group-id',
] as const;

export const Property = Object.fromEntries(PROPERTY_FIELDS.map((name, index) => [name, index])) as Record<
  (typeof PROPERTY_FIELDS)[number],
  number
>;

/** Limits the time that one message's body takes to walk through. */
const MAX_BODY_SECTIONS = 16_384;
const NO_FIELDS = new Fields(undefined, amqp.list([]));

/** A part of a buffer. */
export interface Range {
  readonly start: number;
  readonly end: number;
}

/** A message's sections before its body, decoded, and the places of the others. */
export class Sections {
  header = NO_FIELDS;
  annotations: readonly Pair[] = [];
  properties = NO_FIELDS;
  applicationProperties: readonly Pair[] = [];
  /** Where the message annotations start, or would. The header and delivery annotations before them are not kept. */
  readonly keptStart: number;
  readonly bareStart: number;
  readonly bodyStart: number;

  /** Reads up to the body, and leaves the decoder there. */
  constructor(decoder: Decoder) {
    const start = decoder.offset;
    if (enters(decoder, DESCRIPTORS.header)) this.header = new Fields('header', decoder.value());
    if (enters(decoder, DESCRIPTORS['delivery-annotations'])) decoder.skipValue();
    this.keptStart = decoder.offset;
    if (enters(decoder, DESCRIPTORS['message-annotations'])) this.annotations = pairsOf(decoder.value());
    this.bareStart = decoder.offset;
    if (enters(decoder, DESCRIPTORS.properties)) this.properties = new Fields('properties', decoder.value());
    if (enters(decoder, DESCRIPTORS['application-properties'])) this.applicationProperties = pairsOf(decoder.value());
    this.bodyStart = decoder.offset;
    checkSize(this.bodyStart - start);
  }
}

/** Moves past the next section's descriptor, if that section is this one. */
export function enters(decoder: Decoder, descriptor: number): boolean {
  const { buffer, offset, end } = decoder;
  if (offset === end) return false;
  if (buffer[offset] === Code.described && buffer[offset + 1] === Code.ulong8) {
    if (buffer[offset + 2] !== descriptor) return false;
    decoder.skip(3);
    return true;
  }
  const name = readDescriptor(decoder);
  if (name && DESCRIPTORS[name] === descriptor) return true;
  decoder.offset = offset;
  return false;
}

/** Reads the size of a data section's content, which follows. */
export function dataSize(decoder: Decoder): number {
  const code = decoder.octet();
  if (code !== Code.binary8 && code !== Code.binary) throw syntaxError('a data section must be binary');
  return decoder.size(code);
}

/** Checks the body and the footer. Returns the contents of the data sections, of which another kind of body has none. */
export function readBody(decoder: Decoder): Range[] {
  const data: Range[] = [];
  const start = decoder.offset;
  let count = 0;
  for (; count <= MAX_BODY_SECTIONS && enters(decoder, DESCRIPTORS.data); count++)
    data.push({ start: decoder.skip(dataSize(decoder)), end: decoder.offset });
  if (count === 0 && enters(decoder, DESCRIPTORS['amqp-value'])) decoder.skipValue();
  else if (count === 0)
    for (; count <= MAX_BODY_SECTIONS && enters(decoder, DESCRIPTORS['amqp-sequence']); count++) decoder.skipValue();
  if (count > MAX_BODY_SECTIONS) throw syntaxError(`a body has more than ${MAX_BODY_SECTIONS} sections`);
  const hasBody = decoder.offset > start;
  if (enters(decoder, DESCRIPTORS.footer)) decoder.skipValue();
  if (decoder.remaining > 0) throw syntaxError('a section of the message is unknown or out of order');
  if (!hasBody) throw syntaxError('message has no body');
  return data;
}

export function checkSize(bytes: number): void {
  if (bytes > MAX_DECODED_BYTES)
    throw syntaxError(`the sections around the body take ${bytes} bytes, and may take ${MAX_DECODED_BYTES}`);
}

function pairsOf(section: Value): readonly Pair[] {
  if (section && section.type !== 'map') throw syntaxError('annotations and application properties must be maps');
  return section?.value ?? [];
}
