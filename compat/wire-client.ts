// A low-level client that sends any method or byte, and reports each frame with its wire types.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { methodSpecs } from '../spec/spec.ts';
import { contentOf } from '../src/message/content.ts';
import { EMPTY_TABLE, field, tableOf } from '../src/message/field.ts';
import type { Properties } from '../src/message/generated/properties.ts';
import { readProperties, writeProperties } from '../src/message/properties.ts';
import type { Reader } from '../src/message/reader.ts';
import { Writer } from '../src/message/writer.ts';
import { FrameParser, PROTOCOL_HEADER, readMethod } from '../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameWriter } from '../src/protocols/amqp091/codec/frame-writer.ts';
import {
  FrameType,
  type Method,
  type MethodName,
  type MethodOf,
} from '../src/protocols/amqp091/codec/generated/protocol.ts';

export interface Received<M extends Method = Method> {
  channel: number;
  method: M;
  properties?: Properties;
  body?: Buffer;
}

export type Fields<Name extends MethodName> = Partial<Omit<MethodOf<Name>, 'name'>>;

export interface LoginOptions {
  tune?: Fields<'connection.tune-ok'>;
  capabilities?: string[];
  platform?: string;
}

const CAPABILITIES = ['authentication_failure_close', 'consumer_cancel_notify', 'connection.blocked'];
const ZEROS = { bit: false, shortstr: '', longstr: '', bytes: Buffer.alloc(0), table: EMPTY_TABLE };
const SPECS = new Map(methodSpecs.map((spec) => [spec.name, spec]));
const TIMEOUT_MS = 15_000;

/** Builds a method in which omitted fields are zero, false or empty. */
export function method<Name extends MethodName>(name: Name, fields: Fields<Name> = {}): MethodOf<Name> {
  const zeros = SPECS.get(name)?.fields.flatMap((spec) =>
    spec.reserved ? [] : [[spec.name, ZEROS[spec.type as keyof typeof ZEROS] ?? 0]],
  );
  return { name, ...Object.fromEntries(zeros ?? []), ...fields };
}

export class WireClient {
  /** What has arrived and not been taken, in order. */
  readonly inbox: Received[] = [];
  heartbeats = 0;
  closed = false;
  private readonly frames = new FrameWriter(131_072);
  private readonly parser = new FrameParser(2 ** 24, (type, channel, payload) => this.onFrame(type, channel, payload));
  private readonly incomplete = new Map<number, { received: Received; missingBytes: number; pieces: Buffer[] }>();
  private readonly watchers = new Set<() => void>();

  private constructor(
    readonly socket: Socket,
    readonly url: URL,
  ) {
    socket.on('data', (chunk) => {
      this.parser.push(chunk);
      this.notify();
    });
    socket.on('error', () => {}); // A reset shows as a close.
    socket.on('close', () => {
      this.closed = true;
      this.notify();
    });
  }

  /** Opens a socket and sends nothing. */
  static async dial(address: string): Promise<WireClient> {
    const url = new URL(address);
    const socket = connect({
      host: url.hostname.replace(/^\[|\]$/g, ''),
      port: Number(url.port || 5672),
      noDelay: true,
    });
    await once(socket, 'connect');
    return new WireClient(socket, url);
  }

  /** Logs in and opens the URL's vhost, with heartbeats off unless `tune` asks for them. */
  static async open(address: string, options: LoginOptions = {}): Promise<WireClient> {
    const client = await WireClient.dial(address);
    await client.login(options);
    return client;
  }

  async login({ tune, capabilities = CAPABILITIES, platform }: LoginOptions = {}): Promise<void> {
    const { username, password, pathname } = this.url;
    this.socket.write(PROTOCOL_HEADER);
    await this.expect(0, 'connection.start');
    const announced = new Map(capabilities.map((name) => [name, field.boolean(true)]));
    const offer = await this.call(0, 'connection.start-ok', {
      clientProperties: tableOf({
        capabilities: field.table(announced),
        ...(platform && { platform: field.string(platform) }),
      }),
      mechanism: 'PLAIN',
      response: Buffer.from(decodeURIComponent(`%00${username || 'guest'}%00${password || 'guest'}`)),
      locale: 'en_US',
    });
    if (offer.method.name !== 'connection.tune') throw new Error(`login refused: ${JSON.stringify(offer.method)}`);
    const agreed = { channelMax: offer.method.channelMax, frameMax: offer.method.frameMax, heartbeat: 0, ...tune };
    this.frames.frameMax = agreed.frameMax;
    this.send(0, 'connection.tune-ok', agreed);
    this.send(0, 'connection.open', { virtualHost: decodeURIComponent(pathname.slice(1)) || '/' });
    await this.expect(0, 'connection.open-ok');
  }

  send<Name extends MethodName>(channel: number, name: Name, fields: Fields<Name> = {}): void {
    this.frames.method(channel, method(name, fields));
    this.flush();
  }

  publish(channel: number, fields: Fields<'basic.publish'>, body: Buffer | string, properties: Properties = {}): void {
    const encoded = new Writer();
    writeProperties(encoded, properties);
    this.frames.method(channel, method('basic.publish', fields));
    this.frames.content(channel, contentOf(encoded.take(), Buffer.from(body)));
    this.flush();
  }

  /** Sends a frame of any type and payload. */
  sendFrame(type: number, channel: number, payload: Buffer = Buffer.alloc(0), end = 0xce): void {
    const frame = new Writer();
    frame.octet(type);
    frame.short(channel);
    frame.bytes(payload);
    frame.octet(end);
    this.socket.write(frame.take());
  }

  /** Sends a method and takes its reply, or the close that came instead. Deliveries and confirms stay in the inbox. */
  call<Name extends MethodName>(channel: number, name: Name, fields: Fields<Name> = {}): Promise<Received> {
    this.send(channel, name, fields);
    const replies = [`${name}-ok`, 'basic.get-empty', 'connection.tune', 'channel.close'];
    return this.take(
      (received) =>
        received.method.name === 'connection.close' ||
        (received.channel === channel && replies.includes(received.method.name)),
    );
  }

  /** Takes the next method on a channel, and throws unless it has this name. */
  async expect<Name extends MethodName>(channel: number, name: Name): Promise<Received<MethodOf<Name>>> {
    const received = await this.take((next) => next.channel === channel || next.method.name === 'connection.close');
    if (received.method.name !== name) throw new Error(`expected ${name}, got ${JSON.stringify(received.method)}`);
    return received as Received<MethodOf<Name>>;
  }

  /** Takes the first match from the inbox, waiting for one if need be. */
  async take(matches: (received: Received) => boolean = () => true, timeoutMs = TIMEOUT_MS): Promise<Received> {
    await this.until(() => this.closed || this.inbox.some(matches), timeoutMs);
    const index = this.inbox.findIndex(matches);
    if (index < 0) throw new Error('the broker closed the socket');
    return this.inbox.splice(index, 1)[0] as Received;
  }

  /** Waits for a condition, which is checked whenever something arrives or the socket closes. */
  until(condition: () => boolean, timeoutMs = TIMEOUT_MS): Promise<void> {
    if (condition()) return Promise.resolve();
    return new Promise((resolve, reject) => {
      const watcher = (): void => {
        if (!condition()) return;
        clearTimeout(timer);
        this.watchers.delete(watcher);
        resolve();
      };
      const timer = setTimeout(() => {
        this.watchers.delete(watcher);
        reject(new Error(`nothing awaited came in ${timeoutMs} ms; unread: ${this.inbox.map((r) => r.method.name)}`));
      }, timeoutMs);
      this.watchers.add(watcher);
    });
  }

  async close(): Promise<void> {
    if (!this.closed) await this.call(0, 'connection.close', { replyCode: 200 });
    this.socket.destroy();
  }

  private flush(): void {
    this.socket.write(Buffer.concat(this.frames.take()));
  }

  private notify(): void {
    for (const watcher of this.watchers) watcher();
  }

  private onFrame(type: number, channel: number, payload: Reader): void {
    if (type === FrameType.heartbeat) {
      this.heartbeats++;
      return;
    }
    if (type === FrameType.method) {
      const received = { channel, method: readMethod(payload) };
      if (!SPECS.get(received.method.name)?.hasContent) this.inbox.push(received);
      else this.incomplete.set(channel, { received, missingBytes: 0, pieces: [] });
      return;
    }
    const content = this.incomplete.get(channel);
    if (!content) throw new Error(`content without a method on channel ${channel}`);
    if (type === FrameType.header) {
      payload.skip(4);
      content.missingBytes = payload.longlong();
      content.received.properties = readProperties(payload);
    } else {
      content.missingBytes -= payload.remaining;
      content.pieces.push(Buffer.from(payload.buffer.subarray(payload.offset, payload.end)));
    }
    if (content.missingBytes > 0) return;
    this.incomplete.delete(channel);
    this.inbox.push({ ...content.received, body: Buffer.concat(content.pieces) });
  }
}
