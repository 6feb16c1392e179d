import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/**
 * A TCP proxy to a loopback port that simulates a network partition. While it is cut, data is held back and no
 * connection is refused. Once it is restored, the data arrives late.
 */
export class PartitionProxy {
  private readonly sockets = new Set<Socket>();
  private isCut = false;
  private readonly server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: '127.0.0.1', port: this.target, noDelay: true });
    this.join(near, far);
    this.join(far, near);
  });

  private constructor(private readonly target: number) {}

  static async to(port: number): Promise<PartitionProxy> {
    const proxy = new PartitionProxy(port);
    await once(proxy.server.listen(0, '127.0.0.1'), 'listening');
    return proxy;
  }

  get port(): number {
    return (this.server.address() as AddressInfo).port;
  }

  cut(): void {
    this.isCut = true;
    for (const socket of this.sockets) socket.pause();
  }

  restore(): void {
    this.isCut = false;
    for (const socket of this.sockets) socket.resume();
  }

  /** Ends the connections that are open. What was held back is lost. */
  drop(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  close(): void {
    this.server.close();
    this.drop();
  }

  private join(from: Socket, to: Socket): void {
    this.sockets.add(from);
    from.on('data', (chunk) => to.write(chunk)).on('error', () => {});
    from.on('close', () => {
      this.sockets.delete(from);
      to.end();
    });
    if (this.isCut) from.pause();
  }
}
