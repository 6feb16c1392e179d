import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Flushable, Output, Waiter } from '../../core/session/adapter.ts';
import type { Content } from '../../message/content.ts';
import { Count, type Counter } from '../../runtime/counter.ts';
import { nextTick, setImmediate } from '../../runtime/real-time.ts';
import { FrameWriter } from './codec/frame-writer.ts';
import type { Method } from './codec/generated/protocol.ts';

/** With this much unsent, a connection gets no more deliveries. */
const CONGESTED_BYTES = 256 * 1024;
/** Only unread replies can pile up this high. The connection is then no longer read either. */
const FLOODED_BYTES = 32 * 1024 * 1024;

export interface OutboxHost {
  /** Called when a congested socket has taken a further write. */
  onWritten(): void;
  /** Reports an error from a later tick, where no caller could catch it. */
  onBug(thrown: unknown): void;
}

/** Everything that goes out on one connection. What one turn of the event loop produces leaves in one write. */
export class Outbox implements Output {
  /** Set by every write, for the heartbeat to look at and clear. */
  active = false;
  counter: Counter | undefined = undefined;
  private readonly frames: FrameWriter;
  /** The consumers that found no room, in order of arrival, so that none starves. */
  private readonly waiting = new Set<Waiter>();
  private readonly toFlush = new Set<Flushable>();
  private readonly awaitingProgress: (() => void)[] = [];
  private scheduled = false;
  private inSocketBytes = 0;

  constructor(
    private readonly socket: Duplex,
    frameMax: number,
    private readonly host: OutboxHost,
  ) {
    this.frames = new FrameWriter(frameMax);
  }

  set frameMax(bytes: number) {
    this.frames.frameMax = bytes;
  }

  private get hasRoom(): boolean {
    return this.frames.length + this.inSocketBytes < CONGESTED_BYTES;
  }

  get isFlooded(): boolean {
    return this.frames.length + this.inSocketBytes >= FLOODED_BYTES && this.socket.writable;
  }

  tryReserve(waiter: Waiter): boolean {
    if (this.hasRoom) return true;
    this.waiting.add(waiter);
    return false;
  }

  forget(waiter: Waiter): void {
    this.waiting.delete(waiter);
  }

  send(channel: number, method: Method, content?: Content): void {
    this.frames.method(channel, method);
    if (content) this.frames.content(channel, content);
    this.schedule();
  }

  heartbeat(): void {
    this.frames.heartbeat();
    this.flush();
  }

  nextProgress(): Promise<void> {
    return new Promise((resolve) => this.awaitingProgress.push(resolve));
  }

  beforeFlush(source: Flushable): void {
    this.toFlush.add(source);
    this.schedule();
  }

  readonly flush = (): void => {
    try {
      for (const source of this.toFlush) source.flush();
    } catch (thrown) {
      this.toFlush.clear();
      this.host.onBug(thrown);
    }
    this.toFlush.clear();
    this.scheduled = false;
    const bytes = this.frames.length;
    const chunks = this.frames.take();
    const last = chunks.pop();
    if (!last || !this.socket.writable) return;

    this.active = true;
    this.counter?.add(Count.send_oct, bytes);
    this.inSocketBytes += bytes;
    if (chunks.length > 0) this.socket.cork();
    for (const chunk of chunks) this.socket.write(chunk);
    this.socket.write(last, () => this.written(bytes));
    if (chunks.length > 0) this.socket.uncork();
  };

  private written(bytes: number): void {
    const hadRoom = this.hasRoom;
    this.inSocketBytes -= bytes;
    // Only a plain socket is sure to be done with the bytes once it has called back.
    if (this.inSocketBytes === 0 && this.socket instanceof Socket) this.frames.recycle();
    if (hadRoom) return;
    // Consumers wake in a later turn, or a fast reader with a deep queue would keep other sockets waiting.
    setImmediate(this.wakeWaiting);
  }

  private readonly wakeWaiting = (): void => {
    for (const resolve of this.awaitingProgress.splice(0)) resolve();
    try {
      for (const waiter of this.waiting) {
        if (!this.hasRoom) break;
        this.waiting.delete(waiter);
        waiter.wake();
      }
      this.host.onWritten();
    } catch (thrown) {
      this.host.onBug(thrown);
    }
  };

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    nextTick(this.flush);
  }
}
