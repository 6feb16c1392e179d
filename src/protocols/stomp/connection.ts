import type { Duplex } from 'node:stream';
import type { Broker } from '../../core/broker/broker.ts';
import type { ClientInfo } from '../../core/session/adapter.ts';
import type { Peer } from '../../core/session/peer.ts';
import { BrokerError, syntaxError } from '../../message/errors.ts';
import { EMPTY_TABLE } from '../../message/field.ts';
import { type Admission, SocketConnection } from '../shared/socket-connection.ts';
import { StompError } from './errors.ts';
import { FrameParser, type Headers, withoutIndent } from './frame-parser.ts';
import { FrameWriter } from './frame-writer.ts';
import { type HandshakeResult, heartbeatsIn, loginIn, versionIn } from './handshake.ts';
import type { StompSettings } from './settings.ts';
import { type SessionConnection, StompSession } from './stomp-session.ts';

export const PROTOCOL = 'stomp';

const HEARTBEAT = Buffer.from('\n');
/** In the scheduler's units. */
const ERROR_UNITS = 60;
/** A frame with more costs a unit for each, however short they are. */
const FEW_HEADERS = 16;
/** A connection stays open after a mistake, so it could fill the log. */
const MAX_LOGGED_ERRORS = 10;

/** One STOMP client: its login, and the ERROR frames for whatever goes wrong. */
export class StompConnection extends SocketConnection implements SessionConnection {
  info!: ClientInfo;
  readonly frames: FrameWriter;
  private readonly parser: FrameParser;
  private stomp: StompSession | undefined = undefined;
  private hasSentLastFrame = false;
  private errorCount = 0;

  constructor(
    socket: Duplex,
    peer: Peer,
    broker: Broker,
    readonly settings: StompSettings,
    private readonly authorization: string | undefined,
  ) {
    super(socket, peer, broker, PROTOCOL, settings.loginTimeoutMs);
    this.frames = new FrameWriter(this.output, settings.endsFramesWithNewline);
    this.parser = new FrameParser(settings.maxFrameBytes);
  }

  readFrame(bytes: Buffer, offset: number): number {
    const { parser, stomp } = this;
    const end = parser.parse(bytes, offset);
    if (end === offset) this.needBytes(parser.wantedBytes);
    if (end === offset || parser.command === '') return end;
    try {
      return (stomp ? stomp.execute(parser, bytes) : this.beginLogin()) ? end : offset;
    } catch (thrown) {
      if (!(thrown instanceof StompError)) throw thrown;
      this.sendError(thrown);
      return end;
    } finally {
      if (parser.headerCount > FEW_HEADERS) this.session?.flow.spend(parser.headerCount);
    }
  }

  /** A mistake in a frame that had to wait leaves the connection open too. */
  override fail(thrown: unknown): void {
    if (thrown instanceof StompError) this.sendError(thrown);
    else super.fail(thrown);
  }

  refuse(summary: string, error: BrokerError, headers?: Record<string, string>): void {
    this.session?.stopDeliveries();
    this.sendLastFrame(summary, error.detail, headers);
    this.waitFor(Promise.reject(error));
  }

  protected sendFailure({ kind, message }: BrokerError): void {
    // The receipts that are due come before the error.
    this.stomp?.channel.flush();
    this.sendLastFrame(kind.toLowerCase(), message);
  }

  protected override beforeSessionEnds(): void {
    this.stomp?.end();
  }

  protected async onAdmitted(admission: Admission, connectionsElsewhere: number): Promise<void> {
    const { peer, broker } = this;
    const result: HandshakeResult = JSON.parse(admission.state);
    const { version, mechanism, sendEveryMs, expectEveryMs } = result;
    const protocol = `${peer.network?.overWebSocket ? 'Web ' : ''}STOMP ${version}`;
    const tuning = { channelMax: 1, frameMax: 0, heartbeat: expectEveryMs / 1000 };
    this.info = { peer, protocol, metricsLabel: PROTOCOL, mechanism, clientProperties: EMPTY_TABLE, tuning };
    this.parser.trimsValues = version === '1.0';
    try {
      const session = this.openSession(admission, connectionsElsewhere);
      await session.withChannelsElsewhere((count) => {
        this.stomp = new StompSession(this, session, version, count);
        this.startHeartbeats(sendEveryMs, 2 * expectEveryMs, HEARTBEAT);
        if (result.isImplicit) return;
        this.frames.send('CONNECTED', {
          server: this.settings.hidesServer ? undefined : `RabbitMQ/${broker.settings.version.release}`,
          session: this.stomp.sessionId,
          'heart-beat': `${sendEveryMs},${expectEveryMs}`,
          version,
        });
      });
    } catch (thrown) {
      const isDenied = thrown instanceof BrokerError && thrown.kind === 'NOT_ALLOWED' && !this.session;
      if (isDenied) this.sendLastFrame('Bad CONNECT', `Virtual host '${admission.vhost}' access denied`);
      throw thrown;
    }
  }

  /** Returns false if the frame is not CONNECT, and must come again after an implicit one. */
  private beginLogin(): boolean {
    const { command, headers } = this.parser;
    // Any site's page can make a browser send an HTTP request from loopback, with frames in its body.
    if (!/^\w+$/.test(command)) throw syntaxError('this is not STOMP. A WebSocket client needs the port of Web STOMP');
    const isImplicit = command !== 'CONNECT' && command !== 'STOMP';
    if (isImplicit && !this.settings.connectsImplicitly) {
      throw new StompError('Illegal command', 'You must log in using CONNECT first');
    }
    this.waitFor(
      this.connect(isImplicit ? new Map() : headers, isImplicit).catch((thrown) => this.refuseLogin(thrown)),
    );
    return !isImplicit;
  }

  private async connect(given: Headers, isImplicit: boolean): Promise<void> {
    const version = versionIn(given);
    const headers =
      version === '1.0' ? new Map([...given].map(([name, value]) => [name, withoutIndent(value)])) : given;
    const { credentials, mechanism } = loginIn(headers, this, this.authorization);
    const result: HandshakeResult = { version, mechanism, isImplicit, ...heartbeatsIn(headers) };
    const user = await this.logIn(credentials, mechanism);
    if (!user) throw new StompError('Bad CONNECT', `Access refused for user '${credentials.username}'`);
    await this.enter({ user, vhost: headers.get('host') ?? this.settings.defaultVhost, state: JSON.stringify(result) });
  }

  /** A connection has one try, so that it cannot be used to guess passwords. */
  private refuseLogin(thrown: unknown): void {
    if (!(thrown instanceof StompError)) throw thrown;
    this.sendError(thrown);
    this.hangUp();
  }

  private sendError({ summary, message }: StompError): void {
    if (this.isClosing) return;
    if (this.errorCount++ < MAX_LOGGED_ERRORS)
      this.log.warn({ error: summary, cause: message.trim() }, 'STOMP frame refused');
    this.session?.flow.spend(ERROR_UNITS);
    this.frames.error(summary, message);
  }

  private sendLastFrame(summary: string, detail: string, headers?: Record<string, string>): void {
    if (!this.hasSentLastFrame) this.frames.error(summary, detail, headers);
    this.hasSentLastFrame = true;
  }
}
