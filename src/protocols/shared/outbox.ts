import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Flushable, Output, Waiter } from '../../core/session/adapter.ts';
import { Count, type Counter } from '../../runtime/counter.ts';
import { nextTick, setImmediate } from '../../runtime/real-time.ts';
import type { OutputBuffer } from './output-buffer.ts';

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

/** Everything that goes out on one connection. What one turn of the event loop produces leaves in few writes. */
export class SocketOutbox<Frames extends OutputBuffer = OutputBuffer> implements Output {
  /** How many writes there have been. */
  writes = 0;
  counter: Counter | undefined = undefined;
  /** The consumers that found no room, in order of arrival, so that none starves. */
  private readonly waiting = new Set<Waiter>();
  private readonly toFlush = new Set<Flushable>();
  private readonly awaitingProgress: (() => void)[] = [];
  private scheduled = false;
  private inSocketBytes = 0;

  constructor(
    private readonly socket: Duplex,
    /** Call `schedule` after writing here. */
    readonly frames: Frames,
    private readonly host: OutboxHost,
  ) {}

  get unsentBytes(): number {
    return this.frames.length + this.inSocketBytes;
  }

  /** A dead socket has none, or a no-ack consumer would go on losing messages until its close is noticed. */
  private get hasRoom(): boolean {
    return this.unsentBytes < CONGESTED_BYTES && this.socket.writable;
  }

  /** Only a plain socket is sure to be done with the bytes that it has taken. */
  private get isSocketEmpty(): boolean {
    return this.inSocketBytes === 0 && this.socket instanceof Socket;
  }

  get isFlooded(): boolean {
    return this.unsentBytes >= FLOODED_BYTES && this.socket.writable;
  }

  tryReserve(waiter: Waiter): boolean {
    // Writing at once is cheaper than queueing the messages that follow, if the socket takes it all.
    if (!this.hasRoom && this.isSocketEmpty) this.write();
    if (this.hasRoom) return true;
    this.waiting.add(waiter);
    return false;
  }

  forget(waiter: Waiter): void {
    this.waiting.delete(waiter);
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
    this.write();
  };

  private write(): void {
    const { socket, frames } = this;
    // Consumers that wait for room must be woken even if the socket takes everything at once.
    const wasCongested = !this.hasRoom;
    const bytes = frames.length;
    const chunks = frames.take();
    const last = chunks.pop();
    if (!last || !socket.writable) return;

    this.writes++;
    this.counter?.add(Count.send_oct, bytes);
    if (chunks.length > 0) socket.cork();
    for (const chunk of chunks) socket.write(chunk);
    socket.write(last, () => this.written(pendingBytes, wasCongested));
    if (chunks.length > 0) socket.uncork();
    const pendingBytes = socket instanceof Socket && socket.writableLength === 0 ? 0 : bytes;
    this.inSocketBytes += pendingBytes;
    if (this.isSocketEmpty) this.frames.recycle();
  }

  private written(bytes: number, wasCongested: boolean): void {
    // Consumers wake in a later turn, or a fast reader with a deep queue would keep other sockets waiting.
    if (wasCongested || !this.hasRoom) setImmediate(this.wakeWaiting);
    this.inSocketBytes -= bytes;
    if (this.isSocketEmpty) this.frames.recycle();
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

  /** Has what is in `frames` written once the operation at hand is over. */
  schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    nextTick(this.flush);
  }
}
