// How a client of any protocol gets from the node that it reached to the node that owns its vhost.
import type { Duplex } from 'node:stream';
import type { User } from '../../auth/user.ts';
import type { Peer } from './peer.ts';

/** A client that has logged in and named its vhost, and has no session yet. Its socket is paused. */
export interface HandedOffClient {
  readonly protocol: string;
  readonly socket: Duplex;
  readonly peer: Peer;
  readonly user: User;
  readonly vhost: string;
  /** What its handshake settled. Only its protocol reads this. */
  readonly state: string;
  /** The bytes that it has sent since, without waiting for an answer. */
  readonly earlyBytes: Buffer;
}

/** A protocol's server, as a cluster sees it. */
export interface HandoffReceiver {
  readonly protocol: string;
  /** Serves the client from where its handshake ended. */
  adopt(client: HandedOffClient, connectionsElsewhere: number): void;
}

/** A cluster, as a protocol sees it. */
export interface ClusterHandoff {
  readonly relayedCount: number;
  /** Takes the client to its vhost's owner, which may be this node. */
  handOff(client: HandedOffClient): void;
  /** Call it before acting on input: a node that was paused may read a socket before its lease timers fire. */
  checkLeases(): void;
}
