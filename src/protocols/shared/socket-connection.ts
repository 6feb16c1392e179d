import type { Duplex } from 'node:stream';
import type { Credentials } from '../../auth/authenticator.ts';
import type { User } from '../../auth/user.ts';
import type { Broker } from '../../core/broker/broker.ts';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { ClientInfo, SessionAdapter } from '../../core/session/adapter.ts';
import type { ClientConnection } from '../../core/session/clients.ts';
import type { HandedOffClient } from '../../core/session/handoff.ts';
import type { Peer } from '../../core/session/peer.ts';
import type { Session } from '../../core/session/session.ts';
import { BrokerError } from '../../message/errors.ts';
import { contain } from '../../runtime/error-boundary.ts';
import { ClientSocket, type SocketHost } from './client-socket.ts';
import type { ConnectionLog } from './connection-log.ts';
import { FramePump, type FrameSink } from './frame-pump.ts';
import type { Beating } from './heartbeat.ts';
import { logIn } from './login.ts';
import { SocketOutbox } from './outbox.ts';
import { OutputBuffer } from './output-buffer.ts';

/** A client that has logged in and named its vhost. `state` is all else that its handshake has settled. */
export type Admission = Pick<HandedOffClient, 'user' | 'vhost' | 'state'>;

/**
 * One client's socket, from its arrival to its close, for a protocol that carries out its frames strictly in order.
 * A subclass parses and answers. Once `isClosing`, no frame is read, and the socket is about to be closed.
 */
export abstract class SocketConnection implements ClientConnection, SessionAdapter, SocketHost, FrameSink, Beating {
  readonly output: SocketOutbox;
  readonly log: ConnectionLog;
  readonly gone: Promise<void>;
  /** Undefined before `openSession`, and after the session has ended. */
  session: Session | undefined = undefined;
  isLoggedIn = false;
  isClosing = false;
  private isSocketClosed = false;
  private isEndingSession = false;
  private isAwaitingStore = false;
  private beat: Buffer | undefined = undefined;
  private readonly pump: FramePump;
  private readonly clientSocket: ClientSocket;

  /** Read once, by `openSession`. */
  abstract readonly info: ClientInfo;

  /** `protocol` is the name of its `HandoffReceiver`. */
  constructor(
    readonly socket: Duplex,
    readonly peer: Peer,
    readonly broker: Broker,
    private readonly protocol: string,
    loginTimeoutMs?: number,
  ) {
    this.output = new SocketOutbox(socket, new OutputBuffer(), this);
    this.clientSocket = new ClientSocket(this, this.output, this, loginTimeoutMs);
    this.pump = new FramePump(this.clientSocket, this);
    this.log = this.clientSocket.log;
    this.gone = this.clientSocket.gone;
  }

  /**
   * Carries out the frame at `offset`, and returns where it ends. The bytes are valid only during this call.
   * To get the same frame again, return `offset` after `needBytes` or `waitFor`, or while the session is yielding.
   * It also comes again after an `Undecided` has been thrown. Anything else that is thrown closes the connection.
   */
  abstract readFrame(bytes: Buffer, offset: number): number;

  /** Calls `openSession`, and answers the handshake. It runs on the node that owns the vhost. */
  protected abstract onAdmitted(admission: Admission, connectionsElsewhere: number): Pending;

  /** Writes the last frame, which says why the connection is closed. The session, if any, is still open. */
  protected abstract sendFailure(error: BrokerError): void;

  /** Called once, just before the session ends, whatever the cause. */
  protected beforeSessionEnds(): void {}

  get isAmidLargeMessage(): boolean {
    return this.pump.isAmidLargeFrame;
  }

  get writes(): number {
    return this.output.writes;
  }

  heartbeat(): void {
    if (this.beat) this.output.frames.append(this.beat);
    this.output.flush();
  }

  /** Takes input. It is public for a server that has read a client's first bytes itself. */
  readonly receive = (chunk: Buffer): void => {
    this.clientSocket.beforeRead(chunk, this.session);
    this.pump.push(chunk);
  };

  /** For a client that another node, or this one, has handed off. */
  skipHandshake(client: HandedOffClient, connectionsElsewhere: number): void {
    this.isLoggedIn = true;
    const admit = async (): Promise<void> => this.onAdmitted(client, connectionsElsewhere);
    this.waitFor(admit());
    this.receive(client.earlyBytes);
  }

  /** Says that the frame at hand has at least this size. Check it against the protocol's limit first. */
  needBytes(frameBytes: number): void {
    this.pump.want(frameBytes);
  }

  /** No further frame is read until it settles. A rejection closes the connection. */
  waitFor(pending: Pending): void {
    this.pump.waitFor(pending);
  }

  /** Logs what was thrown, tells the client, and hangs up. Anything but a `BrokerError` is a bug. */
  fail(thrown: unknown): void {
    const isRefusal = thrown instanceof BrokerError;
    if (isRefusal && !this.isClosing) this.log.warn({ cause: thrown.message }, 'Connection closed for an error');
    this.dismiss(isRefusal ? thrown : this.log.reportBug(thrown));
  }

  dismiss(error: BrokerError): void {
    // A client that is closing cleanly has yet to hear whether its work is stored.
    if (this.isAwaitingStore) return;
    if (!this.isClosing) {
      this.isClosing = true;
      contain(this.broker.logger, () => this.sendFailure(error));
    }
    this.hangUp();
  }

  /** For a clean close. `answer` runs once all that the client did is stored, and the connection is then closed. */
  async closeWhenStored(answer?: () => void): Promise<void> {
    const { session } = this;
    this.stopInput();
    this.endSession();
    this.isAwaitingStore = true;
    try {
      await session?.close();
      answer?.();
    } catch (thrown) {
      this.isClosing = this.isAwaitingStore = false;
      this.fail(thrown);
    }
    this.isAwaitingStore = false;
    this.hangUp();
  }

  /** Ends the session, sends what has been written, and closes the socket. */
  hangUp(): void {
    this.stopInput();
    this.endSession();
    this.clientSocket.hangUp();
    this.onPumped();
  }

  destroy(): void {
    this.stopInput();
    this.endSession();
    this.socket.destroy();
    this.onPumped();
  }

  onBlocked(_reason: string): void {}

  onUnblocked(): void {}

  onFlowChanged(): void {
    this.pump.run();
  }

  onWritten(): void {
    this.pump.run();
  }

  onBug(thrown: unknown): void {
    this.fail(thrown);
  }

  onSocketClosed(): void {
    this.isSocketClosed = true;
    this.session?.stopDeliveries();
    this.onPumped();
  }

  /** What a client sent before it closed its socket is still carried out, unless an alarm could hold it for ever. */
  onPumped(): void {
    if (!this.isSocketClosed) return;
    if (!this.isClosing && !this.pump.isIdle && !this.session?.flow.isBlocked) return;
    this.stopInput();
    this.endSession();
    this.clientSocket.markGone();
  }

  /** Resolves with undefined if the login is refused, which it logs. */
  protected async logIn(credentials: Credentials, mechanism: string): Promise<User | undefined> {
    const login = await logIn(this.broker, this.peer, credentials, mechanism);
    return 'user' in login ? login.user : undefined;
  }

  /** Takes the client to `onAdmitted`, here or on another node. Call it within what was given to `waitFor`. */
  protected async enter(admission: Admission): Promise<void> {
    const { broker } = this;
    const { user, vhost } = admission;
    // The frame that led here may still be at hand, and must not be handed off with what follows it.
    await undefined;
    if (this.isClosing) return;
    this.isLoggedIn = true;
    if (broker.needsHandoff(user, vhost) && !this.isSocketClosed)
      return this.clientSocket.handOff({ ...admission, protocol: this.protocol, earlyBytes: this.stopInput() });
    await broker.askToEnter(user, vhost);
    if (!this.isClosing) await this.onAdmitted(admission, 0);
  }

  /** Throws if the client may not come in. */
  protected openSession({ user, vhost }: Admission, connectionsElsewhere: number): Session {
    this.session = this.broker.openSession(user, vhost, this, connectionsElsewhere);
    if (this.isSocketClosed) this.session.stopDeliveries();
    this.clientSocket.onSessionOpened(this.session);
    return this.session;
  }

  /** As `ClientSocket.startHeartbeats`. `beat` is what is sent. */
  protected startHeartbeats(sendEveryMs: number, maxSilenceMs: number, beat?: Buffer): void {
    this.beat = beat;
    this.clientSocket.startHeartbeats(sendEveryMs, maxSilenceMs);
  }

  /** Returns the input that was not handled. */
  private stopInput(): Buffer {
    this.isClosing = true;
    this.clientSocket.stopTimers();
    return this.pump.stop();
  }

  private endSession(): void {
    const { session, broker } = this;
    if (!session || this.isEndingSession) return;
    this.isEndingSession = true;
    session.stopDeliveries();
    contain(broker.logger, () => this.beforeSessionEnds());
    contain(broker.logger, () => session.end());
    this.session = undefined;
  }
}
