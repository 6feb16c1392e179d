import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import type { Broker } from '../core/broker/broker.ts';

/** The descriptors that no client may take: Node's own, the store's files, the database's connections and late imports. */
const RESERVED_FOR_BROKER = 96;
/** AMQP clients leave these too, so that health checks and `leveret ctl` still work. */
const RESERVED_FOR_HTTP = 16;

/** Only Linux reports the limit. Elsewhere Node raises it at its start, to far more than the connections need. */
function openFileLimit(): number {
  try {
    return Number(/^Max open files +(\d+)/m.exec(readFileSync('/proc/self/limits', 'latin1'))?.[1] ?? Infinity);
  } catch {
    return Infinity;
  }
}

/** Refuses connections before the process runs out of file descriptors, which would stop the store. */
export class SocketLimit {
  private readonly maxOpenFiles = openFileLimit();
  private openCount = 0;
  private isRefusing = false;

  constructor(private readonly broker: Broker) {}

  /** Returns whether a socket that was just accepted may stay. One that may not is destroyed. */
  admit(socket: Socket, isHttp: boolean): boolean {
    const { clients, logger } = this.broker;
    const { maxOpenFiles } = this;
    // In a cluster, a relayed client takes a second socket, and clients also arrive from other nodes.
    const used = Math.max(this.openCount, clients.socketCount) + (clients.handoff?.relayedCount ?? 0);
    const isFull =
      used >= Math.max(maxOpenFiles - RESERVED_FOR_BROKER, 2 * RESERVED_FOR_HTTP) - (isHttp ? 0 : RESERVED_FOR_HTTP);
    if (isFull && !this.isRefusing) {
      logger.warn({ maxOpenFiles }, 'Connections are refused, because file descriptors are short. Raise `ulimit -n`');
    }
    this.isRefusing = isFull;
    if (isFull) {
      socket.destroy();
      return false;
    }
    this.openCount++;
    socket.once('close', () => this.openCount--);
    return true;
  }
}
