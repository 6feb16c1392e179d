import type { Duplex } from 'node:stream';
import type { Broker } from '../../core/broker/broker.ts';
import type { ClientConnection } from '../../core/session/clients.ts';
import type { Peer } from '../../core/session/peer.ts';
import type { Session } from '../../core/session/session.ts';
import { NO_BYTES } from '../../message/bytes.ts';
import { type BrokerError, frameError } from '../../message/errors.ts';
import type { Reader } from '../../message/reader.ts';
import { contain } from '../../runtime/error-boundary.ts';
import { ClientSocket, type SocketHost } from '../shared/client-socket.ts';
import { LoginAllowance } from '../shared/login-allowance.ts';
import { AmqpSession, type SessionConnection } from './amqp-session.ts';
import { FRAME_OVERHEAD_BYTES, FrameParser, readMethod } from './codec/frame-parser.ts';
import { FrameType, METHOD_IDS, type Method } from './codec/generated/protocol.ts';
import { channelError, inAmqpTerms, ProtocolError, unexpectedFrame } from './codec/protocol-error.ts';
import type { ConnectionState } from './connection-state.ts';
import { handoffStateOf, PROTOCOL } from './handoff-state.ts';
import { Handshake, type HandshakeResult, type Tuning } from './handshake.ts';
import { Outbox } from './outbox.ts';
import { type Amqp10Receiver, ProtocolHeader } from './protocol-header.ts';
import { Throttle } from './throttle.ts';

/**
 * The states of one AMQP 0-9-1 connection, on any duplex stream. It does not extend `SocketConnection`, which carries out
 * frames strictly in order, because here each channel waits on its own.
 */
export class Connection implements ClientConnection, SessionConnection, SocketHost {
  readonly outbox: Outbox;
  readonly gone: Promise<void>;
  amqp: AmqpSession | undefined = undefined;
  private state: ConnectionState = 'header';
  /** Outlives `amqp`, because a close is answered only when this session's changes are stored. */
  private session: Session | undefined = undefined;
  /** Set by a `connection.open` that another node must answer, or be asked about. */
  private toHandOff: HandshakeResult | undefined = undefined;
  /** True from the socket's close until the commands that were read before it have been carried out. */
  private isSocketClosing = false;
  /** Set while the answer to the client's close waits for the store. */
  private answering: Promise<void> | undefined = undefined;
  private readonly afterSession: (() => void)[] = [];
  private readonly header: ProtocolHeader;
  private readonly parser: FrameParser;
  private readonly handshake: Handshake;
  private readonly throttle: Throttle;
  private readonly clientSocket: ClientSocket;
  private readonly beforeLogin = new LoginAllowance();

  constructor(
    readonly socket: Duplex,
    readonly peer: Peer,
    readonly broker: Broker,
    amqp10: Amqp10Receiver,
  ) {
    const initialFrameMax = broker.settings.initialFrameMax ?? broker.settings.version.initialFrameMax;
    this.parser = new FrameParser(
      initialFrameMax,
      (type, channel, payload) => this.onFrame(type, channel, payload),
      (chunk, offset) => this.tryFastPath(chunk, offset),
    );
    this.outbox = new Outbox(socket, initialFrameMax, {
      onWritten: () => this.onProgress(),
      onBug: (thrown) => this.closeWith(this.report(thrown, 0)),
    });
    this.clientSocket = new ClientSocket(this, this.outbox, this.outbox);
    this.gone = this.clientSocket.gone;
    this.header = new ProtocolHeader(socket, peer, this.clientSocket.log, amqp10);
    this.throttle = new Throttle(this.clientSocket, this.parser);
    this.handshake = new Handshake(
      {
        send: (method) => this.outbox.send(0, method),
        onTuned: (tuning) => this.applyTuning(tuning),
        onComplete: (result) => this.admit(result),
      },
      peer,
      broker,
    );
  }

  /** For a client that was handed off. It is next sent `connection.open-ok`, or a close. */
  skipHandshake(result: HandshakeResult, earlyBytes = NO_BYTES, connectionsElsewhere = 0): void {
    this.state = 'running';
    this.applyTuning(result.tuning);
    try {
      this.open(result, connectionsElsewhere);
    } catch (thrown) {
      this.closeWith(this.report(thrown, 0).causedBy(METHOD_IDS['connection.open']));
      this.hangUp();
    }
    if (earlyBytes.length > 0) this.receive(earlyBytes);
  }

  dismiss(error: BrokerError): void {
    // A client that is closing cleanly has yet to hear whether its work is stored.
    if (this.answering) return void this.answering.then(() => this.dismiss(error));
    if (this.state === 'running') this.closeWith(ProtocolError.from(error));
    this.hangUp();
  }

  destroy(): void {
    this.state = 'ignoringInput';
    this.endSession();
    this.socket.destroy();
  }

  report(thrown: unknown, channel: number): ProtocolError {
    const [error, { log }] = [inAmqpTerms(thrown), this.clientSocket];
    if (!(error instanceof ProtocolError)) return ProtocolError.from(log.reportBug(error, { channel }));
    const outcome = error.scope === 'channel' ? 'Channel closed' : 'Connection closed';
    log.warn({ channel, code: error.code, cause: error.message }, `${outcome} for an error`);
    return error;
  }

  closeWith(error: ProtocolError): void {
    if (this.state === 'closing' || this.state === 'ignoringInput') return;
    const wasLoggedIn = this.amqp !== undefined;
    this.state = 'closing';
    this.endSession();
    if (error.scope !== 'socket') this.outbox.send(0, { name: 'connection.close', ...error.closeFields });
    else if (wasLoggedIn) this.hangUp();
    else this.state = 'ignoringInput';
    this.clientSocket.startClosing();
  }

  get isLoggedIn(): boolean {
    return this.session !== undefined || this.toHandOff !== undefined || this.header.successor?.isLoggedIn === true;
  }

  get isAmidLargeMessage(): boolean {
    return (this.amqp ?? this.header.successor)?.isAmidLargeMessage === true;
  }

  onProgress(): void {
    this.parse(undefined);
    if (this.isSocketClosing) this.onSocketClosed();
    if (this.afterSession.length > 0 && this.amqp?.isIdle) this.endSession();
    this.throttle.update(this.amqp);
  }

  onSocketClosed(): void {
    // The rest of a read is still carried out, unless the client is blocked, which could last for ever.
    this.isSocketClosing = this.throttle.hasUnparsed && this.amqp?.session.flow.isBlocked === false;
    this.session?.stopDeliveries();
    if (this.isSocketClosing) return;
    if (this.state === 'running' && this.peer.network)
      this.clientSocket.log.info('Client went away without closing its connection');
    this.state = 'ignoringInput';
    this.clientSocket.stopTimers();
    this.finishSession(this.clientSocket.markGone);
  }

  readonly receive = (chunk: Buffer): void => {
    this.clientSocket.beforeRead(chunk, this.amqp?.session);
    if (this.state === 'ignoringInput') return;
    this.amqp?.quickAck.beforeRead(chunk);
    this.parse(chunk);
    if (this.toHandOff) this.handOff(this.toHandOff);
    else this.throttle.update(this.amqp);
  };

  /** Without a chunk, it goes on with the rest of an earlier one. */
  private parse(chunk: Buffer | undefined): void {
    try {
      if (!chunk) this.throttle.resumeParsing(this.amqp);
      else this.parser.push(this.state === 'header' ? this.takeHeader(chunk) : chunk);
    } catch (thrown) {
      // The frames' boundaries are lost, so not even the answer to a close could be read.
      this.fail(thrown, 0, 0);
      this.state = 'ignoringInput';
    }
  }

  /** Returns the input that follows the protocol header. */
  private takeHeader(chunk: Buffer): Buffer {
    const rest = this.header.take(chunk);
    if (!rest) return NO_BYTES;
    const protocol = this.header.answer(rest, this.broker.settings.version.hasAmqp10);
    this.state = protocol === 'amqp091' ? 'handshake' : 'ignoringInput';
    if (protocol === 'amqp091') this.handshake.begin();
    else if (protocol === 'amqp10') this.clientSocket.release();
    else this.hangUp();
    return protocol === 'amqp091' ? rest : NO_BYTES;
  }

  private tryFastPath(chunk: Buffer, offset: number): number {
    const end = this.amqp && this.state === 'running' ? this.amqp.fastPath.take(chunk, offset) : offset;
    if (end > offset && this.amqp) this.throttle.afterFrame(this.amqp);
    return end;
  }

  private onFrame(type: number, channel: number, payload: Reader): void {
    if (this.state === 'ignoringInput') return;
    if (!this.session) this.beforeLogin.spend(payload.remaining + FRAME_OVERHEAD_BYTES);
    let methodId = 0;
    try {
      if (channel !== 0 && this.state === 'running' && type >= FrameType.method && type <= FrameType.body) {
        this.amqp?.receive(type, channel, payload);
        if (this.amqp) this.throttle.afterFrame(this.amqp);
      } else if (channel === 0 && type === FrameType.method) {
        const method = readMethod(payload);
        methodId = METHOD_IDS[method.name];
        this.onMethod(method);
      } else if (channel !== 0 || type !== FrameType.heartbeat) {
        const known = Object.values<number>(FrameType).includes(type);
        throw known ? unexpectedFrame(`type ${type} on channel ${channel}`) : frameError(`unknown frame type ${type}`);
      }
    } catch (thrown) {
      this.fail(thrown, channel, methodId);
    }
  }

  private onMethod(method: Method): void {
    if (method.name === 'connection.close') {
      this.answerClose();
    } else if (this.state === 'closing' || this.state === 'draining') {
      if (method.name === 'connection.close-ok' && !this.amqp) this.hangUp();
    } else if (this.state === 'handshake') {
      const login = this.handshake.receive(method);
      if (login) void this.waitForLogin(login, method.name);
    } else if (method.name === 'connection.update-secret') {
      this.amqp?.updateSecret(method.newSecret);
    } else {
      throw channelError('unexpected method in connection state running');
    }
  }

  /** A client may send further frames without waiting for the answer. They are parsed once the login is decided. */
  private async waitForLogin(login: Promise<unknown>, cause: Method['name']): Promise<void> {
    this.throttle.beforeLogin();
    await login.catch((thrown) => this.fail(thrown, 0, METHOD_IDS[cause]));
    this.receive(this.throttle.afterLogin());
  }

  private fail(thrown: unknown, channel: number, methodId: number): void {
    if (this.state !== 'handshake' && this.state !== 'running') return;
    const error = this.report(thrown, channel).causedBy(methodId);
    const isOwedReason = this.state === 'running' || this.handshake.isTuned || error.reply === 'ACCESS_REFUSED';
    this.closeWith(isOwedReason ? error : new ProtocolError('socket', error.reply, error.detail));
  }

  private applyTuning({ frameMax, heartbeat }: Tuning): void {
    // As RabbitMQ does, this tolerates a payload of frame-max itself, 8 bytes more than the specification allows.
    this.parser.maxPayloadBytes = frameMax;
    this.outbox.frameMax = frameMax;
    this.clientSocket.startHeartbeats(1000 * heartbeat, 2000 * heartbeat);
  }

  private admit(result: HandshakeResult): void {
    const { user, vhost } = result;
    if (this.broker.needsHandoff(user, vhost)) {
      this.toHandOff = result;
      this.parser.pause();
      return;
    }
    const opening = this.broker.askToEnter(user, vhost)?.then(() => this.state === 'handshake' && this.open(result, 0));
    if (opening) void this.waitForLogin(opening, 'connection.open');
    else this.open(result, 0);
  }

  private handOff(result: HandshakeResult): void {
    const { user, vhost } = result;
    const [state, earlyBytes] = [handoffStateOf(result), this.parser.takeUnparsed()];
    this.state = 'ignoringInput';
    this.clientSocket.handOff({ protocol: PROTOCOL, user, vhost, state, earlyBytes });
  }

  private open(result: HandshakeResult, connectionsElsewhere: number): void {
    this.amqp = new AmqpSession(this, this.broker, result, connectionsElsewhere);
    this.session = this.amqp.session;
    this.state = 'running';
    this.clientSocket.onSessionOpened(this.session);
    this.outbox.send(0, { name: 'connection.open-ok' });
  }

  private answerClose(): void {
    this.state = 'draining';
    this.finishSession(() => {
      this.answering = this.answerWhenStored();
    });
  }

  /**
   * The answer waits for the store, so what a client did before a clean close is safe even without confirms.
   * Hanging up is left to the client: some close from several threads at once, and want an answer for each.
   */
  private async answerWhenStored(): Promise<void> {
    try {
      await this.session?.close();
      this.outbox.send(0, { name: 'connection.close-ok' });
      if (!this.clientSocket.hasDeadline) this.clientSocket.startClosing();
    } catch (thrown) {
      this.closeWith(this.report(thrown, 0).causedBy(METHOD_IDS['connection.close']));
    }
    this.answering = undefined;
  }

  /** Carries out what the client has already sent, and then ends its session. */
  private finishSession(then: () => void): void {
    this.session?.stopDeliveries();
    this.afterSession.push(then);
    if (this.amqp?.isIdle ?? true) this.endSession();
  }

  private endSession(): void {
    const { amqp } = this;
    this.amqp = undefined;
    this.throttle.update(undefined);
    // The rest of a read may hold the answer to a close.
    if (this.throttle.hasUnparsed) this.broker.store.scheduler.defer({ resume: () => this.onProgress() });
    if (amqp) contain(this.broker.logger, () => amqp.end());
    for (const then of this.afterSession.splice(0)) then();
  }

  private hangUp(): void {
    this.state = 'ignoringInput';
    this.endSession();
    this.clientSocket.hangUp();
  }
}
