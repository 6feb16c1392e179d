import { connect, type Socket } from 'node:net';
import { uint32At } from '../codec/bytes.ts';
import { field, tableOf } from '../codec/field.ts';
import { FrameParser, PROTOCOL_HEADER, readMethod } from '../codec/frame-parser.ts';
import { FrameWriter } from '../codec/frame-writer.ts';
import { FrameType, METHOD_IDS, type Method, type MethodName, type MethodOf } from '../codec/generated/protocol.ts';
import type { Reader } from '../codec/reader.ts';

/** Each link has this one channel. */
export const CHANNEL = 1;

const FRAME_MAX = 131_072;
const DELIVER = METHOD_IDS['basic.deliver'];
const ACK = METHOD_IDS['basic.ack'];
const CLIENT_PROPERTIES = tableOf({
  product: field.string('leveret perf'),
  capabilities: field.table(
    tableOf({ authentication_failure_close: field.boolean(true), consumer_cancel_notify: field.boolean(true) }),
  ),
});

/** Takes the frames that come once a message, undecoded. A method's payload starts after its id. */
export interface Listener {
  onDeliver?(payload: Reader): void;
  onHeader?(payload: Reader): void;
  onBody?(payload: Reader): void;
  onConfirm?(payload: Reader): void;
  afterRead(): void;
}

interface Expectation {
  readonly name: MethodName;
  resolve(method: Method): void;
  reject(error: Error): void;
}

/** A client connection with just enough in it to carry load. */
export class Link {
  listener: Listener | undefined;
  private readonly socket: Socket;
  private readonly frames = new FrameWriter(FRAME_MAX);
  private readonly parser = new FrameParser(FRAME_MAX, (type, _channel, payload) => this.onFrame(type, payload));
  private readonly expected: Expectation[] = [];
  private failure: Error | undefined;

  /** Links may share `readBuffer`, because each read is parsed before the next is made. */
  constructor(
    private readonly url: URL,
    readBuffer: Buffer,
    private readonly onFailure: (error: Error) => void,
  ) {
    this.socket = connect({
      host: url.hostname.replace(/^\[|\]$/g, ''),
      port: Number(url.port || 5672),
      noDelay: true,
      onread: { buffer: readBuffer, callback: (length) => this.onRead(readBuffer.subarray(0, length)) },
    });
    // With several addresses to try, Node's error has a code but no message.
    this.socket.on('error', (cause: NodeJS.ErrnoException) =>
      this.fail(new Error(`the connection to ${url.host} failed: ${cause.code ?? cause.message}`, { cause })),
    );
    this.socket.on('close', () => this.fail(new Error('the broker closed the socket')));
  }

  get frameMax(): number {
    return this.frames.frameMax;
  }

  async open(): Promise<void> {
    const { username, password, pathname } = this.url;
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
    await this.call({ name: 'channel.open' }, 'channel.open-ok');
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

  private send(method: Method): void {
    this.frames.method(method.name.startsWith('connection.') ? 0 : CHANNEL, method);
    for (const chunk of this.frames.take()) this.socket.write(chunk);
  }

  private expect<Name extends MethodName>(name: Name): Promise<MethodOf<Name>> {
    if (this.failure) return Promise.reject(this.failure);
    return new Promise((resolve, reject) => this.expected.push({ name, resolve, reject } as Expectation));
  }

  private fail(error: Error): void {
    if (this.failure) return;
    this.drop(error);
    this.onFailure(error);
  }

  private onRead(chunk: Buffer): true {
    try {
      this.parser.push(chunk);
      this.listener?.afterRead();
    } catch (error) {
      this.fail(error as Error);
    }
    return true;
  }

  private onFrame(type: number, payload: Reader): void {
    if (type === FrameType.body) this.listener?.onBody?.(payload);
    else if (type === FrameType.header) this.listener?.onHeader?.(payload);
    else if (type === FrameType.method) this.onMethod(payload);
  }

  private onMethod(payload: Reader): void {
    const id = uint32At(payload.buffer, payload.offset);
    if (id === DELIVER || id === ACK) payload.skip(4);
    if (id === DELIVER) this.listener?.onDeliver?.(payload);
    else if (id === ACK) this.listener?.onConfirm?.(payload);
    else this.onReply(readMethod(payload));
  }

  private onReply(method: Method): void {
    if (method.name === 'connection.close' || method.name === 'channel.close') {
      throw new Error(`the broker sent ${method.name}: ${method.replyCode} ${method.replyText}`);
    }
    if (method.name !== this.expected[0]?.name) throw new Error(`the broker sent an unexpected ${method.name}`);
    this.expected.shift()?.resolve(method);
    if (method.name === 'connection.close-ok') this.drop(new Error('the connection is closed'));
  }
}
