import { Undecided, untilDecided } from '../../auth/undecided.ts';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { Output } from '../../core/session/adapter.ts';
import type { Session } from '../../core/session/session.ts';
import type { ClientSocket } from './client-socket.ts';
import { InputBuffer } from './input-buffer.ts';
import { LoginAllowance } from './login-allowance.ts';

/** A frame above this size waits for the broker's intake while it arrives. */
const LARGE_FRAME_BYTES = 64 * 1024;
/** A message in many frames does not announce its size. Beyond `bytes`, it waits for the intake as one of `assumedBytes`. */
const LARGE_UNFINISHED = { bytes: 1024 * 1024, assumedBytes: 4 * 1024 * 1024 };

export interface FrameSink {
  /** What it holds of messages whose last frame has yet to come. */
  readonly unfinishedBytes?: number;
  readonly session: Session | undefined;
  readonly output: Output;
  readFrame(bytes: Buffer, offset: number): number;
  fail(thrown: unknown): void;
  /** Called when the pump has done all that it can for now. */
  onPumped(): void;
}

/** Feeds a client's frames to its protocol in order, and reads the socket only while they can be dealt with. */
export class FramePump {
  isAmidLargeFrame = false;
  private isAmidLargeUnfinished = false;
  private readonly input = new InputBuffer();
  private waits = 0;
  private isRunning = false;
  private isStopped = false;
  private readonly beforeLogin = new LoginAllowance();

  constructor(
    private readonly clientSocket: ClientSocket,
    private readonly sink: FrameSink,
  ) {}

  /** Whether all that the client has sent has been carried out. */
  get isIdle(): boolean {
    return this.waits === 0 && !this.input.mayHoldFrame;
  }

  push(chunk: Buffer): void {
    if (this.isStopped) return;
    this.input.push(chunk);
    if (this.isAmidLargeFrame) this.sink.session?.flow.amidBody(chunk.length);
    this.run();
  }

  /** Notes that the frame at hand is unfinished, and has at least this size. */
  want(frameBytes: number): void {
    this.input.wantedBytes = frameBytes;
    const { session } = this.sink;
    if (!session) this.beforeLogin.checkRoomFor(frameBytes);
    if (!session || frameBytes <= LARGE_FRAME_BYTES || this.isAmidLargeFrame) return;
    this.isAmidLargeFrame = true;
    session.flow.beforeBody({ bodyBytes: frameBytes, summary: { persistent: true } });
  }

  /** No frame is read until it settles. */
  waitFor(pending: Pending): void {
    if (!pending) return;
    this.waits++;
    void pending
      .catch((thrown) => this.sink.fail(thrown))
      .then(() => {
        this.waits--;
        this.sink.session?.flow.yieldIfSpent();
        this.run();
      });
  }

  /** Ignores all further input, and returns what was not handled. The socket is still read, so that its close is seen. */
  stop(): Buffer {
    this.isStopped = true;
    this.clientSocket.setPaused(false);
    return this.input.takeAll();
  }

  /** Call it whenever the client may be able to go on. */
  run(): void {
    if (this.isRunning) return;
    this.isRunning = true;
    try {
      while (this.input.mayHoldFrame && !this.mustWait) this.readOne();
    } catch (thrown) {
      if (thrown instanceof Undecided) this.waitFor(untilDecided(() => this.readAgain(), thrown));
      else this.sink.fail(thrown);
    }
    this.isRunning = false;
    if (!this.isStopped) {
      this.input.keep();
      this.sink.session?.flow.update();
      this.clientSocket.setPaused(this.mustWait);
    }
    this.sink.onPumped();
  }

  private get mustWait(): boolean {
    const { session, output } = this.sink;
    return this.waits > 0 || (session !== undefined && !session.acceptsInput) || output.isFlooded;
  }

  private readAgain(): void {
    if (this.input.mayHoldFrame) this.readOne();
  }

  private readOne(): void {
    const { input, sink } = this;
    const { offset } = input;
    const { session } = sink;
    input.wantedBytes = 0;
    const end = sink.readFrame(input.bytes, offset);
    if (end <= offset || this.isStopped) return;
    input.offset = end;
    if (!session) {
      this.beforeLogin.spend(end - offset);
      return;
    }
    this.updateIntake(session);
    session.flow.spend(1 + ((end - offset) >> 11));
  }

  /** After each frame. A large unfinished message keeps its place in the intake from one frame to the next. */
  private updateIntake({ flow }: Session): void {
    const isLarge = (this.sink.unfinishedBytes ?? 0) > LARGE_UNFINISHED.bytes;
    if (isLarge && this.isAmidLargeUnfinished) return;
    if (this.isAmidLargeFrame) flow.afterBody();
    this.isAmidLargeFrame = this.isAmidLargeUnfinished = isLarge;
    if (isLarge) flow.beforeBody({ bodyBytes: LARGE_UNFINISHED.assumedBytes, summary: { persistent: true } });
  }
}
