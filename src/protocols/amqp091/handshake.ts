import type { User } from '../../auth/user.ts';
import type { Broker } from '../../core/broker/broker.ts';
import { MAX_FRAME_BYTES } from '../../core/broker/settings.ts';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { Peer } from '../../core/session/peer.ts';
import { syntaxError } from '../../message/errors.ts';
import type { FieldTable } from '../../message/field.ts';
import { ANYWHERE, FORWARDED_PROPERTY } from '../../runtime/origin.ts';
import { logIn } from '../shared/login.ts';
import { Sasl } from '../shared/sasl.ts';
import { serverPropertiesOf } from '../shared/server-properties.ts';
import { FRAME_OVERHEAD_BYTES } from './codec/frame-parser.ts';
import type { Method, MethodName, MethodOf } from './codec/generated/protocol.ts';
import { ProtocolError } from './codec/protocol-error.ts';

const MAX_CHANNELS = 65_535;

export interface Tuning {
  readonly channelMax: number;
  readonly frameMax: number;
  readonly heartbeat: number;
}

/** All that a handshake settles, and so all that is needed to serve a client. */
export interface HandshakeResult {
  readonly user: User;
  readonly mechanism: string;
  readonly clientProperties: FieldTable;
  readonly tuning: Tuning;
  readonly vhost: string;
}

export interface HandshakeHost {
  send(method: Method): void;
  onTuned(tuning: Tuning): void;
  onComplete(result: HandshakeResult): void;
}

export function hasCapability(clientProperties: FieldTable, name: string): boolean {
  const capabilities = clientProperties.get('capabilities');
  return capabilities?.type === 'F' && capabilities.value.get(name)?.value === true;
}

type Login = Pick<HandshakeResult, 'user' | 'mechanism' | 'clientProperties'>;

/** The server's side of the handshake, from `connection.start` to `connection.open`. */
export class Handshake {
  private expected: MethodName = 'connection.start-ok';
  private login: Login | undefined;
  private tuning: Tuning;
  private readonly sasl: Sasl;

  constructor(
    private readonly host: HandshakeHost,
    private readonly peer: Peer,
    private readonly broker: Broker,
  ) {
    const { settings } = broker;
    this.sasl = new Sasl(peer, settings);
    this.tuning = {
      channelMax: settings.channelMax,
      frameMax: settings.frameMax,
      heartbeat: settings.heartbeatSeconds,
    };
  }

  /** Until it is tuned, a client that makes a mistake is dropped without a reason, as by RabbitMQ. */
  get isTuned(): boolean {
    return this.expected === 'connection.open';
  }

  begin(): void {
    this.host.send({
      name: 'connection.start',
      versionMajor: 0,
      versionMinor: 9,
      serverProperties: serverPropertiesOf(this.broker),
      mechanisms: this.sasl.offered.join(' '),
      locales: 'en_US',
    });
  }

  /** Returns a promise while a login is being checked. The next method must wait for it. */
  receive(method: Method): Pending {
    if (method.name !== this.expected) throw syntaxError(`expected ${this.expected}, got ${method.name}`);
    if (method.name === 'connection.start-ok') return this.logIn(method);
    if (method.name === 'connection.tune-ok') this.tune(method);
    if (method.name === 'connection.open') {
      this.host.onComplete({ ...(this.login as Login), tuning: this.tuning, vhost: method.virtualHost });
    }
    return undefined;
  }

  private async logIn({ clientProperties, mechanism, response }: MethodOf<'connection.start-ok'>): Promise<void> {
    const credentials = this.sasl.credentialsFrom(mechanism, response);
    const peer = clientProperties.has(FORWARDED_PROPERTY) ? { ...this.peer, ...ANYWHERE } : this.peer;
    const login = await logIn(this.broker, peer, credentials, mechanism);
    if ('refusal' in login) {
      const scope = hasCapability(clientProperties, 'authentication_failure_close') ? 'connection' : 'socket';
      const detail = `Login was refused using authentication mechanism ${mechanism}. For details see the broker logfile.`;
      throw new ProtocolError(scope, 'ACCESS_REFUSED', detail).causedBy(0);
    }
    this.login = { user: login.user, mechanism, clientProperties };
    this.expected = 'connection.tune-ok';
    this.host.send({ name: 'connection.tune', ...this.tuning });
  }

  private tune({ channelMax, frameMax, heartbeat }: Tuning): void {
    const { version, maxBodyBytes } = this.broker.settings;
    // A client that was given no limit may send the largest body in one frame.
    const largestFrame = Math.max(MAX_FRAME_BYTES, maxBodyBytes + FRAME_OVERHEAD_BYTES);
    this.tuning = {
      channelMax: negotiated('channel_max', channelMax, 1, this.tuning.channelMax, MAX_CHANNELS),
      frameMax: negotiated('frame_max', frameMax, version.minFrameMax, this.tuning.frameMax, largestFrame),
      heartbeat,
    };
    this.expected = 'connection.open';
    this.host.onTuned(this.tuning);
  }
}

/** 0 means no limit, which a client may ask for only if it was offered. It then gets `largest`. */
function negotiated(name: string, asked: number, min: number, offered: number, largest: number): number {
  if (offered === 0 && (asked === 0 || asked > largest)) return largest;
  const max = offered || largest;
  if (asked < min || asked > max) throw syntaxError(`negotiated ${name} = ${asked} is not from ${min} to ${max}`);
  return asked;
}
