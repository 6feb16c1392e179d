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
  /** An owner that is paused or cut off closes no socket, so this one is destroyed when its lease has ended. */
  tie(socket: Duplex): void;
}

/** Who has which vhost, as of this node's last look at the database. */
export class Owners {
  nodes: Member[] = [];
  private ownerships = new Map<number, Ownership>();
  /** Each with its lease's holder. */
  private readonly tied = new Map<Duplex, string>();
  private isClosed = false;

  /** `hurry` asks for a look at once. */
  constructor(
    private readonly node: Node,
    private readonly hurry: () => void,
  ) {}

  update({ nodes, ownerships }: ClusterState): void {
    this.nodes = nodes;
    this.ownerships = new Map(ownerships.map((tenure) => [tenure.scope, tenure]));
    const holders = new Set(ownerships.map(({ holder }) => holder));
    for (const [socket, holder] of this.tied) if (!holders.has(holder)) socket.destroy();
  }

  nameOf(vhost: string): string | undefined {
    return this.ownershipOf(vhost)?.node;
  }

  /** Until `attempt` gives something, waiting through a takeover. Nothing if the vhost turns out to be here, or gone. */
  async reach<Result>(
    vhost: string,
    attempt: (owner: Owner) => Promise<Result | undefined>,
  ): Promise<Result | undefined> {
    const { broker, clock, name: self } = this.node;
    for (const endMs = clock.nowMs() + TAKEOVER_TIMEOUT_MS; clock.nowMs() < endMs && !this.isClosed; ) {
      if (broker.vhosts.find(vhost)?.isOpen ?? true) return undefined;
      const tenure = this.ownershipOf(vhost);
      const address = this.nodes.find(({ name }) => name === tenure?.node)?.address;
      // A node that has lost the database may have let in a user whose password has changed since.
      const isUsable = tenure && address !== undefined && tenure.node !== self && !broker.outage;
      const result = isUsable ? await attempt({ address, tie: (socket) => this.tie(socket, tenure) }) : undefined;
      if (result !== undefined) return result;
      this.hurry();
      await pause(clock, RETRY_MS);
    }
    throw connectionForced(`vhost '${vhost}' is down`);
  }

  close(): void {
    this.isClosed = true;
  }

  private tie(socket: Duplex, { holder }: Ownership): void {
    this.tied.set(
      socket.once('close', () => this.tied.delete(socket)),
      holder,
    );
  }

  private ownershipOf(vhost: string): Ownership | undefined {
    return this.ownerships.get(this.node.broker.store.vhostIds.get(vhost) ?? -1);
  }
}
