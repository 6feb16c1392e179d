import { type FieldTable, stringOf } from '../../message/field.ts';
import { setImmediate } from '../../runtime/real-time.ts';
import { FRAME_OVERHEAD_BYTES } from './codec/frame-parser.ts';
import { FrameType } from './codec/generated/protocol.ts';
import type { Outbox } from './outbox.ts';

/** A read of this size comes from a client that is sending in bulk, and so is not waiting. */
const BULK_BYTES = 16 * 1024;
/** The `platform` that amqplib announces. Node's sockets are always being read, and have Nagle's algorithm on. */
const NODE_PLATFORM = /^node\.?js/i;

interface Watched {
  readonly expectsOutput: boolean;
}

/**
 * Answers a small read with a heartbeat if nothing else does. A client that leaves Nagle's algorithm on holds each small
 * write until TCP has acknowledged the one before. Our kernel delays that by 40 ms unless it has something to send, and
 * Node cannot set `TCP_QUICKACK`.
 *
 * A client that exits with a heartbeat unread loses what its kernel has yet to send. So only Node clients get them, and
 * only while a channel expects output.
 */
export class QuickAck {
  /** The channels that may expect output. One that does not is removed when it is next looked at. */
  private readonly channels = new Set<Watched>();
  private writesBeforeRead = 0;
  private isScheduled = false;
  private isOn: boolean;

  constructor(
    private readonly outbox: Outbox,
    clientProperties: FieldTable,
  ) {
    this.isOn = NODE_PLATFORM.test(stringOf(clientProperties.get('platform')) ?? '');
  }

  /** Call it after any command that could make a channel expect output. */
  watch(channel: Watched): void {
    this.channels.add(channel);
  }

  forget(channel: Watched): void {
    this.channels.delete(channel);
  }

  /** Call it before the chunk is parsed. After the ack of its last delivery, a channel may expect nothing any more. */
  beforeRead(chunk: Buffer): void {
    // A heartbeat gets no answer, or the exchange would never end with a client that answers ours.
    if (!this.isOn || chunk.length >= BULK_BYTES || isHeartbeat(chunk) || !this.isOutputExpected()) return;
    this.writesBeforeRead = this.outbox.writes;
    if (!this.isScheduled) setImmediate(this.answerIfSilent);
    this.isScheduled = true;
  }

  stop(): void {
    this.isOn = false;
  }

  private isOutputExpected(): boolean {
    for (const channel of this.channels) {
      if (channel.expectsOutput) return true;
      this.channels.delete(channel);
    }
    return false;
  }

  private readonly answerIfSilent = (): void => {
    const { outbox } = this;
    this.isScheduled = false;
    if (this.isOn && outbox.writes === this.writesBeforeRead && outbox.unsentBytes === 0) outbox.heartbeat();
  };
}

function isHeartbeat(chunk: Buffer): boolean {
  return chunk.length === FRAME_OVERHEAD_BYTES && chunk[0] === FrameType.heartbeat;
}
