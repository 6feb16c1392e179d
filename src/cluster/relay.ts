import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { OPERATOR } from '../auth/user.ts';
import type { Broker } from '../core/broker/broker.ts';
import type { HandedOffClient, HandoffReceiver } from '../core/session/handoff.ts';
import { NO_BYTES } from '../message/bytes.ts';
import { inBackground } from '../runtime/error-boundary.ts';
import { type NodeTransport, SWITCHING } from './node-transport.ts';
import type { Owner, Owners } from './owners.ts';

/** Says who the client is, where it comes from, and what its handshake settled. */
const CLIENT_HEADER = 'x-leveret-client';
/** How long a client has to read the last bytes from its vhost's owner. */
const DRAIN_TIMEOUT_MS = 3000;

/** Relays clients to their vhosts' owners, byte for byte, and receives the clients that other nodes relay here. */
export class Relay {
  /** The sockets of the clients that wait for an owner or are being relayed. */
  private readonly clients = new Set<Duplex>();

  constructor(
    private readonly broker: Broker,
    private readonly protocols: HandoffReceiver[],
    private readonly transport: NodeTransport,
    private readonly owners: Owners,
  ) {}

  get count(): number {
    return this.clients.size;
  }

  async take(client: HandedOffClient): Promise<void> {
    const { socket, vhost } = client;
    const headers = { [CLIENT_HEADER]: introduce(client) };
    this.clients.add(socket.once('close', () => this.clients.delete(socket)));
    const dial = async ({ address, closeWithLease }: Owner): Promise<Duplex | undefined> => {
      // The owner would hang up on a deleted user each time, until the wait for a takeover is over.
      const { stored } = client.user;
      if (stored && !client.user.isOperator && !this.broker.users.find(stored.name))
        throw new Error('the user is deleted');
      const far = socket.destroyed ? undefined : await this.transport.upgrade(address, headers).catch(() => undefined);
      if (far) closeWithLease(far);
      return socket.destroyed ? void far?.destroy() : far;
    };
    const far = await this.owners.reach(vhost, dial).catch(() => undefined);
    if (far) return this.splice(client, far);
    // Either the vhost is here after all, or the client is told that it is down.
    await this.serveHere(client);
  }

  /** If this node does not serve the vhost it hangs up, and the relaying node tries again. */
  receive({ headers }: IncomingMessage, socket: Duplex): void {
    const { user: reference, ...facts } = JSON.parse(Buffer.from(String(headers[CLIENT_HEADER]), 'base64').toString());
    const user = reference === undefined ? OPERATOR : this.broker.logins.find(reference, this.broker.users);
    if (!user || !this.broker.vhosts.find(facts.vhost)?.isOpen || !this.receiverOf(facts.protocol)) {
      socket.destroy();
      return;
    }
    socket.write(SWITCHING);
    const client = { ...facts, socket, user, earlyBytes: NO_BYTES };
    inBackground(this.broker.logger, this.serveHere(client));
  }

  close(): void {
    for (const socket of this.clients) socket.destroy();
  }

  private async serveHere(client: HandedOffClient): Promise<void> {
    const { user } = client;
    const adopt = (elsewhere: number): void => {
      this.clients.delete(client.socket);
      this.receiverOf(client.protocol)?.adopt(client, elsewhere);
    };
    const asking = this.broker.askToEnter(user, client.vhost);
    if (asking) await asking;
    const others = this.broker.clients.limits.nodesToAsk(user, 'max-connections');
    if (others) await others.withCount(user, 'max-connections', adopt);
    else adopt(0);
  }

  private receiverOf(protocol: string): HandoffReceiver | undefined {
    return this.protocols.find((receiver) => receiver.protocol === protocol);
  }

  private splice({ socket, earlyBytes }: HandedOffClient, far: Duplex): void {
    const { monotonic } = this.broker.clocks;
    // Each chunk is copied, because it may lie in the read buffer that all sockets share.
    const forward = (chunk: Buffer): unknown => !far.writable || far.write(Buffer.from(chunk)) || socket.pause();
    socket.on('data', forward).once('close', () => far.end());
    far.on('drain', () => socket.resume()).pipe(socket);
    far.once('close', () => {
      if (socket.destroyed) return;
      const farewell = monotonic.at(monotonic.nowMs() + DRAIN_TIMEOUT_MS, () => socket.destroy());
      socket
        .once('close', () => farewell.cancel())
        .resume()
        .end();
    });
    // Once the client has gone, the owner's output is discarded, so that the owner does not block on it.
    socket.once('close', () => far.unpipe(socket).resume()).resume();
    if (earlyBytes.length > 0) forward(earlyBytes);
  }
}

/** The operator is not a stored user, and so has no reference. */
function introduce({ protocol, peer, user, vhost, state }: HandedOffClient): string {
  const reference = user.isOperator ? undefined : user.reference;
  return Buffer.from(JSON.stringify({ protocol, peer, user: reference, vhost, state })).toString('base64');
}
