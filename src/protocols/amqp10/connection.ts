import type { User } from '../../auth/user.ts';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { ClientInfo } from '../../core/session/adapter.ts';
import type { Session } from '../../core/session/session.ts';
import { composite, Fields, readDescriptor } from '../../message/amqp10/composite.ts';
import { Decoder, decodingUnits } from '../../message/amqp10/decoder.ts';
import { arrayOf } from '../../message/amqp10/encoder.ts';
import { amqp, type Value } from '../../message/amqp10/value.ts';
import { NO_BYTES, uint16At, uint32At } from '../../message/bytes.ts';
import type { BrokerError } from '../../message/errors.ts';
import { Sasl } from '../shared/sasl.ts';
import { type Admission, SocketConnection } from '../shared/socket-connection.ts';
import { AmqpSession } from './amqp-session.ts';
import { connectionError, refusalOf } from './errors.ts';
import { AMQP_HEADER, EMPTY_FRAME, FRAME_HEADER_BYTES, FrameType, SASL_HEADER, writeFrame } from './frames.ts';
import { frameMaxOf, type Handshake, handshakeFrom, handshakeOf, openOf, stateOf, vhostOf } from './handshake.ts';
import type { SessionHost } from './link.ts';
import { Transfer } from './transfer.ts';

/** What the client is to send next. */
type State = 'sasl-header' | 'sasl-init' | 'amqp-header' | 'open' | 'sessions';

/**
 * An alarm lets this much of the messages that were under way come in. After that, the client is not read.
 * One that receives gets more, because the dispositions that follow may be what ends the alarm.
 */
const MAX_BYTES_WHILE_BLOCKED = { sender: 1024 * 1024, receiver: 32 * 1024 * 1024 };
const SaslCode = { ok: 0, refused: 1 };

const framingError = (description: string): Error => connectionError('connection:framing-error', description);

/** One AMQP 1.0 client: its login, its frames, and its sessions. */
export class Amqp10Connection extends SocketConnection implements SessionHost {
  info!: ClientInfo;
  handshake!: Handshake;
  unfinishedBytes = 0;
  attachedBytes = 0;
  unansweredBytes = 0;
  private bytesWhileBlocked = 0;
  private state: State = 'sasl-header';
  private login: { user: User; mechanism: string } | undefined = undefined;
  private readonly sessions = new Map<number, AmqpSession>();
  private readonly decoder = new Decoder();

  get holdsBackPublishes(): boolean {
    const { sender, receiver } = MAX_BYTES_WHILE_BLOCKED;
    return this.bytesWhileBlocked < sender || (this.bytesWhileBlocked < receiver && this.hasConsumers);
  }

  readFrame(bytes: Buffer, offset: number): number {
    const available = bytes.length - offset;
    const isHeader = this.state === 'sasl-header' || this.state === 'amqp-header';
    const size = isHeader || available < FRAME_HEADER_BYTES ? FRAME_HEADER_BYTES : this.sizeOfFrame(bytes, offset);
    if (available < size) {
      this.needBytes(size);
      return offset;
    }
    const end = offset + size;
    if (isHeader) {
      this.onHeader(bytes.subarray(offset, end));
      return end;
    }
    const body = this.decoder.reset(bytes, offset + 4 * (bytes[offset + 4] as number), end);
    if (body.remaining === 0) return end;
    const name = readDescriptor(body);
    const performative = name === 'transfer' ? new Transfer(body) : new Fields(name, body.value());
    if (this.session?.flow.isBlocked) this.bytesWhileBlocked += body.remaining;
    const isDone = this.onFrame(uint16At(bytes, offset + 6), performative, body);
    if (name !== 'transfer') this.session?.flow.spend(decodingUnits(size));
    body.reset(NO_BYTES, 0, 0);
    return isDone ? end : offset;
  }

  send(channel: number, performative: Value, type?: number): void {
    writeFrame(this.output.frames.writer, channel, performative, type);
    this.output.schedule();
  }

  onSessionEnded(channel: number): void {
    this.sessions.delete(channel);
  }

  override onBlocked(): void {
    this.bytesWhileBlocked = 0;
    for (const session of this.sessions.values()) session.windows.announce();
  }

  override onUnblocked(): void {
    this.onBlocked();
  }

  protected onAdmitted(admission: Admission, connectionsElsewhere: number): Pending {
    const { heartbeatSeconds: heartbeat } = this.broker.settings;
    this.handshake = handshakeFrom(admission.state);
    const { mechanism, containerId, clientProperties, channelMax, frameMax, idleMs } = this.handshake;
    this.info = {
      peer: this.peer,
      protocol: this.peer.network?.overWebSocket ? 'Web AMQP 1-0' : 'AMQP 1-0',
      metricsLabel: 'amqp10',
      mechanism,
      containerId,
      clientProperties,
      tuning: { channelMax, frameMax, heartbeat },
    };
    this.openSession(admission, connectionsElsewhere);
    this.state = 'sessions';
    this.send(0, openOf(this.broker, this.handshake));
    this.startHeartbeats(idleMs / 2, 2000 * heartbeat, EMPTY_FRAME);
    return undefined;
  }

  /** As in RabbitMQ, a client that has not been sent `open` is told nothing. */
  protected sendFailure(error: BrokerError): void {
    if (this.state !== 'sessions') return;
    this.endSessions();
    this.send(0, composite('close', [refusalOf(error).encoded]));
  }

  protected override beforeSessionEnds(): void {
    this.endSessions();
  }

  onSilence(): void {
    this.fail(
      connectionError('resource-limit-exceeded', 'no frame received from client within idle timeout threshold'),
    );
  }

  private get hasConsumers(): boolean {
    for (const session of this.sessions.values()) if (session.consumers.size > 0) return true;
    return false;
  }

  private sizeOfFrame(bytes: Buffer, offset: number): number {
    const [size, max] = [uint32At(bytes, offset), frameMaxOf(this.broker)];
    const bodyOffset = 4 * (bytes[offset + 4] as number);
    const type = this.state === 'sasl-init' ? FrameType.sasl : FrameType.amqp;
    if (size > max) throw framingError(`frame size (${size} bytes) > maximum frame size (${max} bytes)`);
    if (bodyOffset < FRAME_HEADER_BYTES || bodyOffset > size || bytes[offset + 5] !== type)
      throw framingError('malformed frame header');
    return size;
  }

  private onHeader(header: Buffer): void {
    const expected = this.state === 'sasl-header' ? SASL_HEADER : AMQP_HEADER;
    if (!header.equals(expected)) throw framingError('expected the protocol header of AMQP 1.0');
    this.output.frames.append(expected);
    this.output.schedule();
    this.state = expected === SASL_HEADER ? 'sasl-init' : 'open';
    if (this.state === 'open') return;
    const mechanisms = new Sasl(this.peer, this.broker.settings).offered.map(amqp.symbol);
    this.send(0, composite('sasl-mechanisms', [arrayOf('symbol', mechanisms)]), FrameType.sasl);
  }

  /** Returns false if the frame must come again. */
  private onFrame(channel: number, performative: Fields | Transfer, payload: Decoder): boolean {
    const { state } = this;
    if (state === 'sessions') return this.onSessionFrame(this.session as Session, channel, performative, payload);
    if (performative instanceof Transfer || performative.name !== state)
      throw framingError(`expected ${state}, got ${performative.name}`);
    this.waitFor(state === 'open' ? this.onOpen(performative) : this.onSaslInit(performative));
    return true;
  }

  private async onSaslInit(init: Fields): Promise<void> {
    const mechanism = init.required(init.text(0), 'mechanism');
    const sasl = new Sasl(this.peer, this.broker.settings);
    const user = await this.logIn(sasl.credentialsFrom(mechanism, init.binary(1) ?? NO_BYTES), mechanism);
    this.send(0, composite('sasl-outcome', [amqp.ubyte(user ? SaslCode.ok : SaslCode.refused)]), FrameType.sasl);
    if (!user) return this.hangUp();
    this.login = { user, mechanism };
    this.state = 'amqp-header';
  }

  private onOpen(open: Fields): Promise<void> {
    const { user, mechanism } = this.login as { user: User; mechanism: string };
    const state = stateOf(handshakeOf(open, mechanism, this.broker));
    return this.enter({ user, vhost: vhostOf(open, this.broker), state });
  }

  private onSessionFrame(
    session: Session,
    channel: number,
    performative: Fields | Transfer,
    payload: Decoder,
  ): boolean {
    const { name } = performative;
    const { channelMax } = this.handshake;
    if (channel > channelMax)
      throw framingError(`channel number (${channel}) exceeds maximum channel number (${channelMax})`);
    if (session.pendingDeaths.count > 0 && name !== 'disposition' && name !== 'flow' && name !== 'close') {
      this.waitFor(session.pendingDeaths.whenDone());
      return false;
    }
    if (name === 'close') {
      void this.closeWhenStored(() => this.send(0, composite('close')));
      return true;
    }
    // A session that the broker has ended is forgotten at once, and what its client still sends is ignored.
    const known = this.sessions.get(channel);
    if (known) return known.receive(performative, payload);
    if (name === 'open') throw framingError('the connection is already open');
    if (performative instanceof Transfer || name !== 'begin') return true;
    const begin = (channelsElsewhere: number): void =>
      void this.sessions.set(channel, new AmqpSession(this, session, channel, performative, channelsElsewhere));
    this.waitFor(session.withChannelsElsewhere(begin));
    return true;
  }

  private endSessions(): void {
    this.session?.stopDeliveries();
    for (const session of this.sessions.values()) session.close();
  }
}
