import type { Duplex } from 'node:stream';
import { uint32At } from '../../../message/bytes.ts';
import type { Content } from '../../../message/content.ts';
import type { Reader } from '../../../message/reader.ts';
import { type Clock, DeadlineTimer } from '../../../runtime/clock.ts';
import { nextTick } from '../../../runtime/real-time.ts';
import { Heartbeat } from '../../shared/heartbeat.ts';
import { FrameParser, readMethod } from '../codec/frame-parser.ts';
import { FrameWriter } from '../codec/frame-writer.ts';
import { FrameType, METHOD_IDS, type Method, type MethodName, type MethodOf } from '../codec/generated/protocol.ts';

/** Carries a connection's messages. If the broker closes it, the connection fails. */
export const CHANNEL = 1;
/** For requests that may be refused. If the broker closes it, only the request fails. */
export const SIDE_CHANNEL = 2;

export const FRAME_MAX = 131_072;
/** A connection has no room while this much waits to be written. */
const MAX_UNWRITTEN_BYTES = 256 * 1024;
/** A frame's size has 32 bits. */
const LARGEST_FRAME_BYTES = 2 ** 32;
const DELIVER = METHOD_IDS['basic.deliver'];
const ACK = METHOD_IDS['basic.ack'];

/**
 * Receives a connection's frames. For speed, `onDeliver` and `onConfirm` get their method's undecoded fields.
 */
export interface Listener {
  onDeliver?(payload: Reader): void;
  onHeader?(payload: Reader): void;
  onBody?(payload: Reader): void;
  onConfirm?(payload: Reader): void;
  /** Sees every other method, decoded. Returns whether it has dealt with it. */
  onMethod?(method: Method): boolean;
  afterRead?(): void;
  /** `hasRoom` may have become true. */
  onRoom?(): void;
}

/** What a connection that runs unattended needs, so that a broker which hangs or misbehaves cannot hold it. */
export interface Supervision {
  /** Runs the heartbeats and the timeout. */
  readonly clock: Clock;
  readonly replyTimeoutMs: number;
  readonly maxFrameBytes: number;
}

interface Expectation {
  readonly channel: number;
  readonly names: MethodName[];
  resolve(method: Method): void;
  reject(error: Error): void;
}

/** The broker has closed the channel or the connection. */
export class Refusal extends Error {
  readonly code: number;
  readonly replyText: string;

  constructor({ name, replyCode, replyText }: MethodOf<'channel.close' | 'connection.close'>) {
    super(`the broker sent ${name}: ${replyCode} ${replyText}`);
    this.code = replyCode;
    this.replyText = replyText;
  }
}

/** A client's connection, with just enough in it to carry one channel of messages. Any error on that channel ends it. */
export class ClientConnection {
  listener: Listener | undefined;
  failure: Error | undefined;
  /** Why the broker reads no publishes just now, if it has said so. */
  blockedFor: string | undefined;
  isPaused = false;
  /** Counts the writes to the socket, for the heartbeat. */
  writes = 0;
  private readonly frames = new FrameWriter(FRAME_MAX);
  private readonly parser = new FrameParser(FRAME_MAX, (type, channel, payload) =>
    this.onFrame(type, channel, payload),
  );
  private readonly expected: Expectation[] = [];
  private readonly heartbeats: Heartbeat | undefined;
  private readonly replyTimer: DeadlineTimer | undefined;
  private isFlushScheduled = false;

  /** `whereTo` names the broker in errors. */
  constructor(
    private readonly socket: Duplex,
    whereTo: string,
    private readonly onFailure: (error: Error) => void,
    private readonly supervision?: Supervision,
  ) {
    const clock = supervision?.clock;
    this.heartbeats =
      clock && new Heartbeat(clock, this, this, () => this.fail(new Error(`${whereTo} missed its heartbeats`)));
    this.replyTimer = clock && new DeadlineTimer(clock, () => this.onReplyOverdue(whereTo));
    socket.on('data', (chunk) => this.onRead(chunk));
    socket.on('drain', () => this.listener?.onRoom?.());
    // With several addresses to try, Node's error has a code but no message.
    socket.on('error', (cause: NodeJS.ErrnoException) =>
      this.fail(new Error(`the connection to ${whereTo} failed: ${cause.code ?? cause.message}`, { cause })),
    );
    socket.on('close', () => this.fail(new Error('the broker closed the socket')));
  }

  get frameMax(): number {
    return this.frames.frameMax;
  }

  /** Whether the broker takes publishes, and has kept up with those so far. */
  get hasRoom(): boolean {
    return this.blockedFor === undefined && this.frames.length < MAX_UNWRITTEN_BYTES && !this.socket.writableNeedDrain;
  }

  tune(frameMax: number, heartbeatSeconds: number): void {
    this.frames.frameMax = frameMax;
    if (!this.failure) this.heartbeats?.start(1000 * heartbeatSeconds, 2000 * heartbeatSeconds);
  }

  call<Reply extends MethodName>(method: Method, reply: Reply, channel = CHANNEL): Promise<MethodOf<Reply>> {
    this.enqueue(method, undefined, channel);
    this.flush();
    return this.expectOn(channelOf(reply, channel), [reply]);
  }

  write(encodedFrames: Buffer): void {
    this.writes++;
    this.socket.write(encodedFrames);
  }

  async close(): Promise<void> {
    const goodbye: Method = { name: 'connection.close', replyCode: 200, replyText: '', classId: 0, methodId: 0 };
    await this.call(goodbye, 'connection.close-ok');
  }

  /** Ends the connection at once. Whoever waits for a reply gets `reason`. */
  drop(reason: Error): void {
    this.failure ??= reason;
    this.heartbeats?.stop();
    this.replyTimer?.cancel();
    this.socket.destroy();
    for (const { reject } of this.expected.splice(0)) reject(this.failure);
  }

  /** As `drop`, and tells the connection's owner. */
  fail(error: Error): void {
    if (this.failure) return;
    this.drop(error);
    this.onFailure(error);
  }

  send(method: Method, content?: Content): void {
    this.enqueue(method, content, CHANNEL);
    this.flush();
  }

  /** As `send`, but all that is sent in one tick leaves in one write. */
  sendSoon(method: Method, content?: Content): void {
    this.enqueue(method, content, CHANNEL);
    if (this.isFlushScheduled) return;
    this.isFlushScheduled = true;
    nextTick(this.flushScheduled);
  }

  heartbeat(): void {
    this.frames.heartbeat();
    this.flush();
  }

  /** While the socket is not read, the broker's silence does not count against it. */
  setPaused(isPaused: boolean): void {
    if (isPaused === this.isPaused) return;
    this.isPaused = isPaused;
    if (isPaused) this.socket.pause();
    else this.socket.resume();
    this.restartReplyTimer();
  }

  expect<Name extends MethodName>(...names: [Name, ...Name[]]): Promise<MethodOf<Name>> {
    return this.expectOn(channelOf(names[0], CHANNEL), names);
  }

  private expectOn<Name extends MethodName>(channel: number, names: Name[]): Promise<MethodOf<Name>> {
    if (this.failure) return Promise.reject(this.failure);
    return new Promise((resolve, reject) => {
      if (this.expected.push({ channel, names, resolve, reject } as Expectation) === 1) this.restartReplyTimer();
    });
  }

  /** Buffers the method until the next one is sent. */
  enqueue(method: Method, content: Content | undefined, channel: number): void {
    if (this.failure) return;
    this.frames.method(channelOf(method.name, channel), method);
    if (content) this.frames.content(channel, content);
  }

  private flush(): void {
    if (this.failure) return;
    this.socket.cork();
    for (const chunk of this.frames.take()) this.write(chunk);
    this.socket.uncork();
  }

  private readonly flushScheduled = (): void => {
    const wasFull = !this.hasRoom;
    this.isFlushScheduled = false;
    this.flush();
    if (wasFull) this.listener?.onRoom?.();
  };

  /** Hands a reply to the oldest call that waits on its channel. */
  private answer(method: Method, channel: number): void {
    const index = this.expected.findIndex((expectation) => expectation.channel === channel);
    const waiting = this.expected[index];
    if (method.name === 'channel.close' && channel === SIDE_CHANNEL && waiting) {
      this.enqueue({ name: 'channel.close-ok' }, undefined, channel);
      this.flush();
      waiting.reject(new Refusal(method));
    } else if (method.name === 'connection.close' || method.name === 'channel.close') {
      throw new Refusal(method);
    } else if (waiting?.names.includes(method.name)) {
      waiting.resolve(method);
    } else {
      throw new Error(`the broker sent an unexpected ${method.name}`);
    }
    this.expected.splice(index, 1);
    this.restartReplyTimer();
    // A message's properties cannot be split, so a broker sends them in one frame even if that exceeds frame-max.
    if (method.name === 'connection.open-ok')
      this.parser.maxPayloadBytes = this.supervision?.maxFrameBytes ?? LARGEST_FRAME_BYTES;
    if (method.name === 'connection.close-ok') this.drop(new Error('the connection is closed'));
  }

  private restartReplyTimer(): void {
    this.replyTimer?.cancel();
    const isOwedReply = this.expected.length > 0 && !this.isPaused && this.blockedFor === undefined;
    if (isOwedReply && this.supervision) this.replyTimer?.fireIn(this.supervision.replyTimeoutMs);
  }

  private onReplyOverdue(whereTo: string): void {
    const seconds = (this.supervision as Supervision).replyTimeoutMs / 1000;
    this.fail(new Error(`${whereTo} did not send ${this.expected[0]?.names[0]} within ${seconds} s`));
  }

  private onRead(chunk: Buffer): void {
    if (this.heartbeats) this.heartbeats.heard = true;
    try {
      this.parser.push(chunk);
      this.listener?.afterRead?.();
    } catch (error) {
      const isOtherProtocol = this.expected[0]?.names[0] === 'connection.start';
      this.fail(isOtherProtocol ? new Error('the server does not speak AMQP 0-9-1 on that port') : (error as Error));
    }
  }

  private onFrame(type: number, channel: number, payload: Reader): void {
    if (this.failure) return;
    if (type === FrameType.body) this.listener?.onBody?.(payload);
    else if (type === FrameType.header) this.listener?.onHeader?.(payload);
    else if (type === FrameType.method) this.onMethod(channel, payload);
  }

  private onMethod(channel: number, payload: Reader): void {
    const { listener } = this;
    const id = uint32At(payload.buffer, payload.offset);
    if (id === DELIVER && listener?.onDeliver) {
      payload.skip(4);
      listener.onDeliver(payload);
    } else if (id === ACK && listener?.onConfirm) {
      payload.skip(4);
      listener.onConfirm(payload);
    } else {
      const method = readMethod(payload);
      if (method.name === 'connection.blocked') this.setBlocked(method.reason);
      else if (method.name === 'connection.unblocked') this.setBlocked(undefined);
      else if (!listener?.onMethod?.(method)) this.answer(method, channel);
    }
  }

  private setBlocked(reason: string | undefined): void {
    this.blockedFor = reason;
    this.restartReplyTimer();
    this.listener?.onRoom?.();
  }
}

const channelOf = (name: MethodName, channel: number): number => (name.startsWith('connection.') ? 0 : channel);
