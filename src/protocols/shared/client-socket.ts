import type { Duplex } from 'node:stream';
import type { Broker } from '../../core/broker/broker.ts';
import type { HandedOffClient } from '../../core/session/handoff.ts';
import type { Peer } from '../../core/session/peer.ts';
import type { Session } from '../../core/session/session.ts';
import { DeadlineTimer } from '../../runtime/clock.ts';
import { Count } from '../../runtime/counter.ts';
import { ConnectionLog } from './connection-log.ts';
import { type Beating, Heartbeat } from './heartbeat.ts';
import type { SocketOutbox } from './outbox.ts';

/** How long a client that is being closed has to answer. It also slows down the guessing of passwords. */
const CLOSING_MS = 3000;

/** A connection, as its socket sees it. */
export interface SocketHost {
  readonly socket: Duplex;
  readonly peer: Peer;
  readonly broker: Broker;
  /** Listens to the socket's data, so it is called without `this`. It starts with `beforeRead`. */
  readonly receive: (chunk: Buffer) => void;
  onSocketClosed(): void;
  /** For a protocol that tells a silent client why it is closed. Without it, the client is dropped. */
  onSilence?(): void;
  /** Ends the session, and cuts the socket. */
  destroy(): void;
}

/**
 * What every protocol does with a client's socket: it limits the time to log in, to stay silent and to close, pauses
 * reading, hangs up, and hands the client to another node. Connections hold one and do not extend it, so that each read
 * runs code that sees one class only.
 */
export class ClientSocket {
  readonly log: ConnectionLog;
  /** Resolves on `markGone`. */
  readonly gone: Promise<void>;
  markGone = (): void => {};
  isPaused = false;
  private readonly socket: Duplex;
  private readonly broker: Broker;
  private readonly heartbeat: Heartbeat;
  private readonly deadline: DeadlineTimer;
  private isClosing = false;

  constructor(
    private readonly host: SocketHost,
    private readonly outbox: SocketOutbox,
    beating: Beating,
    loginTimeoutMs = host.broker.settings.handshakeTimeoutMs,
  ) {
    const { socket, peer, broker } = host;
    const { monotonic } = broker.clocks;
    this.socket = socket;
    this.broker = broker;
    this.log = new ConnectionLog(broker.logger, peer);
    this.gone = new Promise((resolve) => {
      this.markGone = resolve;
    });
    this.heartbeat = new Heartbeat(monotonic, beating, this, () => this.onSilence());
    this.deadline = new DeadlineTimer(monotonic, () => this.onDeadline());
    this.deadline.fireIn(loginTimeoutMs);
    socket.on('data', host.receive);
    socket.on('error', (error) => this.log.debug({ cause: error.message }, 'Socket error'));
    socket.once('close', () => host.onSocketClosed());
  }

  get hasDeadline(): boolean {
    return this.deadline.isSet;
  }

  /** This closes the connection if the node has lost its vhost meanwhile. */
  beforeRead(chunk: Buffer, session: Session | undefined): void {
    const { clients, store } = this.broker;
    clients.handoff?.checkLeases();
    this.heartbeat.heard = true;
    session?.counter.add(Count.recv_oct, chunk.length);
    store.scheduler.beginInput();
  }

  /** The input of a paused client waits in TCP, and its silence is not held against it. */
  setPaused(mustPause: boolean): void {
    if (mustPause === this.isPaused) return;
    this.isPaused = mustPause;
    if (mustPause) this.socket.pause();
    else this.socket.resume();
  }

  /** Sends a heartbeat when nothing else has been sent, and closes a silent client. For either time, 0 means never. */
  startHeartbeats(sendEveryMs: number, maxSilenceMs: number): void {
    this.heartbeat.heard = false;
    this.heartbeat.start(sendEveryMs, maxSilenceMs);
  }

  onSessionOpened({ counter, access, vhost }: Session): void {
    this.outbox.counter = counter;
    this.deadline.cancel();
    this.log.debug({ user: access.user.name, vhost: vhost.name }, 'Connected');
  }

  /** The socket is cut unless the client closes it in time. */
  startClosing(): void {
    this.stopTimers();
    this.isClosing = true;
    if (!this.socket.destroyed) this.deadline.fireIn(CLOSING_MS);
  }

  /** Sends what has been written, and closes the socket. */
  hangUp(): void {
    this.outbox.flush();
    this.socket.end();
    this.startClosing();
  }

  stopTimers(): void {
    this.heartbeat.stop();
    this.deadline.cancel();
  }

  /** Gives up the socket, paused, for another to read. */
  release(): void {
    this.stopTimers();
    this.outbox.flush();
    this.socket.off('data', this.host.receive).pause();
    this.markGone();
  }

  handOff(client: Omit<HandedOffClient, 'socket' | 'peer'>): void {
    this.release();
    this.broker.clients.handoff?.handOff({ ...client, socket: this.socket, peer: this.host.peer });
  }

  private onSilence(): void {
    if (this.host.onSilence) this.host.onSilence();
    else this.drop('missed heartbeats');
  }

  private onDeadline(): void {
    if (this.isClosing) this.host.destroy();
    else this.drop('the handshake took too long');
  }

  private drop(cause: string): void {
    this.log.warn({ cause }, 'Connection dropped');
    this.host.destroy();
  }
}
