import type { Clock } from '../../runtime/clock.ts';
import { setImmediate } from '../../runtime/real-time.ts';
import { FRAME_END } from './codec/frame-parser.ts';
import { FrameType } from './codec/generated/protocol.ts';
import type { Outbox } from './outbox.ts';

/** A read of this size comes from a client that is sending in bulk, and so is not waiting. */
const BULK_BYTES = 16 * 1024;
/** A heartbeat that arrives this soon after one of ours is an answer to it. */
const ECHO_MS = 250;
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
  private writesBeforeRead = 0;
  private sentAtMs = -Infinity;
  private isScheduled = false;
  private isStopped = false;

  constructor(
    private readonly outbox: Outbox,
    private readonly clock: Clock,
  ) {}

  /** Call it after any command that could make a channel expect output. */
  watch(channel: Watched): void {
    this.channels.add(channel);
  }

  forget(channel: Watched): void {
    this.channels.delete(channel);
  }

  /** Call it before the chunk is parsed, while an ack in it still has a delivery to show that the client reads. */
  beforeRead(chunk: Buffer): void {
    if (this.isStopped || chunk.length >= BULK_BYTES) return;
    if (isHeartbeatAt(chunk, 0) || isHeartbeatAt(chunk, chunk.length - HEARTBEAT_FRAME.length)) {
      // Some clients answer every heartbeat. Their next write would then wait for TCP to acknowledge that answer.
      if (this.clock.nowMs() - this.sentAtMs < ECHO_MS) this.stop();
    } else if (this.isClientReading()) {
      this.writesBeforeRead = this.outbox.writes;
      if (!this.isScheduled) setImmediate(this.answerIfSilent);
      this.isScheduled = true;
    }
  }

  stop(): void {
    this.isStopped = true;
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
    if (this.isStopped || outbox.writes !== this.writesBeforeRead || outbox.unsentBytes > 0) return;
    this.sentAtMs = this.clock.nowMs();
    outbox.heartbeat();
  };
}

function isHeartbeatAt(chunk: Buffer, start: number): boolean {
  return (
    chunk[start] === FrameType.heartbeat &&
    HEARTBEAT_FRAME.equals(chunk.subarray(start, start + HEARTBEAT_FRAME.length))
  );
}
