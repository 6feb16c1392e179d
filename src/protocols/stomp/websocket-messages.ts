import { isUtf8 } from 'node:buffer';
import type { StompSettings } from './settings.ts';

const LF = 10;
const LAST_HEADER = '\ncontent-length:';

/**
 * Cuts the broker's output into one WebSocket message for each frame, which simple clients rely on. It reads the bytes,
 * because a cluster relays them without their boundaries.
 */
export class MessageSplitter {
  private parts: Buffer[] = [];
  private missingBytes = 0;

  constructor(private readonly settings: StompSettings) {}

  split(chunk: Buffer): { data: Buffer; binary: boolean }[] {
    this.parts.push(chunk);
    this.missingBytes -= chunk.length;
    if (this.missingBytes > 0) return [];
    const bytes = this.parts.length === 1 ? chunk : Buffer.concat(this.parts);
    const messages = [];
    let [start, end] = [0, 0];
    for (; start < bytes.length; start = end) {
      end = this.endOfFrame(bytes, start);
      if (end > bytes.length) break;
      const data = bytes.subarray(start, end);
      // A browser would close the connection for a text message that is not UTF-8.
      messages.push({ data, binary: this.settings.webSocketFrames === 'binary' || !isUtf8(data) });
    }
    this.parts = start < bytes.length ? [bytes.subarray(start)] : [];
    this.missingBytes = end - bytes.length;
    return messages;
  }

  /** Past the end of the bytes, if the frame is unfinished. The broker writes `content-length` last, for any body. */
  private endOfFrame(bytes: Buffer, start: number): number {
    if (bytes[start] === LF) return start + 1;
    const headEnd = bytes.indexOf('\n\n', start, 'latin1');
    if (headEnd < 0) return bytes.length + 1;
    const lastLine = bytes.toString('latin1', Math.max(start, bytes.lastIndexOf(LF, headEnd - 1)), headEnd);
    const bodyBytes = lastLine.startsWith(LAST_HEADER) ? Number(lastLine.slice(LAST_HEADER.length)) : 0;
    return headEnd + 2 + bodyBytes + (this.settings.endsFramesWithNewline ? 2 : 1);
  }
}
