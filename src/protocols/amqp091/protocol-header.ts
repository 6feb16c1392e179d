import type { Duplex } from 'node:stream';
import type { Peer } from '../../core/session/peer.ts';
import { NO_BYTES } from '../../message/bytes.ts';
import type { ConnectionLog } from '../shared/connection-log.ts';
import { PROTOCOL_HEADER } from './codec/frame-parser.ts';

const OLD_STYLE_HEADER = Buffer.from('AMQP\x01\x01\x00\x09', 'latin1');
const AMQP_1_SASL_HEADER = Buffer.from('AMQP\x03\x01\x00\x00', 'latin1');

export interface Successor {
  readonly isLoggedIn: boolean;
  readonly isAmidLargeMessage: boolean;
}

/** Serves the clients that ask for AMQP 1.0, which shares the port. */
export interface Amqp10Receiver {
  /** `bytes` is all that the socket has sent. The caller pauses it, and it is read again in a later tick. */
  takeOver(socket: Duplex, peer: Peer, bytes: Buffer): Successor;
}

/** Collects the eight bytes with which a client names its protocol. */
export class ProtocolHeader {
  /** The AMQP 1.0 connection that has the socket now. */
  successor: Successor | undefined = undefined;
  private bytes = NO_BYTES;

  constructor(
    private readonly socket: Duplex,
    private readonly peer: Peer,
    private readonly log: ConnectionLog,
    private readonly amqp10: Amqp10Receiver,
  ) {}

  /** Returns what follows the header in this chunk, or undefined while the header is incomplete. */
  take(chunk: Buffer): Buffer | undefined {
    const missing = PROTOCOL_HEADER.length - this.bytes.length;
    this.bytes = Buffer.concat([this.bytes, chunk.subarray(0, missing)]);
    return chunk.length < missing ? undefined : chunk.subarray(missing);
  }

  /** Passes a client of AMQP 1.0 on, and tells one of an unknown protocol what it could have asked for. */
  answer(rest: Buffer, hasAmqp10: boolean): 'amqp091' | 'amqp10' | 'unknown' {
    const { bytes, socket } = this;
    if (bytes.equals(PROTOCOL_HEADER) || bytes.equals(OLD_STYLE_HEADER)) return 'amqp091';
    if (hasAmqp10 && bytes.equals(AMQP_1_SASL_HEADER)) {
      this.successor = this.amqp10.takeOver(socket, this.peer, Buffer.concat([bytes, rest]));
      return 'amqp10';
    }
    this.log.warn({ header: bytes.toString('hex') }, 'Connection closed: the client does not speak AMQP 0-9-1');
    // RabbitMQ offers AMQP 1.0, with SASL, to a client that it does not understand.
    const isNear = bytes.subarray(0, 7).equals(PROTOCOL_HEADER.subarray(0, 7));
    socket.write(!hasAmqp10 || isNear ? PROTOCOL_HEADER : AMQP_1_SASL_HEADER);
    return 'unknown';
  }
}
