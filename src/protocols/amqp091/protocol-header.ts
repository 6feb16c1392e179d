import type { Duplex } from 'node:stream';
import type { Peer } from '../../core/session/peer.ts';
import { NO_BYTES } from '../../message/bytes.ts';
import { PROTOCOL_HEADER } from './codec/frame-parser.ts';

const OLD_STYLE_HEADER = Buffer.from('AMQP\x01\x01\x00\x09', 'latin1');
const AMQP_1_SASL_HEADER = Buffer.from('AMQP\x03\x01\x00\x00', 'latin1');

export interface Successor {
  readonly isLoggedIn: boolean;
  readonly isAmidLargeMessage: boolean;
}

/** Serves the clients that ask for AMQP 1.0, which shares the port. */
export interface Amqp10Receiver {
  /** The socket is paused, and `bytes` is all that it has sent. */
  takeOver(socket: Duplex, peer: Peer, bytes: Buffer): Successor;
}

/** Collects the eight bytes with which a client names its protocol. */
export class ProtocolHeader {
  bytes = NO_BYTES;

  /** Returns what follows the header in this chunk, or undefined while the header is incomplete. */
  take(chunk: Buffer): Buffer | undefined {
    const missing = PROTOCOL_HEADER.length - this.bytes.length;
    this.bytes = Buffer.concat([this.bytes, chunk.subarray(0, missing)]);
    return chunk.length < missing ? undefined : chunk.subarray(missing);
  }

  get isAmqp10(): boolean {
    return this.bytes.equals(AMQP_1_SASL_HEADER);
  }

  /** The header to answer with before hanging up. Undefined if the client speaks AMQP 0-9-1. */
  refusal(hasAmqp10: boolean): Buffer | undefined {
    const { bytes } = this;
    if (bytes.equals(PROTOCOL_HEADER) || bytes.equals(OLD_STYLE_HEADER)) return undefined;
    const isNear = bytes.subarray(0, 7).equals(PROTOCOL_HEADER.subarray(0, 7));
    // RabbitMQ offers AMQP 1.0 to a client that it does not understand.
    return !hasAmqp10 || isNear ? PROTOCOL_HEADER : AMQP_1_SASL_HEADER;
  }
}
