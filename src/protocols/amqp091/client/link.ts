import { connect, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect as connectSecurely } from 'node:tls';
import { uint32At } from '../../../message/bytes.ts';
import type { Content } from '../../../message/content.ts';
import { field, tableOf } from '../../../message/field.ts';
import type { Reader } from '../../../message/reader.ts';
import { hostOf } from '../../../runtime/addresses.ts';
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import { FrameParser, PROTOCOL_HEADER, readMethod } from '../codec/frame-parser.ts';
import { FrameWriter } from '../codec/frame-writer.ts';
import { FrameType, METHOD_IDS, type Method, type MethodName, type MethodOf } from '../codec/generated/protocol.ts';

/** Each link has this one channel. */
export const CHANNEL = 1;

const FRAME_MAX = 131_072;
/** A frame's size has 32 bits. */
const LARGEST_FRAME_BYTES = 2 ** 32;
const DELIVER = METHOD_IDS['basic.deliver'];
const ACK = METHOD_IDS['basic.ack'];
const CLIENT_PROPERTIES = tableOf({
  product: field.string('leveret'),
  capabilities: field.table(
    tableOf({ authentication_failure_close: field.boolean(true), consumer_cancel_notify: field.boolean(true) }),
  ),
});

/**
 * Receives a link's frames. Those that come with every message may be taken undecoded, starting after the method's id.
 */
export interface Listener {
  onDeliver?(payload: Reader): void;
  onHeader?(payload: Reader): void;
  onBody?(payload: Reader): void;
  onConfirm?(payload: Reader): void;
  /** Sees every other method, decoded. Returns whether it has dealt with it. */
  onMethod?(method: Method): boolean;
  afterRead?(): void;
}

interface Expectation {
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

export function parseUrl(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && /^amqps?:$/.test(url.protocol) && url.hostname !== '') return url;
  throw new InvalidInput('the URL must be like amqp://user:password@host:port/vhost');
}

/** Sockets may share a `readBuffer`, because a link parses each read before the next is made. */
export function dial(url: URL, readBuffer?: Buffer): Socket {
  const host = hostOf(url);
  if (url.protocol === 'amqps:') return connectSecurely({ host, port: Number(url.port || 5671) }).setNoDelay();
  const onread = readBuffer && {
    buffer: readBuffer,
    callback: (length: number) => socket.emit('data', readBuffer.subarray(0, length)),
  };
  const socket: Socket = connect({ host, port: Number(url.port || 5672), noDelay: true, onread });
  return socket;
}

/** A client's connection, with just enough in it to carry one channel. Any error ends it. */
export class Link {
  listener: Listener | undefined;
  failure: Error | undefined;
  private readonly frames = new FrameWriter(FRAME_MAX);
  private readonly parser = new FrameParser(FRAME_MAX, (type, _channel, payload) => this.onFrame(type, payload));
  private readonly expected: Expectation[] = [];
  private whereTo = 'the broker';

  constructor(
    private readonly socket: Duplex,
    private readonly onFailure: (error: Error) => void,
  ) {
    socket.on('data', (chunk) => this.onRead(chunk));
    // With several addresses to try, Node's error has a code but no message.
    socket.on('error', (cause: NodeJS.ErrnoException) =>
      this.fail(new Error(`the connection to ${this.whereTo} failed: ${cause.code ?? cause.message}`, { cause })),
    );
    socket.on('close', () => this.fail(new Error('the broker closed the socket')));
  }

  get frameMax(): number {
    return this.frames.frameMax;
  }

  async logIn({ host, username, password, pathname }: URL): Promise<void> {
    this.whereTo = host;
    this.socket.write(PROTOCOL_HEADER);
    await this.expect('connection.start');
    const response = Buffer.from(decodeURIComponent(`%00${username || 'guest'}%00${password || 'guest'}`));
    const offer = await this.call(
      {
        name: 'connection.start-ok',
        clientProperties: CLIENT_PROPERTIES,
        mechanism: 'PLAIN',
        response,
        locale: 'en_US',
      },
      'connection.tune',
    );
    this.frames.frameMax = Math.min(offer.frameMax || FRAME_MAX, FRAME_MAX);
    this.send({ name: 'connection.tune-ok', channelMax: CHANNEL, frameMax: this.frameMax, heartbeat: 0 });
    const virtualHost = decodeURIComponent(pathname.slice(1)) || '/';
    await this.call({ name: 'connection.open', virtualHost }, 'connection.open-ok');
  }

  call<Reply extends MethodName>(method: Method, reply: Reply): Promise<MethodOf<Reply>> {
    this.send(method);
    return this.expect(reply);
  }

  write(encodedFrames: Buffer): void {
    this.socket.write(encodedFrames);
  }

  async close(): Promise<void> {
    const goodbye: Method = { name: 'connection.close', replyCode: 200, replyText: '', classId: 0, methodId: 0 };
    await this.call(goodbye, 'connection.close-ok');
  }

  /** Ends the link at once. Whoever waits for a reply gets `reason`. */
  drop(reason: Error): void {
    this.failure ??= reason;
    this.socket.destroy();
    for (const { reject } of this.expected.splice(0)) reject(this.failure);
  }

  send(method: Method, content?: Content): void {
    if (this.failure) return;
    this.frames.method(method.name.startsWith('connection.') ? 0 : CHANNEL, method);
    if (content) this.frames.content(CHANNEL, content);
    for (const chunk of this.frames.take()) this.socket.write(chunk);
  }

  expect<Name extends MethodName>(...names: Name[]): Promise<MethodOf<Name>> {
    if (this.failure) return Promise.reject(this.failure);
    return new Promise((resolve, reject) => this.expected.push({ names, resolve, reject } as Expectation));
  }

  /** Hands a reply to the oldest call that waits for one. */
  private answer(method: Method): void {
    if (method.name === 'connection.close' || method.name === 'channel.close') throw new Refusal(method);
    if (!this.expected[0]?.names.includes(method.name)) throw new Error(`the broker sent an unexpected ${method.name}`);
    this.expected.shift()?.resolve(method);
    // A message's properties cannot be split, so a broker sends them in one frame even if that exceeds frame-max.
    if (method.name === 'connection.open-ok') this.parser.maxPayloadBytes = LARGEST_FRAME_BYTES;
    if (method.name === 'connection.close-ok') this.drop(new Error('the connection is closed'));
  }

  private fail(error: Error): void {
    if (this.failure) return;
    this.drop(error);
    this.onFailure(error);
  }

  private onRead(chunk: Buffer): void {
    try {
      this.parser.push(chunk);
      this.listener?.afterRead?.();
    } catch (error) {
      this.fail(error as Error);
    }
  }

  private onFrame(type: number, payload: Reader): void {
    if (type === FrameType.body) this.listener?.onBody?.(payload);
    else if (type === FrameType.header) this.listener?.onHeader?.(payload);
    else if (type === FrameType.method) this.onMethod(payload);
  }

  private onMethod(payload: Reader): void {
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
      if (!listener?.onMethod?.(method)) this.answer(method);
    }
  }
}
