import type { Duplex } from 'node:stream';
import type { IConnectPacket, Packet } from 'mqtt-packet';
import type { Broker } from '../../core/broker/broker.ts';
import type { ClientInfo } from '../../core/session/adapter.ts';
import type { Peer } from '../../core/session/peer.ts';
import type { Session } from '../../core/session/session.ts';
import type { BrokerError } from '../../message/errors.ts';
import { type Field, field } from '../../message/field.ts';
import { Reader } from '../../message/reader.ts';
import { fitsShortString } from '../../message/text.ts';
import { type Admission, SocketConnection } from '../shared/socket-connection.ts';
import type { ClientIds } from './client-ids.ts';
import { ClientSession, type Transport } from './client-session.ts';
import { encodePacket, parsePacket, willPropertiesOf } from './codec/control-packets.ts';
import { MAX_VAR_INT_BYTES, PacketType, readVarInt, type Version } from './codec/primitives.ts';
import { readPublish } from './codec/publish.ts';
import { MqttError, malformed, Reason, returnCodeOf } from './codec/reasons.ts';
import { claimOf, versionOf } from './login.ts';
import { checkMayEndSession } from './session-queues.ts';
import type { MqttSettings } from './settings.ts';
import type { Topics } from './topics.ts';

export const PROTOCOL = 'mqtt';

/** For every packet after the CONNECT but PUBLISH. It holds about 500 filters of the greatest length. */
const MAX_CONTROL_BYTES = 128 * 1024;
/** In the scheduler's units, for a packet that `mqtt-packet` parses: a fixed part, and one unit for so many bytes. */
const CONTROL_COST = { units: 10, bytesPerUnit: 4 };
const KEEP_ALIVE_GRACE = 1.5;
const PINGRESP = Buffer.of(0xd0, 0);
const NAMES = { 3: ['3.1.0', 'mqtt310'], 4: ['3.1.1', 'mqtt311'], 5: ['5.0', 'mqtt50'] } as const;

/** What all connections of one server share. */
export interface MqttContext {
  readonly settings: MqttSettings;
  readonly topics: Topics;
  readonly clientIds: ClientIds<MqttConnection>;
}

interface LoginState {
  readonly clientId: string;
  readonly version: Version;
  readonly keepAlive: number;
}

/**
 * Cuts a client's input into packets, logs it in, and closes it with the right reason. The CONNECT is read twice: for the
 * login, and then for the session, on the node that owns the vhost. So a large will need not fit into a hand-off's state.
 */
export class MqttConnection extends SocketConnection implements Transport {
  /** Undefined until a CONNECT has been understood. */
  private version: Version | undefined = undefined;
  private clientId = '';
  private keepAlive = 0;
  private client: ClientSession | undefined = undefined;
  private hasSentConnack = false;
  private readonly clientProperties = new Map<string, Field>();
  private readonly reader = new Reader();

  constructor(
    socket: Duplex,
    peer: Peer,
    broker: Broker,
    private readonly context: MqttContext,
  ) {
    super(socket, peer, broker, PROTOCOL, context.settings.loginTimeoutMs);
  }

  get info(): ClientInfo {
    const { peer, clientProperties, version = 4 } = this;
    const [number, metricsLabel] = NAMES[version];
    const protocol = `${peer.network?.overWebSocket ? 'Web ' : ''}MQTT ${number.replaceAll('.', '-')}`;
    const tuning = { channelMax: 0, frameMax: 0, heartbeat: this.keepAlive };
    return { peer, protocol, metricsLabel, mechanism: 'none', clientProperties, tuning };
  }

  readFrame(bytes: Buffer, offset: number): number {
    const { reader } = this;
    const firstByte = bytes[offset] as number;
    if (!this.client && firstByte !== PacketType.connect << 4) throw malformed('the first packet is not a CONNECT');
    if (!hasWholeLength(bytes, offset + 1)) {
      this.needBytes(bytes.length - offset + 1);
      return offset;
    }
    const length = readVarInt(reader.reset(bytes, offset + 1, bytes.length));
    const end = reader.offset + length;
    this.checkSize(firstByte >> 4, length);
    if (end > bytes.length) this.needBytes(end - offset);
    reader.end = end;
    const isDone = end <= bytes.length && this.onPacket(firstByte, reader);
    // The reader must not keep a large packet's memory.
    reader.reset(PINGRESP, 0, 0);
    return isDone ? end : offset;
  }

  send(packet: Packet): void {
    if (this.isClosing) return;
    this.write(packet);
  }

  /** Another connection has come with this client id. */
  yieldTo(cleanStart: boolean): void {
    this.client?.beforeTakeover(cleanStart);
    this.fail(new MqttError(Reason.sessionTakenOver, `another connection has the client id '${this.clientId}'`));
  }

  onTokenExpired(): void {
    this.fail(new MqttError(Reason.maximumConnectTime, 'the token has expired'));
  }

  protected onAdmitted(admission: Admission, connectionsElsewhere: number): undefined {
    const { clientId, version, keepAlive } = JSON.parse(admission.state) as LoginState;
    this.clientId = clientId;
    this.version = version;
    this.keepAlive = keepAlive;
    this.clientProperties.set('client_id', field.string(clientId));
    const { access } = this.openSession(admission, connectionsElsewhere);
    access.client = { id: clientId };
    this.startHeartbeats(0, 1000 * KEEP_ALIVE_GRACE * keepAlive);
  }

  /** As in RabbitMQ, a connected client hears only of what MQTT's own rules refuse, and only in version 5. */
  protected sendFailure(error: BrokerError): void {
    if (this.version === undefined || error.kind === 'FRAME_ERROR') return;
    if (!this.hasSentConnack) {
      const reasonCode = refusalOf(error);
      this.write({ cmd: 'connack', sessionPresent: false, reasonCode, returnCode: returnCodeOf(reasonCode) });
    } else if (this.version === 5 && error instanceof MqttError) {
      this.write({ cmd: 'disconnect', reasonCode: error.reason });
    }
  }

  onSilence(): void {
    this.fail(
      new MqttError(Reason.keepAliveTimeout, 'the client has been silent for longer than its keep-alive allows'),
    );
  }

  protected override beforeSessionEnds(): void {
    const { clientId, context } = this;
    const { vhost } = this.session as Session;
    context.clientIds.release(vhost, clientId, this);
    this.client?.close(() => context.clientIds.holderOf(vhost, clientId) !== undefined);
  }

  private write(packet: Packet): void {
    this.hasSentConnack = true;
    this.output.frames.append(encodePacket(packet, this.version as Version));
    this.output.schedule();
  }

  private checkSize(type: number, length: number): void {
    const { maxConnectBytes, maxPacketBytes } = this.context.settings;
    const limit =
      type === PacketType.connect
        ? maxConnectBytes
        : type === PacketType.publish
          ? maxPacketBytes
          : Math.min(maxPacketBytes, MAX_CONTROL_BYTES);
    if (length > limit)
      throw new MqttError(Reason.packetTooLarge, `a packet has ${length} bytes, and the limit is ${limit}`);
  }

  /** Returns false if the packet is to be read again. */
  private onPacket(firstByte: number, reader: Reader): boolean {
    const { client } = this;
    if (!client) return this.onConnect(parsePacket(firstByte, reader, 4) as IConnectPacket, reader);
    if (firstByte >> 4 === PacketType.publish)
      return client.publisher.publish(readPublish(firstByte, reader, client.version), reader);
    if (firstByte === PacketType.puback << 4) {
      client.onPuback(reader.short(), client.version === 5 && reader.remaining > 0 ? reader.octet() : Reason.success);
    } else if (firstByte === PacketType.pingreq << 4 && reader.remaining === 0) {
      this.output.frames.append(PINGRESP);
      this.output.schedule();
    } else {
      client.session.vhost.scheduler.spend(
        CONTROL_COST.units + Math.floor(reader.remaining / CONTROL_COST.bytesPerUnit),
      );
      this.onControlPacket(client, parsePacket(firstByte, reader, client.version));
    }
    return true;
  }

  private onControlPacket(client: ClientSession, packet: Packet): void {
    if ('messageId' in packet && (packet.messageId ?? 0) <= 0) throw malformed('a packet has no id');
    if (packet.cmd === 'subscribe') {
      this.waitFor(client.subscribe(packet));
    } else if (packet.cmd === 'unsubscribe') {
      this.waitFor(client.unsubscribe(packet));
    } else if (packet.cmd === 'disconnect') {
      client.onDisconnect(packet);
      this.waitFor(this.closeWhenStored());
    } else {
      throw malformed(`a ${packet.cmd.toUpperCase()} is not expected`);
    }
  }

  private onConnect(connect: IConnectPacket, reader: Reader): boolean {
    const { session, clientId: id, context } = this;
    if (!session) {
      this.version = versionOf(connect);
      this.waitFor(this.logInWith(connect, this.version));
      return false;
    }
    const { clientIds, settings, topics } = context;
    this.noteUserProperties(connect);
    this.client = new ClientSession(this, session, { id, version: versionOf(connect), settings, topics }, connect);
    const takeOver = (): void => {
      if (this.isClosing) return;
      const holder = clientIds.holderOf(session.vhost, id);
      if (holder && holder.session?.access.user.name !== session.access.user.name)
        checkMayEndSession(session.access, id);
      holder?.yieldTo(connect.clean === true);
      clientIds.claim(session.vhost, id, this);
    };
    this.waitFor(this.client.start(connect, willPropertiesOf(connect, reader), takeOver));
    return true;
  }

  private async logInWith(connect: IConnectPacket, version: Version): Promise<void> {
    const { clientId, vhost, credentials } = claimOf(connect, this.peer, this.broker, this.context.settings);
    const user = await this.logIn(credentials, 'none');
    if (!user) return this.dismiss(new MqttError(Reason.badUserNameOrPassword, 'the login is refused'));
    if (!this.broker.vhosts.find(vhost))
      throw new MqttError(Reason.badUserNameOrPassword, `there is no vhost '${vhost}'`);
    const state: LoginState = { clientId, version, keepAlive: connect.keepalive ?? 0 };
    await this.enter({ user, vhost, state: JSON.stringify(state) });
  }

  private noteUserProperties({ properties }: IConnectPacket): void {
    const given = Object.entries(properties?.userProperties ?? {}).filter(([name]) => fitsShortString(name));
    const table = new Map(given.map(([name, values]) => [name, field.string(String([values].flat().at(-1)))]));
    if (table.size > 0) this.clientProperties.set('user_property', field.table(table));
  }
}

/** Also true if there are too many bytes for a length, so that reading it fails. */
function hasWholeLength(bytes: Buffer, start: number): boolean {
  for (let at = start; at < bytes.length; at++)
    if ((bytes[at] as number) < 0x80 || at - start + 1 === MAX_VAR_INT_BYTES) return true;
  return false;
}

/** The reason in the CONNACK. */
function refusalOf(error: BrokerError): Reason {
  if (error instanceof MqttError)
    return error.reason === Reason.sessionTakenOver || error.reason === Reason.keepAliveTimeout
      ? Reason.serverUnavailable
      : error.reason;
  if (error.kind === 'CONNECTION_FORCED') return Reason.serverUnavailable;
  if (error.kind === 'NOT_ALLOWED' && /connection limit \(\d+\) is reached$/.test(error.detail))
    return Reason.quotaExceeded;
  return error.kind === 'NOT_ALLOWED' || error.kind === 'ACCESS_REFUSED'
    ? Reason.notAuthorized
    : Reason.implementationSpecificError;
}
