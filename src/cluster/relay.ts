import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Broker } from '../core/broker/broker.ts';
import { NO_BYTES } from '../message/bytes.ts';
import { Reader } from '../message/reader.ts';
import { readTable, writeTable } from '../message/table.ts';
import { Writer } from '../message/writer.ts';
import type { AmqpServer } from '../protocols/amqp091/amqp-server.ts';
import type { Traveller } from '../protocols/amqp091/passage.ts';
import { inBackground } from '../runtime/error-boundary.ts';
import { type NodeTransport, SWITCHING } from './node-transport.ts';
import type { Owner, Owners } from './owners.ts';

/** Says who the client is, where it comes from, and what its handshake settled. */
const CLIENT_HEADER = 'x-leveret-client';
/** How long a client has to take its owner's last words. */
const FAREWELL_MS = 3000;

/** Passes clients through to their vhosts' owners, byte for byte, and takes in those that other nodes pass here. */
export class Relay {
  /** The sockets of those that wait for an owner, or are passed through. */
  private readonly clients = new Set<Duplex>();

  constructor(
    private readonly broker: Broker,
    private readonly amqp: AmqpServer,
    private readonly transport: NodeTransport,
    private readonly owners: Owners,
  ) {}

  get count(): number {
    return this.clients.size;
  }

  async take(traveller: Traveller): Promise<void> {
    const { socket, agreement } = traveller;
    const headers = { [CLIENT_HEADER]: introduce(traveller) };
    this.clients.add(socket.once('close', () => this.clients.delete(socket)));
    const dial = async ({ address, tie }: Owner): Promise<Duplex | undefined> => {
      const far = socket.destroyed ? undefined : await this.transport.upgrade(address, headers).catch(() => undefined);
      if (far) tie(far);
      return socket.destroyed ? void far?.destroy() : far;
    };
    const far = await this.owners.reach(agreement.vhost, dial).catch(() => undefined);
    if (far) return this.splice(traveller, far);
    // Either the vhost is here after all, or the client is told that it is down.
    await this.serveHere(traveller);
  }

  /** A node that does not serve the vhost hangs up, and the other tries again. */
  receive({ headers }: IncomingMessage, socket: Duplex): void {
    const {
      peer,
      user: name,
      properties,
      ...agreed
    } = JSON.parse(Buffer.from(String(headers[CLIENT_HEADER]), 'base64').toString());
    const user = this.broker.users.find(name);
    if (!user || !this.broker.vhosts.find(agreed.vhost)?.isOpen) {
      socket.destroy();
      return;
    }
    const clientProperties = readTable(new Reader(Buffer.from(properties, 'base64')));
    socket.write(SWITCHING);
    const traveller = { socket, peer, agreement: { ...agreed, user, clientProperties }, early: NO_BYTES };
    inBackground(this.broker.logger, this.serveHere(traveller));
  }

  close(): void {
    for (const socket of this.clients) socket.destroy();
  }

  private async serveHere(traveller: Traveller): Promise<void> {
    const { user } = traveller.agreement;
    const adopt = (elsewhere: number): void => {
      this.clients.delete(traveller.socket);
      this.amqp.adopt(traveller, elsewhere);
    };
    const others = this.broker.clients.nodesToAsk(user, 'max-connections');
    if (others) await others.withCount(user, 'max-connections', adopt);
    else adopt(0);
  }

  private splice({ socket, early }: Traveller, far: Duplex): void {
    const { monotonic } = this.broker.clocks;
    // A chunk may lie in the buffer that all sockets share.
    const forward = (chunk: Buffer): unknown => !far.writable || far.write(Buffer.from(chunk)) || socket.pause();
    socket.on('data', forward).once('close', () => far.end());
    far.on('drain', () => socket.resume()).pipe(socket);
    far.once('close', () => {
      if (socket.destroyed) return;
      const farewell = monotonic.at(monotonic.nowMs() + FAREWELL_MS, () => socket.destroy());
      socket
        .once('close', () => farewell.cancel())
        .resume()
        .end();
    });
    // With the client gone, nothing takes what the owner still sends, and it must not wait for that.
    socket.once('close', () => far.unpipe(socket).resume()).resume();
    if (early.length > 0) forward(early);
  }
}

function introduce({ peer, agreement: { user, clientProperties, ...agreed } }: Traveller): string {
  const writer = new Writer();
  writeTable(writer, clientProperties);
  const facts = { ...agreed, peer, user: user.name, properties: writer.take().toString('base64') };
  return Buffer.from(JSON.stringify(facts)).toString('base64');
}
