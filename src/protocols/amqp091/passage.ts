import type { Duplex } from 'node:stream';
import type { Peer } from '../../core/session/peer.ts';
import type { Reader } from '../../message/reader.ts';
import { Writer } from '../../message/writer.ts';
import { FRAME_END } from './codec/frame-parser.ts';
import type { HandshakeResult } from './handshake.ts';

/** A client that has logged in and named its vhost, and waits for `connection.open-ok`. Its socket is paused. */
export interface Traveller {
  readonly socket: Duplex;
  readonly peer: Peer;
  readonly agreement: HandshakeResult;
  /** What it has sent since. */
  readonly early: Buffer;
}

/** What connections need from a cluster. */
export interface Passage {
  /** The clients that are being passed through. */
  readonly count: number;
  /** Brings one to its vhost's owner. */
  take(traveller: Traveller): void;
  /** A node that was paused may read a socket before its timers fire. This closes what it no longer owns. */
  checkLeases(): void;
}

/** Keeps the frames that a client sent behind `connection.open` without waiting for the answer. */
export class Departure {
  private readonly early = new Writer();

  constructor(private readonly agreement: HandshakeResult) {}

  keep(type: number, channel: number, payload: Reader): void {
    const { early } = this;
    early.frameHeader(type, channel, payload.remaining);
    early.raw(payload.buffer, payload.skip(payload.remaining), payload.offset);
    early.octet(FRAME_END);
  }

  travellerOf(socket: Duplex, peer: Peer, unfinished: Buffer): Traveller {
    this.early.raw(unfinished);
    return { socket, peer, agreement: this.agreement, early: this.early.take() };
  }
}
