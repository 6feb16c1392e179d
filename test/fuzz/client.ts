import { Duplex } from 'node:stream';
import type { Broker } from '../../src/core/broker/broker.ts';
import type { Properties } from '../../src/message/generated/properties.ts';
import { readProperties } from '../../src/message/properties.ts';
import type { Reader } from '../../src/message/reader.ts';
import { FRAME_OVERHEAD_BYTES, FrameParser, readMethod } from '../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameType, type Method } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { Connection } from '../../src/protocols/amqp091/connection.ts';
import type { Ending } from './ending.ts';

export interface Listener {
  onMethod(method: Method): void;
  onProperties(properties: Properties): void;
  onFault(fault: string): void;
}

const PEER = { name: 'fuzzer', isLoopback: true };
const WITH_CONTENT = new Set(['basic.deliver', 'basic.get-ok', 'basic.return']);

/** The far end of a real `Connection`, in memory. It holds all that the broker sends to the protocol's rules. */
export class Client {
  ending: Ending = 'open';
  isGone = false;
  private readonly socket: Duplex;
  private readonly parser = new FrameParser(2 ** 24, (type, channel, payload) => this.onFrame(type, channel, payload));
  /** The open channels, each with its last delivery tag. */
  private readonly channels = new Map<number, number>();
  private content: { channel: number; missingBytes: number | undefined } | undefined;
  private hasHeard = false;

  constructor(
    broker: Broker,
    private readonly frameMax: number,
    private readonly listener: Listener,
  ) {
    this.socket = new Duplex({
      // As a server's TCP socket does, it ends its own side when the client has ended the other.
      allowHalfOpen: false,
      read: () => {},
      write: (chunk, _encoding, done) => {
        this.onData(chunk);
        done();
      },
      final: (done) => {
        this.onHangUp();
        done();
      },
      destroy: (error, done) => {
        this.onHangUp();
        done(error);
      },
    });
    void new Connection(this.socket, PEER, broker).gone.then(() => {
      this.isGone = true;
    });
  }

  send(bytes: Buffer): void {
    this.socket.push(bytes);
  }

  hangUp(how: 'end' | 'reset'): void {
    if (how === 'end') this.socket.push(null);
    else this.socket.destroy();
  }

  private onHangUp(): void {
    if (this.ending === 'open') this.ending = 'dropped';
    if (this.content) this.listener.onFault('the broker stopped in the middle of a message');
  }

  private onData(chunk: Buffer): void {
    const isHeader = !this.hasHeard && chunk.length === 8 && chunk.toString('latin1', 0, 4) === 'AMQP';
    this.hasHeard = true;
    try {
      if (isHeader) this.ending = 'redirected';
      else this.parser.push(chunk);
    } catch (error) {
      this.listener.onFault(`the broker sent something wrong: ${error}`);
    }
  }

  private onFrame(type: number, channel: number, payload: Reader): void {
    // Properties cannot be split, so a header frame is as large as its message makes it.
    if (type !== FrameType.header && payload.remaining + FRAME_OVERHEAD_BYTES > this.frameMax) {
      throw new Error(`a frame with ${payload.remaining} bytes of payload`);
    }
    const { content } = this;
    if (!content && type === FrameType.method) {
      this.onMethod(channel, readMethod(payload));
    } else if (content?.channel === channel) {
      content.missingBytes = this.missingAfter(type, payload, content.missingBytes);
      if (content.missingBytes === 0) this.content = undefined;
    } else if (type !== FrameType.heartbeat || channel !== 0) {
      throw new Error(`a frame of type ${type} on channel ${channel}`);
    }
  }

  private missingAfter(type: number, payload: Reader, missingBytes: number | undefined): number {
    if (type === FrameType.body && missingBytes !== undefined && payload.remaining <= missingBytes) {
      return missingBytes - payload.remaining;
    }
    if (type !== FrameType.header || missingBytes !== undefined) throw new Error('content that does not add up');
    payload.skip(4);
    const bodyBytes = payload.longlong();
    this.listener.onProperties(readProperties(payload));
    if (payload.remaining > 0) throw new Error('bytes after the properties');
    return bodyBytes;
  }

  private onMethod(channel: number, method: Method): void {
    const { name } = method;
    if (name.startsWith('connection.') !== (channel === 0)) throw new Error(`${name} on channel ${channel}`);
    if (this.ending !== 'open' && name !== 'connection.close-ok') throw new Error(`${name} after ${this.ending}`);
    if (name === 'connection.close') this.ending = method.replyCode;
    if (name === 'connection.close-ok' && this.ending === 'open') this.ending = 'left';
    if (channel !== 0) this.followChannel(channel, method);
    if (WITH_CONTENT.has(name)) this.content = { channel, missingBytes: undefined };
    this.listener.onMethod(method);
  }

  private followChannel(channel: number, method: Method): void {
    const { name } = method;
    const lastTag = this.channels.get(channel);
    // Closes can cross, so a close-ok may follow the broker's own close.
    if (name !== 'channel.close-ok' && (name === 'channel.open-ok') !== (lastTag === undefined)) {
      throw new Error(`${name} on channel ${channel}, which is ${lastTag === undefined ? 'closed' : 'open'}`);
    }
    if (name === 'channel.open-ok') this.channels.set(channel, 0);
    if (name === 'channel.close' || name === 'channel.close-ok') this.channels.delete(channel);
    if (name === 'basic.deliver' || name === 'basic.get-ok') {
      if (method.deliveryTag - 1 !== lastTag) throw new Error(`delivery tag ${method.deliveryTag} after ${lastTag}`);
      this.channels.set(channel, method.deliveryTag);
    }
  }
}
