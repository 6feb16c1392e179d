// Turns a SEND frame into a message. It writes the properties' bytes directly, because this is on every message's way.
import type { Submission } from '../../message/admission.ts';
import { copyBytes } from '../../message/bytes.ts';
import { FLAG, summarizeProperties } from '../../message/properties.ts';
import { Reader } from '../../message/reader.ts';
import { Writer } from '../../message/writer.ts';
import type { Destination } from './destination.ts';
import type { Frame, Headers } from './frame-parser.ts';
import { writeAscii } from './frame-writer.ts';
import { flagOf, numberOf, shortTextOf } from './headers.ts';
import { PERSISTENT_MODE, PROPERTY_HEADERS } from './properties.ts';

const LONG_STRING = 'S'.charCodeAt(0);
const KEPT_BYTES = 16 * 1024;
/** By header, its property's flag. The destination is not kept. Any other header goes into the table. */
const FLAGS = new Map([
  ...PROPERTY_HEADERS.flatMap(({ header, flag }) => (header ? [[header, flag] as const] : [])),
  ['destination', 0],
]);

export class SubmissionEncoder {
  private readonly writer = new Writer();

  /** `replyTo` takes the place of that header. */
  encode(frame: Frame, input: Buffer, { exchange, routingKey }: Destination, replyTo: string | undefined): Submission {
    const { writer } = this;
    // A frame that was refused may have left some bytes.
    if (writer.length > 0) writer.take();
    writer.recycle(KEPT_BYTES);
    this.writeProperties(frame.headers, replyTo);
    const [bodyOffset, bodyBytes] = [writer.length, frame.bodyEnd - frame.bodyStart];
    const bytes = Buffer.allocUnsafe(bodyOffset + bodyBytes);
    copyBytes(writer.take(), 0, bodyOffset, bytes, 0);
    copyBytes(input, frame.bodyStart, frame.bodyEnd, bytes, bodyOffset);
    const summary = summarizeProperties(new Reader(bytes, 0, bodyOffset));
    return { exchange, routingKey, summary, bytes, bodyOffset, bodyBytes };
  }

  private writeProperties(headers: Headers, replyTo: string | undefined): void {
    const { writer } = this;
    let flags = FLAG.headers;
    for (const name of headers.keys()) flags |= FLAGS.get(name) ?? 0;
    if (flags & FLAG.deliveryMode && !flagOf(headers.get('persistent'))) flags &= ~FLAG.deliveryMode;
    writer.short(flags);
    for (const { flag, type, header } of PROPERTY_HEADERS) {
      if ((flags & flag) === 0) continue;
      const value = (flag === FLAG.replyTo ? replyTo : headers.get(header)) as string;
      if (type === 'table') this.writeTable(headers);
      else if (type === 'shortstr') writer.shortstr(shortTextOf(header, value));
      else if (type === 'timestamp') writer.longlong(numberOf(header, value, 0));
      else writer.octet(flag === FLAG.deliveryMode ? PERSISTENT_MODE : numberOf(header, value, 0, 255));
    }
  }

  private writeTable(headers: Headers): void {
    const { writer } = this;
    const mark = writer.beginSized();
    for (const [name, value] of headers) {
      if (FLAGS.has(name)) continue;
      writer.shortstr(shortTextOf(name, name, 'named with'));
      writer.octet(LONG_STRING);
      if (/^[ -~]*$/.test(value)) {
        writer.long(value.length);
        writeAscii(writer, value);
      } else {
        writer.longstr(value);
      }
    }
    writer.endSized(mark);
  }
}
