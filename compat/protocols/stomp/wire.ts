// STOMP frames as a client writes and reads them. It shares no code with the broker.

export type Headers = Record<string, string | number | boolean>;

export interface WireFrame {
  command: string;
  /** As they were on the wire, with their escapes. */
  lines: string[];
  headers: Record<string, string>;
  body: Buffer;
}

/** Headers are written as they are given, so that a test can send any escape. */
export function frameOf(command: string, headers: Headers = {}, body: string | Buffer = ''): Buffer {
  const lines = Object.entries(headers).map(([name, value]) => `${name}:${value}\n`);
  return Buffer.concat([Buffer.from(`${command}\n${lines.join('')}\n`), Buffer.from(body), Buffer.from([0])]);
}

export class WireReader {
  /** The line ends between frames, including the one that follows each frame. */
  lineEnds = 0;
  private rest: Buffer = Buffer.alloc(0);

  push(chunk: Buffer): WireFrame[] {
    this.rest = Buffer.concat([this.rest, chunk]);
    const frames: WireFrame[] = [];
    for (;;) {
      for (; this.rest[0] === 10; this.rest = this.rest.subarray(1)) this.lineEnds++;
      const headEnd = this.rest.indexOf('\n\n');
      if (headEnd < 0) return frames;
      const [command, ...lines] = this.rest.toString('utf8', 0, headEnd).split('\n');
      const headers = Object.fromEntries(lines.toReversed().map((line) => line.split(':')));
      const end = headEnd + 2 + Number(headers['content-length'] ?? 0);
      if (end >= this.rest.length) return frames;
      if (this.rest[end] !== 0) throw new Error(`a ${command} frame does not end with NUL`);
      frames.push({ command, lines, headers, body: this.rest.subarray(headEnd + 2, end) });
      this.rest = this.rest.subarray(end + 1);
    }
  }
}
