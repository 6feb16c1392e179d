import type { Duplex } from 'node:stream';
import type { Broker } from '../../core/broker/broker.ts';
import type { Peer } from '../../core/session/peer.ts';
import { NO_BYTES } from '../../message/bytes.ts';
import type { BrokerError } from '../../message/errors.ts';
import { frameError, resourceError } from '../../message/errors.ts';
import type { Reader } from '../../message/reader.ts';
import { DeadlineTimer } from '../../runtime/clock.ts';
import { Count } from '../../runtime/counter.ts';
import { contain } from '../../runtime/error-boundary.ts';
import type { Journal } from '../../storage/journal/journal.ts';
import { FrameParser, PROTOCOL_HEADER, readMethod } from './codec/frame-parser.ts';
import { FrameType, METHOD_IDS, type Method } from './codec/generated/protocol.ts';
import { channelError, inAmqpTerms, internalError, ProtocolError, unexpectedFrame } from './codec/protocol-error.ts';
import { Handshake, type HandshakeResult, INITIAL_FRAME_MAX, refusalOfHeader, type Tuning } from './handshake.ts';
import { Heartbeat } from './heartbeat.ts';
import { Outbox } from './outbox.ts';
import { Departure, type Passage } from './passage.ts';
import { Session, type SessionHost } from './session.ts';
import { Throttle } from './throttle.ts';

/** How long a client that is being closed has to answer. It also slows down the guessing of passwords. */
const CLOSING_MS = 3000;
const NOT_STORED = 'the store cannot be written, so what was sent and not confirmed may be lost';

/**
 * - `header`, `handshake`, `running`: the usual way.
 * - `departing`: its vhost is on another node, or other nodes must be asked. It goes to the cluster after this chunk.
 * - `leaving`: the client has closed, and what it sent before is being finished.
 * - `closing`: we have sent a close, and wait for the answer.
 * - `deaf`: nothing more is read.
 */
type State = 'header' | 'handshake' | 'running' | 'departing' | 'leaving' | 'closing' | 'deaf';

/** One client, on any duplex stream. This is the one place where an error becomes a close. */
export class Connection implements SessionHost {
  readonly outbox: Outbox;
  /** Resolves when the socket is closed or handed on, and the client holds nothing any more. */
  readonly gone: Promise<void>;
  session: Session | undefined = undefined;
  private state: State = 'header';
  private header = NO_BYTES;
  private departure: Departure | undefined = undefined;
  private journal: Journal;
  /** The batch that stores all that the client did. Known once its session has ended. */
  private lastTicket = 0;
  private onGone = (): void => {};
  private readonly afterSession: (() => void)[] = [];
  private readonly parser = new FrameParser(INITIAL_FRAME_MAX, (type, channel, payload) =>
    this.onFrame(type, channel, payload),
  );
  private readonly handshake: Handshake;
  private readonly throttle: Throttle;
  private readonly heartbeat: Heartbeat;
  private readonly deadline: DeadlineTimer;

  constructor(
    private readonly socket: Duplex,
    readonly peer: Peer,
    private readonly broker: Broker,
    private readonly passage?: Passage,
  ) {
    const clock = broker.clocks.monotonic;
    this.journal = broker.store.journal;
    this.outbox = new Outbox(socket, INITIAL_FRAME_MAX, {
      onWritten: () => this.throttle.update(),
      onBug: (thrown) => this.closeWith(this.explain(thrown, 0)),
    });
    this.throttle = new Throttle(socket, broker);
    this.heartbeat = new Heartbeat(clock, this.outbox, this.throttle, () => this.drop('missed heartbeats'));
    this.deadline = new DeadlineTimer(clock, () => this.onDeadline());
    this.deadline.fireIn(broker.settings.handshakeTimeoutMs);
    this.handshake = new Handshake(
      {
        send: (method) => this.outbox.send(0, method),
        onRefusedLogin: (user, cause) => this.warn({ user, cause }, 'Login refused'),
        onTuned: (tuning) => this.applyTuning(tuning),
      },
      peer,
      broker,
    );
    socket.on('data', this.onData);
    socket.on('error', (error) => broker.logger.debug({ peer: peer.name, cause: error.message }, 'Socket error'));
    socket.once('close', () => this.onSocketClosed());
    this.gone = new Promise((resolve) => {
      this.onGone = resolve;
    });
  }

  get isBlocked(): boolean {
    return this.throttle.isBlocked;
  }

  /** For a client whose identity and tuning were settled elsewhere. It is next sent `connection.open-ok`, or a close. */
  skipHandshake(agreement: HandshakeResult, early = NO_BYTES, connectionsElsewhere = 0): void {
    this.state = 'running';
    this.applyTuning(agreement.tuning);
    try {
      this.open(agreement, connectionsElsewhere);
    } catch (thrown) {
      this.dismiss(this.explain(thrown, 0).causedBy(METHOD_IDS['connection.open']));
    }
    if (early.length > 0) this.onData(early);
  }

  /** Tells the client why, and hangs up without waiting for its answer. */
  dismiss(error: BrokerError | ProtocolError): void {
    if (this.state === 'running') this.closeWith(error instanceof ProtocolError ? error : ProtocolError.from(error));
    this.hangUp();
  }

  destroy(): void {
    this.endSession();
    this.socket.destroy();
  }

  explain(cause: unknown, channel: number): ProtocolError {
    const thrown = inAmqpTerms(cause);
    if (!(thrown instanceof ProtocolError)) {
      this.broker.logger.error({ peer: this.peer.name, channel, err: thrown }, 'Internal error');
      return internalError('see the broker log');
    }
    const outcome = thrown.scope === 'channel' ? 'Channel closed' : 'Connection closed';
    this.warn({ channel, code: thrown.code, cause: thrown.message }, `${outcome} for an error`);
    return thrown;
  }

  closeWith(error: ProtocolError): void {
    if (this.state === 'closing' || this.state === 'deaf') return;
    const wasLoggedIn = this.session !== undefined;
    this.state = 'closing';
    this.endSession();
    if (error.scope !== 'socket') {
      this.outbox.send(0, { name: 'connection.close', ...error.closeFields });
    } else if (wasLoggedIn) {
      this.hangUp();
    } else {
      this.state = 'deaf';
    }
    this.startClosingTime();
  }

  onProgress(): void {
    if (this.afterSession.length > 0 && this.session?.isIdle) this.endSession();
    this.throttle.update();
  }

  private readonly onData = (chunk: Buffer): void => {
    this.passage?.checkLeases();
    if (this.state === 'deaf') return;
    this.heartbeat.heard = true;
    this.session?.counter.add(Count.recv_oct, chunk.length);
    try {
      this.parser.push(this.state === 'header' ? this.takeHeader(chunk) : chunk);
    } catch (thrown) {
      // Where frames begin is no longer known, so not even the answer to a close could be read.
      this.fail(thrown, 0, 0);
      this.state = 'deaf';
    }
    if (this.state === 'departing') this.depart();
    else this.throttle.update();
  };

  /** Returns what follows the protocol header. */
  private takeHeader(chunk: Buffer): Buffer {
    const missing = PROTOCOL_HEADER.length - this.header.length;
    this.header = Buffer.concat([this.header, chunk.subarray(0, missing)]);
    if (chunk.length < missing) return NO_BYTES;
    const refusal = refusalOfHeader(this.header);
    if (refusal) {
      this.warn({ header: this.header.toString('hex') }, 'Connection closed: the client does not speak AMQP 0-9-1');
      this.socket.write(refusal);
      this.hangUp();
      return NO_BYTES;
    }
    this.state = 'handshake';
    this.handshake.begin();
    return chunk.subarray(missing);
  }

  private onFrame(type: number, channel: number, payload: Reader): void {
    if (this.state === 'deaf') return;
    let methodId = 0;
    try {
      if (channel !== 0 && this.state === 'running' && type >= FrameType.method && type <= FrameType.body) {
        this.session?.receive(type, channel, payload);
      } else if (this.departure) {
        this.departure.keep(type, channel, payload);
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
      this.leave();
    } else if (this.state === 'closing' || this.state === 'leaving') {
      if (method.name === 'connection.close-ok' && !this.session) this.hangUp();
    } else if (this.state === 'handshake') {
      const agreement = this.handshake.receive(method);
      if (agreement) this.admit(agreement);
    } else if (method.name === 'connection.update-secret') {
      this.outbox.send(0, { name: 'connection.update-secret-ok' });
    } else {
      throw channelError('unexpected method in connection state running');
    }
  }

  private fail(thrown: unknown, channel: number, methodId: number): void {
    if (this.state !== 'handshake' && this.state !== 'running') return;
    const error = this.explain(thrown, channel).causedBy(methodId);
    const isOwedReason = this.state === 'running' || this.handshake.isTuned || error.reply === 'ACCESS_REFUSED';
    this.closeWith(isOwedReason ? error : new ProtocolError('socket', error.reply, error.detail));
  }

  private applyTuning({ frameMax, heartbeat }: Tuning): void {
    // As RabbitMQ does, this tolerates a payload of frame-max itself, 8 bytes more than the specification allows.
    this.parser.maxPayloadBytes = frameMax;
    this.outbox.frameMax = frameMax;
    this.heartbeat.start(heartbeat);
  }

  private admit(agreement: HandshakeResult): void {
    const { vhosts, clients } = this.broker;
    const needsCluster =
      vhosts.find(agreement.vhost)?.isOpen === false || clients.nodesToAsk(agreement.user, 'max-connections');
    if (this.passage && needsCluster) {
      this.state = 'departing';
      this.departure = new Departure(agreement);
    } else {
      this.open(agreement, 0);
    }
  }

  private depart(): void {
    const { socket, peer } = this;
    this.state = 'deaf';
    this.heartbeat.stop();
    this.deadline.cancel();
    this.outbox.flush();
    socket.off('data', this.onData).pause();
    this.passage?.take((this.departure as Departure).travellerOf(socket, peer, this.parser.unfinished));
    this.onGone();
  }

  private open(agreement: HandshakeResult, connectionsElsewhere: number): void {
    const { broker } = this;
    this.session = new Session(agreement, broker, this, connectionsElsewhere);
    this.journal = this.session.vhost.journal;
    this.outbox.counter = this.session.counter;
    this.throttle.serve(this.session);
    this.state = 'running';
    this.deadline.cancel();
    this.outbox.send(0, { name: 'connection.open-ok' });
    broker.logger.debug({ peer: this.peer.name, user: agreement.user.name, vhost: agreement.vhost }, 'Connected');
  }

  /**
   * The answer waits for the store, so what a client did before a clean close is safe even without confirms.
   * Hanging up is left to the client: some close from several threads at once, and want an answer for each.
   */
  private leave(): void {
    const answer = (): void => {
      this.outbox.send(0, { name: 'connection.close-ok' });
      if (!this.deadline.isSet) this.startClosingTime();
    };
    const onWriteFailure = (): void => {
      if (this.journal.isSynced(this.lastTicket)) answer();
      else this.closeWith(this.explain(resourceError(NOT_STORED), 0).causedBy(METHOD_IDS['connection.close']));
    };
    this.state = 'leaving';
    this.finishSession(() => void this.journal.flush().then(answer, onWriteFailure));
  }

  private onSocketClosed(): void {
    if (this.state === 'running' && this.peer.network) {
      this.broker.logger.info({ peer: this.peer.name }, 'Client went away without closing its connection');
    }
    this.state = 'deaf';
    this.heartbeat.stop();
    this.deadline.cancel();
    this.finishSession(this.onGone);
  }

  /** Carries out what the client has already sent, then ends its session. */
  private finishSession(then: () => void): void {
    this.outbox.delivering = false;
    this.afterSession.push(then);
    if (this.session?.isIdle ?? true) this.endSession();
  }

  private endSession(): void {
    const { session } = this;
    this.session = undefined;
    this.throttle.serve(undefined);
    this.lastTicket = session?.lastTicket ?? this.lastTicket;
    if (session) contain(this.broker.logger, () => session.end());
    for (const then of this.afterSession.splice(0)) then();
  }

  private hangUp(): void {
    this.state = 'deaf';
    this.endSession();
    this.outbox.flush();
    this.socket.end();
    this.startClosingTime();
  }

  private startClosingTime(): void {
    this.heartbeat.stop();
    this.deadline.cancel();
    if (!this.socket.destroyed) this.deadline.fireIn(CLOSING_MS);
  }

  private onDeadline(): void {
    if (this.state === 'header' || this.state === 'handshake') this.drop('the handshake took too long');
    else this.destroy();
  }

  private drop(cause: string): void {
    this.warn({ cause }, 'Connection dropped');
    this.state = 'deaf';
    this.destroy();
  }

  private warn(fields: object, message: string): void {
    this.broker.logger.warn({ peer: this.peer.name, ...fields }, message);
  }
}
