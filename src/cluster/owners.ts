import type { Duplex } from 'node:stream';
import { connectionForced } from '../message/errors.ts';
import { LEASE_MS } from '../storage/engines/postgres/lease.ts';
import type { ClusterState, Member, Ownership } from '../storage/engines/postgres/node-registry.ts';
import { type Node, pause } from './node.ts';

/** Long enough for a dead owner's lease to end and another node to open the vhost. */
const TAKEOVER_TIMEOUT_MS = LEASE_MS + 4000;
const RETRY_MS = 100;

export interface Owner {
  readonly address: string;
  /** Has the socket destroyed when this owner's lease ends. An owner that is paused or cut off would never close it. */
  closeWithLease(socket: Duplex): void;
}

/** Which node owns which vhost, as of this node's last tick. */
export class Owners {
  nodes: Member[] = [];
  private ownerships = new Map<number, Ownership>();
  /** The sockets to owners, each with the lease holder that it leads to. */
  private readonly sockets = new Map<Duplex, string>();
  private isClosed = false;

  /** `tickSoon` asks for an early tick. */
  constructor(
    private readonly node: Node,
    private readonly tickSoon: () => void,
  ) {}

  update({ nodes, ownerships }: ClusterState): void {
    this.nodes = nodes;
    this.ownerships = new Map(ownerships.map((ownership) => [ownership.scope, ownership]));
    const holders = new Set(ownerships.map(({ holder }) => holder));
    for (const [socket, holder] of this.sockets) if (!holders.has(holder)) socket.destroy();
  }

  nameOf(vhost: string): string | undefined {
    return this.ownershipOf(vhost)?.node;
  }

  /**
   * Calls `attempt` with the vhost's owner until it returns a result, waiting through a takeover. Returns undefined if
   * the vhost turns out to be on this node, or deleted.
   */
  async reach<Result>(
    vhost: string,
    attempt: (owner: Owner) => Promise<Result | undefined>,
  ): Promise<Result | undefined> {
    const { broker, clock, name: self } = this.node;
    for (const endMs = clock.nowMs() + TAKEOVER_TIMEOUT_MS; clock.nowMs() < endMs && !this.isClosed; ) {
      if (broker.vhosts.find(vhost)?.isOpen ?? true) return undefined;
      const ownership = this.ownershipOf(vhost);
      const address = this.nodes.find(({ name }) => name === ownership?.node)?.address;
      // A node that has lost the database relays no one, since it may have accepted an outdated password.
      const isUsable = ownership && address !== undefined && ownership.node !== self && !broker.outage;
      const result = isUsable
        ? await attempt({ address, closeWithLease: (socket) => this.closeWithLease(socket, ownership) })
        : undefined;
      if (result !== undefined) return result;
      this.tickSoon();
      await pause(clock, RETRY_MS);
    }
    throw connectionForced(`vhost '${vhost}' is down`);
  }

  close(): void {
    this.isClosed = true;
  }

  private closeWithLease(socket: Duplex, { holder }: Ownership): void {
    this.sockets.set(
      socket.once('close', () => this.sockets.delete(socket)),
      holder,
    );
  }

  private ownershipOf(vhost: string): Ownership | undefined {
    return this.ownerships.get(this.node.broker.store.vhostIds.get(vhost) ?? -1);
  }
}
