import { NO_BYTES } from '../../message/bytes.ts';
import { encodeText } from '../../message/text.ts';
import type { Writer } from '../../message/writer.ts';
import type { SocketOutbox } from '../shared/outbox.ts';

const [LF, BACKSLASH] = [10, 92];
/** By byte, the letter that follows its backslash. Many clients end a frame at any NUL, so that is dropped. */
const ESCAPES = new Uint8Array(256);
for (const pair of ['\nn', '\rr', ':c', '\\\\']) ESCAPES[pair.charCodeAt(0)] = pair.charCodeAt(1);

export const VERSIONS = ['1.0', '1.1', '1.2'] as const;
export type StompVersion = (typeof VERSIONS)[number];

/** Writes text that has only ASCII, and needs no escapes. */
export function writeAscii(writer: Writer, text: string): void {
  const at = writer.reserve(text.length);
  const { buffer } = writer;
  for (let index = 0; index < text.length; index++) buffer[at + index] = text.charCodeAt(index);
}

export function writeEscaped(writer: Writer, bytes: Buffer, start = 0, end = bytes.length): void {
  let plainStart = start;
  for (let at = start; at < end; at++) {
    const byte = bytes[at] as number;
    const letter = ESCAPES[byte] as number;
    if (letter === 0 && byte !== 0) continue;
    writer.raw(bytes, plainStart, at);
    if (byte !== 0) writer.short((BACKSLASH << 8) | letter);
    plainStart = at + 1;
  }
  writer.raw(bytes, plainStart, end);
}

export function writeHeader(writer: Writer, name: string, value: string): void {
  writeAscii(writer, name);
  writeAscii(writer, ':');
  if (/^[\w.,/ -]*$/.test(value)) writeAscii(writer, value);
  else writeEscaped(writer, encodeText(value));
  writer.octet(LF);
}

/** Writes one client's frames. */
export class FrameWriter {
  readonly writer: Writer;

  constructor(
    private readonly outbox: SocketOutbox,
    private readonly endsWithNewline: boolean,
  ) {
    this.writer = outbox.frames.writer;
  }

  send(command: string, headers: Record<string, string | undefined>, body = NO_BYTES): void {
    writeAscii(this.writer, `${command}\n`);
    for (const [name, value] of Object.entries(headers)) if (value !== undefined) writeHeader(this.writer, name, value);
    this.endFrame(body, 0);
  }

  /** Without an id, the client has asked for none. */
  receipt(id: string | undefined): void {
    if (id === undefined) return;
    writeAscii(this.writer, 'RECEIPT\n');
    writeHeader(this.writer, 'receipt-id', id);
    this.endFrame(NO_BYTES, 0);
  }

  error(message: string, detail: string, more: Record<string, string> = {}): void {
    this.send(
      'ERROR',
      { message, 'content-type': 'text/plain', version: VERSIONS.join(), ...more },
      encodeText(detail),
    );
  }

  /** Ends the headers, and adds the body, which is the rest of `bytes`. */
  endFrame(bytes: Buffer, bodyOffset: number): void {
    const { writer, outbox } = this;
    if (bytes.length > bodyOffset) {
      writeAscii(writer, 'content-length:');
      writeAscii(writer, String(bytes.length - bodyOffset));
      writer.octet(LF);
    }
    writer.octet(LF);
    outbox.frames.append(bytes, bodyOffset);
    writer.octet(0);
    if (this.endsWithNewline) writer.octet(LF);
    outbox.schedule();
  }
}
