// A message as an AMQP 1.0 consumer sees it, and whether its AMQP 0-9-1 form says as much.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { admit, type Submission, summarizeAllowingTextCopyKeys } from '../../message/admission.ts';
import { DESCRIPTORS, described } from '../../message/amqp10/composite.ts';
import { Decoder } from '../../message/amqp10/decoder.ts';
import { encodeValue } from '../../message/amqp10/encoder.ts';
import { withSectionsThatFit } from '../../message/amqp10/imported.ts';
import { parseMessage } from '../../message/amqp10/incoming.ts';
import { encodeMessage } from '../../message/amqp10/outgoing.ts';
import { dataSize, enters, Sections } from '../../message/amqp10/sections.ts';
import { amqp, lookUp, type Pair, textOf } from '../../message/amqp10/value.ts';
import type { Content } from '../../message/content.ts';
import { bodyOf, bodySize, propertiesOf } from '../../message/message.ts';
import { COUNT_HEADERS, Delivery, OFFSET_HEADER } from '../delivery.ts';

/** The source adds these to each delivery. */
const DELIVERY_ANNOTATIONS = ['x-exchange', 'x-routing-key', OFFSET_HEADER, ...COUNT_HEADERS];
/** Leveret makes this from the header `x-death`, with times in whole seconds. */
const DEATHS = 'x-opt-deaths';
const TTL = 2;
const FIRST_ACQUIRER = 3;

const hashOf = (...parts: (string | Buffer)[]): string =>
  parts.reduce((hash, part) => hash.update(part), createHash('sha256')).digest('base64url');

/** The same for both forms of a message. An id that is a UUID loses its capitals in AMQP 1.0. */
export const keyOf = (content: Content): string =>
  hashOf(`${propertiesOf(content).messageId?.toLowerCase()}:`, bodyOf(content));

export class Amqp10Form {
  readonly key: string;
  /** Whether a quorum queue had the message back before this reading. */
  readonly wasReturned: boolean;
  readonly hasTtl: boolean;
  private readonly isFirstDelivery: boolean;
  /** Without the body's bytes, and without what the source added for this delivery. It is Latin-1 text, as in `Content`. */
  private readonly sections: string;

  constructor(encoded: Buffer) {
    const message = parseMessage(encoded);
    const { header, annotations, keptStart, bareStart } = message;
    const content = message.submission('', '');
    const own = annotations.filter(([key]) => !DELIVERY_ANNOTATIONS.includes(String(textOf(key))));
    const bare = String(content.sections).slice(bareStart - keptStart);
    this.key = keyOf(content);
    this.hasTtl = header.number(TTL) !== undefined;
    this.isFirstDelivery = header.boolean(FIRST_ACQUIRER) === true;
    this.wasReturned = !this.isFirstDelivery && COUNT_HEADERS.some((name) => lookUp(annotations, name));
    this.sections =
      own.length === 0 ? bare : encodeValue(described('message-annotations', amqp.map(own))).toString('latin1') + bare;
  }

  equals(other: Amqp10Form): boolean {
    return this.key === other.key && this.sections === other.sections;
  }

  /** Returns the delivery with what its AMQP 0-9-1 form lacks, or undefined if no message in Leveret has both forms. */
  complete(delivery: Delivery): Delivery | undefined {
    const { message } = delivery;
    const submission = { ...message, summary: summarizeAllowingTextCopyKeys(message), bodyBytes: bodySize(message) };
    const sections = this.followsFrom(submission) ? undefined : this.sections;
    if (sections !== undefined && withSectionsThatFit(submission, sections).sections === undefined) return undefined;
    // This reading has made the source mark the message as redelivered.
    return new CompletedDelivery({ ...message, sections }, delivery.tag, !this.isFirstDelivery, 'classic');
  }

  /** Whether Leveret's own conversion of the AMQP 0-9-1 form has all of this one. */
  private followsFrom(submission: Submission): boolean {
    const decoder = new Decoder(Buffer.from(this.sections, 'latin1'));
    const wanted = new Sections(decoder);
    if (!enters(decoder, DESCRIPTORS.data)) return false;
    dataSize(decoder);
    // What remains is a further data section, or a footer.
    if (decoder.remaining > 0) return false;
    const [beforeBody] = encodeMessage(admit(submission, 0), false);
    const { properties, applicationProperties, annotations } = new Sections(new Decoder(beforeBody as Buffer));
    const annotated = wanted.annotations.filter(([key]) => textOf(key) !== DEATHS);
    return (
      wanted.properties.values.every((value, at) => value === null || isDeepStrictEqual(value, properties.at(at))) &&
      hasAll(applicationProperties, wanted.applicationProperties) &&
      hasAll(annotations, annotated)
    );
  }
}

function hasAll(pairs: readonly Pair[], wanted: readonly Pair[]): boolean {
  const values = new Map(pairs.map(([key, value]) => [textOf(key), value]));
  return wanted.every(([key, value]) => isDeepStrictEqual(values.get(textOf(key)), value));
}

class CompletedDelivery extends Delivery {
  /** Two messages may differ in nothing but their sections. */
  override fingerprint(): string {
    const [plain, { sections }] = [super.fingerprint(), this.message];
    return sections === undefined ? plain : hashOf(plain, sections).slice(0, plain.length);
  }
}
