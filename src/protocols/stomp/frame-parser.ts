import { frameError, syntaxError } from '../../message/errors.ts';
import { decodeName, decodeText, MAX_SHORTSTR_BYTES } from '../../message/text.ts';

export const MAX_HEAD_BYTES = 64 * 1024;
export const MAX_HEADERS = 1000;

const [NUL, LF, CR, COLON, BACKSLASH] = [0, 10, 13, 58, 92];
const UNESCAPED: Record<string, string> = { '\\n': '\n', '\\r': '\r', '\\c': ':', '\\\\': '\\' };

export type Headers = ReadonlyMap<string, string>;

export interface Frame {
  /** Empty for the line ends between frames, which are heart-beats. */
  readonly command: string;
  /** Of repeated headers, the first counts. */
  readonly headers: Headers;
  /** Where the body lies in the bytes that were parsed. */
  readonly bodyStart: number;
  readonly bodyEnd: number;
}

/**
 * Parses one frame at a time, and is itself that frame until the next call. It keeps its place in an unfinished frame, as
 * distances from the frame's start, so no byte is looked at twice however the input is cut.
 */
export class FrameParser implements Frame {
  command = '';
  headers = new Map<string, string>();
  /** With the repeated ones. */
  headerCount = 0;
  bodyStart = 0;
  bodyEnd = 0;
  /** The least size of an unfinished frame. */
  wantedBytes = 0;
  /** STOMP 1.0 clients may put spaces after a header's colon. */
  trimsValues = false;
  private part: 'start' | 'head' | 'body' = 'start';
  /** Where the current line, or the body, begins. */
  private partOffset = 0;
  private searchedBytes = 0;
  private contentLength: number | undefined = undefined;

  constructor(private readonly maxFrameBytes: number) {}

  /** Returns the frame's end, or `start` if it is unfinished. Throws if the frames' boundaries are lost. */
  parse(bytes: Buffer, start: number): number {
    if (this.part === 'start') {
      const end = skipLineEnds(bytes, start);
      this.command = '';
      if (end > start) return end;
      this.headers = new Map();
      this.headerCount = this.partOffset = this.searchedBytes = 0;
      this.part = 'head';
    }
    if (this.part === 'head' && !this.parseHead(bytes, start)) return this.unfinished(bytes, start, 0);
    if (this.part === 'head') return this.skipped(start);
    return this.parseBody(bytes, start);
  }

  /** Returns false if it needs more input. */
  private parseHead(bytes: Buffer, start: number): boolean {
    const limit = Math.min(bytes.length, start + MAX_HEAD_BYTES);
    for (let at = start + this.searchedBytes; at < limit; at++) {
      if (bytes[at] !== LF) continue;
      const lineStart = start + this.partOffset;
      const lineEnd = at > lineStart && bytes[at - 1] === CR ? at - 1 : at;
      this.partOffset = this.searchedBytes = at + 1 - start;
      if (lineEnd === lineStart) return this.endHead();
      if (lineStart === start) this.command = textAt(bytes, lineStart, lineEnd);
      else this.addHeader(bytes, lineStart, lineEnd);
    }
    this.searchedBytes = limit - start;
    if (this.searchedBytes < MAX_HEAD_BYTES) return false;
    throw frameError(`a frame's command and headers are larger than the limit of ${MAX_HEAD_BYTES} bytes`);
  }

  private addHeader(bytes: Buffer, start: number, end: number): void {
    let colon = -1;
    let hasEscapes = false;
    for (let at = end - 1; at >= start; at--) {
      const byte = bytes[at];
      if (byte === COLON) colon = at;
      else if (byte === BACKSLASH) hasEscapes = true;
      else if (byte === CR) throw syntaxError('a header has a carriage return that is not escaped');
    }
    if (colon < 0) throw syntaxError('a header has no colon');
    let name = textAt(bytes, start, colon);
    let value = textAt(bytes, colon + 1, end);
    if (hasEscapes) [name, value] = [unescaped(name), unescaped(value)];
    if (++this.headerCount > MAX_HEADERS) throw frameError(`a frame has more than ${MAX_HEADERS} headers`);
    if (this.headers.has(name)) return;
    this.headers.set(name, this.trimsValues ? withoutIndent(value) : value);
  }

  /** Only SEND may have a body, so any other frame ends at its first NUL. */
  private endHead(): true {
    if (this.command === '') return true;
    const given = this.command === 'SEND' ? this.headers.get('content-length') : undefined;
    if (given !== undefined && !/^ *\d+ *$/.test(given)) throw syntaxError('content-length is not a whole number');
    this.contentLength = given === undefined ? undefined : Number(given);
    this.part = 'body';
    return true;
  }

  /** For a heart-beat whose CR and LF came in two reads. */
  private skipped(start: number): number {
    this.part = 'start';
    return start + this.partOffset;
  }

  private parseBody(bytes: Buffer, start: number): number {
    const { contentLength } = this;
    const bodyStart = start + this.partOffset;
    const end =
      contentLength === undefined ? bytes.indexOf(NUL, start + this.searchedBytes) : bodyStart + contentLength;
    if (end < 0 || end >= bytes.length) {
      this.searchedBytes = bytes.length - start;
      return this.unfinished(bytes, start, end + 1 - start);
    }
    this.checkSize(end + 1 - start);
    if (bytes[end] !== NUL) throw frameError(`no NUL follows the ${contentLength} bytes that content-length announced`);
    this.bodyStart = bodyStart;
    this.bodyEnd = end;
    this.part = 'start';
    return end + 1;
  }

  private unfinished(bytes: Buffer, start: number, knownBytes: number): number {
    this.wantedBytes = Math.max(knownBytes, bytes.length + 1 - start);
    this.checkSize(this.wantedBytes);
    return start;
  }

  private checkSize(frameBytes: number): void {
    if (frameBytes <= this.maxFrameBytes) return;
    throw frameError(`a frame is larger than stomp.max_frame_size, which is ${this.maxFrameBytes} bytes`);
  }
}

export const withoutIndent = (value: string): string => (value.startsWith(' ') ? value.replace(/^ +/, '') : value);

function skipLineEnds(bytes: Buffer, start: number): number {
  let at = start;
  while (at < bytes.length && (bytes[at] === LF || bytes[at] === NUL || (bytes[at] === CR && bytes[at + 1] === LF)))
    at++;
  return at;
}

function textAt(bytes: Buffer, start: number, end: number): string {
  return end - start <= MAX_SHORTSTR_BYTES ? decodeName(bytes, start, end) : decodeText(bytes, start, end);
}

const unescaped = (text: string): string => text.replace(/\\.?/gs, characterOf);

function characterOf(sequence: string): string {
  const character = UNESCAPED[sequence];
  if (character === undefined)
    throw syntaxError('a header has a backslash that is not followed by n, r, c or a backslash');
  return character;
}
