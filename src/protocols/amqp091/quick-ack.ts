import { setImmediate } from '../../runtime/real-time.ts';
import { FRAME_END } from './codec/frame-parser.ts';
import { FrameType } from './codec/generated/protocol.ts';
import type { Outbox } from './outbox.ts';

/** A read of this size comes from a client that is sending in bulk, and so is not waiting. */
const BULK_BYTES = 16 * 1024;
const HEARTBEAT_FRAME = Buffer.from([FrameType.heartbeat, 0, 0, 0, 0, 0, 0, FRAME_END]);

interface Watched {
  readonly expectsOutput: boolean;
}

/**
 * Answers a small read with a heartbeat if nothing else does. A client that leaves Nagle's algorithm on, as amqplib
 * does, holds each small write until TCP has acknowledged the one before. The kernel delays that by 40 ms unless it has
 * something to send, and Node cannot set `TCP_QUICKACK`.
 *
 * Only a client that is known to read gets these. Closing a socket with unread bytes discards what it has yet to send.
 */
export class QuickAck {
  /** Includes every channel that expects output. */
  private readonly channels = new Set<Watched>();
  private writesBeforeRead: number | undefined = undefined;
  private isScheduled = false;

  constructor(private readonly outbox: Outbox) {}

  /** Call it after any command that could make a channel expect output. */
  watch(channel: Watched): void {
    this.channels.add(channel);
  }

  forget(channel: Watched): void {
    this.channels.delete(channel);
  }

  /** Call it before the chunk is parsed, while the ack in it still has a delivery to show that the client reads. */
  beforeRead(chunk: Buffer): void {
    if (chunk.length >= BULK_BYTES || !this.isClientReading() || endsInHeartbeat(chunk)) return;
    this.writesBeforeRead = this.outbox.writes;
    if (!this.isScheduled) setImmediate(this.answerIfSilent);
    this.isScheduled = true;
  }

  /** Nothing may follow a connection's close. */
  stop(): void {
    this.writesBeforeRead = undefined;
  }

  private isClientReading(): boolean {
    for (const channel of this.channels) {
      if (channel.expectsOutput) return true;
      this.channels.delete(channel);
    }
    return false;
  }

  private readonly answerIfSilent = (): void => {
    const { outbox } = this;
    this.isScheduled = false;
    if (outbox.writes === this.writesBeforeRead && outbox.unsentBytes === 0) outbox.heartbeat();
  };
}

/** Some clients answer each heartbeat with one of their own, and that exchange would never end. */
function endsInHeartbeat(chunk: Buffer): boolean {
  const start = chunk.length - HEARTBEAT_FRAME.length;
  return chunk[start] === FrameType.heartbeat && HEARTBEAT_FRAME.compare(chunk, start) === 0;
}
