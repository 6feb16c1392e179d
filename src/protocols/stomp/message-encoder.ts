import { NO_BYTES } from '../../message/bytes.ts';
import type { Message } from '../../message/message.ts';
import { FLAG } from '../../message/properties.ts';
import { Reader } from '../../message/reader.ts';
import { skipField } from '../../message/table.ts';
import { encodeText, equalsAscii } from '../../message/text.ts';
import { Writer } from '../../message/writer.ts';
import { formatDestination, PREFIXES, REPLY_QUEUE } from './destination.ts';
import { type FrameWriter, writeAscii, writeEscaped, writeHeader } from './frame-writer.ts';
import { PERSISTENT_MODE, PROPERTY_HEADERS } from './properties.ts';

const [LF, COLON] = [10, 58];
const [LONG_STRING, INTEGER, LONG_INTEGER] = Buffer.from('SIl');

export interface MessageIdentity {
  /** Undefined for a subscription without an id. */
  readonly subscription: string | undefined;
  /** A `message-id` is this, followed by the delivery tag. */
  readonly idPrefix: string;
  /** Whether the id is repeated in an `ack` header. */
  readonly hasAckHeader: boolean;
}

/** Writes one subscription's MESSAGE frames, straight from the bytes of each message's properties. */
export class MessageEncoder {
  private readonly idPrefix: Buffer;
  /** All that comes before the id, while messages have this exchange and key. */
  private head = NO_BYTES;
  private exchange: string | undefined = undefined;
  private routingKey = '';

  constructor(
    private readonly frames: FrameWriter,
    private readonly identity: MessageIdentity,
  ) {
    const writer = new Writer();
    writeEscaped(writer, encodeText(identity.idPrefix));
    this.idPrefix = writer.take();
  }

  write(deliveryTag: number, message: Message, redelivered: boolean): void {
    const { writer } = this.frames;
    const tag = String(deliveryTag);
    if (message.exchange !== this.exchange || message.routingKey !== this.routingKey) this.encodeHead(message);
    writer.raw(this.head);
    writeAscii(writer, tag);
    writeAscii(writer, redelivered ? '\nredelivered:true\n' : '\nredelivered:false\n');
    if (this.identity.hasAckHeader) {
      writeAscii(writer, 'ack:');
      writer.raw(this.idPrefix);
      writeAscii(writer, tag);
      writer.octet(LF);
    }
    writeProperties(writer, new Reader(message.bytes, 0, message.bodyOffset));
    this.frames.endFrame(message.bytes, message.bodyOffset);
  }

  private encodeHead({ exchange, routingKey }: Message): void {
    const { subscription } = this.identity;
    const writer = new Writer();
    writeAscii(writer, 'MESSAGE\n');
    if (subscription !== undefined) writeHeader(writer, 'subscription', subscription);
    writeHeader(writer, 'destination', formatDestination(exchange, routingKey));
    writeAscii(writer, 'message-id:');
    writer.raw(this.idPrefix);
    this.head = writer.take();
    this.exchange = exchange;
    this.routingKey = routingKey;
  }
}

/** The table comes last, so that a property counts before an entry of the same name. */
function writeProperties(writer: Writer, reader: Reader): void {
  const { buffer } = reader;
  const flags = reader.short();
  let [tableStart, tableEnd] = [0, 0];
  for (const { flag, type, header } of PROPERTY_HEADERS) {
    if ((flags & flag) === 0) continue;
    if (type === 'table') {
      tableStart = reader.skip(reader.long());
      tableEnd = reader.offset;
      continue;
    }
    if (header === '') break;
    writeAscii(writer, header);
    writer.octet(COLON);
    if (type === 'shortstr') {
      const start = reader.skip(reader.octet());
      if (flag === FLAG.replyTo && !isDestination(buffer, start, reader.offset)) writeAscii(writer, REPLY_QUEUE);
      writeEscaped(writer, buffer, start, reader.offset);
    } else {
      const number = type === 'timestamp' ? reader.timestamp() : reader.octet();
      writeAscii(writer, flag === FLAG.deliveryMode && number === PERSISTENT_MODE ? 'true' : String(number));
    }
    writer.octet(LF);
  }
  writeTable(writer, reader.reset(buffer, tableStart, tableEnd));
}

/** As in RabbitMQ, only strings and the two usual kinds of integer become headers. */
function writeTable(writer: Writer, reader: Reader): void {
  const { buffer } = reader;
  while (reader.remaining > 0) {
    const nameStart = reader.skip(reader.octet());
    const nameEnd = reader.offset;
    const type = buffer[nameEnd];
    skipField(reader);
    if (type !== LONG_STRING && type !== INTEGER && type !== LONG_INTEGER) continue;
    // A NUL is dropped, which could make another name read as `content-length`.
    if (equalsAscii('content-length', buffer, nameStart, nameEnd) || hasNul(buffer, nameStart, nameEnd)) continue;
    // A subscriber would take this for the property, which the broker has checked.
    if (equalsAscii('user-id', buffer, nameStart, nameEnd)) continue;
    writeEscaped(writer, buffer, nameStart, nameEnd);
    writer.octet(COLON);
    if (type === LONG_STRING) writeEscaped(writer, buffer, nameEnd + 5, reader.offset);
    else
      writeAscii(
        writer,
        String(type === INTEGER ? buffer.readInt32BE(nameEnd + 1) : buffer.readBigInt64BE(nameEnd + 1)),
      );
    writer.octet(LF);
  }
}

function hasNul(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (bytes[at] === 0) return true;
  return false;
}

function isDestination(bytes: Buffer, start: number, end: number): boolean {
  for (const prefix of PREFIXES)
    if (equalsAscii(prefix, bytes, start, Math.min(end, start + prefix.length))) return true;
  return false;
}
