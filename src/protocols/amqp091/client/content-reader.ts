import { copyBytes } from '../../../message/bytes.ts';
import type { Content } from '../../../message/content.ts';
import type { Reader } from '../../../message/reader.ts';
import type { MethodOf } from '../codec/generated/protocol.ts';

export type Announcement = MethodOf<'basic.deliver' | 'basic.return' | 'basic.get-ok'>;

/** The class and the weight, which start a content header. */
const CLASS_AND_WEIGHT_BYTES = 4;

/** Joins the frames of each message that a broker sends, and copies its bytes once. */
export class ContentReader {
  private method: Announcement | undefined;
  private content: Content | undefined;
  private filledBytes = 0;

  constructor(
    private readonly onMessage: (method: Announcement, content: Content) => void,
    private readonly maxBodyBytes = Infinity,
  ) {}

  announce(method: Announcement): void {
    if (this.method) throw new Error(`the broker sent ${method.name} in the middle of a message`);
    this.method = method;
  }

  onHeader(payload: Reader): void {
    if (!this.method || this.content) throw new Error('the broker sent content that no method announced');
    payload.skip(CLASS_AND_WEIGHT_BYTES);
    const bodyBytes = payload.longlong();
    if (bodyBytes > this.maxBodyBytes)
      throw new Error(`the broker sent a message of ${bodyBytes} bytes, and the limit is ${this.maxBodyBytes}`);
    this.content = { bytes: Buffer.allocUnsafe(payload.remaining + bodyBytes), bodyOffset: payload.remaining };
    this.filledBytes = 0;
    this.onBody(payload);
  }

  onBody({ buffer, offset, end }: Reader): void {
    const { method, content, filledBytes } = this;
    if (!method || !content) throw new Error('the broker sent content that no method announced');
    this.filledBytes += end - offset;
    if (this.filledBytes > content.bytes.length) throw new Error('the broker sent a longer body than it announced');
    copyBytes(buffer, offset, end, content.bytes, filledBytes);
    if (this.filledBytes < content.bytes.length) return;
    this.method = this.content = undefined;
    this.onMessage(method, content);
  }
}
