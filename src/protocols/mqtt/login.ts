// Who a CONNECT says that its client is, and which vhost it wants.
import { randomBytes } from 'node:crypto';
import type { IConnectPacket } from 'mqtt-packet';
import type { Credentials } from '../../auth/authenticator.ts';
import type { Broker } from '../../core/broker/broker.ts';
import type { Peer } from '../../core/session/peer.ts';
import { certifiedLogin } from '../shared/login.ts';
import type { Version } from './codec/primitives.ts';
import { MqttError, malformed, Reason } from './codec/reasons.ts';
import { MAX_CLIENT_ID_BYTES } from './session-queues.ts';
import type { MqttSettings } from './settings.ts';

export interface Claim {
  readonly clientId: string;
  readonly vhost: string;
  readonly credentials: Credentials;
}

export function versionOf(connect: IConnectPacket): Version {
  const { protocolId, protocolVersion = 4 } = connect;
  const isKnown = protocolId === (protocolVersion === 3 ? 'MQIsdp' : 'MQTT') && !('bridgeMode' in connect);
  if (!isKnown) throw malformed('the name or the version of the protocol is unknown');
  return protocolVersion;
}

export function claimOf(connect: IConnectPacket, peer: Peer, broker: Broker, settings: MqttSettings): Claim {
  if (connect.properties?.authenticationMethod !== undefined)
    throw new MqttError(Reason.badAuthenticationMethod, 'extended authentication is not supported');
  const clientId = clientIdOf(connect, peer, settings);
  const given = credentialsOf(connect, peer, broker, settings);
  const { vhost, username } = vhostOf(given.username, peer, broker, settings);
  return { clientId, vhost, credentials: { ...given, username, mqtt: { vhost, clientId } } };
}

function clientIdOf(
  { clientId, clean, protocolVersion }: IConnectPacket,
  peer: Peer,
  { clientIdFrom }: MqttSettings,
): string {
  const invalid = (cause: string): Error => new MqttError(Reason.clientIdentifierNotValid, `the client id ${cause}`);
  if (clientIdFrom) {
    // RabbitMQ lets a client without a certified name choose any id, and so take over a certified client's session.
    const certified = peer.network?.tls?.certificate?.[clientIdFrom];
    if (certified === undefined && clientId !== '')
      throw invalid('must be empty, because mqtt.ssl_cert_client_id_from is set and no certificate gives one');
    if (certified !== undefined && certified !== clientId) throw invalid('is not the one in the certificate');
  }
  if (Buffer.byteLength(clientId) > MAX_CLIENT_ID_BYTES) throw invalid(`is longer than ${MAX_CLIENT_ID_BYTES} bytes`);
  // A queue's name loses its line breaks, and bytes that are not UTF-8 have become U+FFFD: two such ids could share a session.
  if (/[\0\r\n\ufffd]/.test(clientId)) throw invalid('has a line break or a null, or is not UTF-8');
  if (clientId !== '') return clientId;
  if (!clean && protocolVersion !== 5) throw invalid('is empty, but the session is to last');
  return randomBytes(16).toString('base64url');
}

function credentialsOf(
  { username, password }: IConnectPacket,
  peer: Peer,
  broker: Broker,
  settings: MqttSettings,
): Credentials {
  const missing = (what: string): Error => new MqttError(Reason.badUserNameOrPassword, `the client gave no ${what}`);
  if (username !== undefined && password?.length) return { username, password: password.toString() };
  if (username !== undefined || password !== undefined)
    throw missing(username === undefined ? 'user name' : 'password');
  const certified = settings.logsInByCertificate ? certifiedLogin(broker, peer) : undefined;
  const implied = certified ?? (settings.allowsAnonymous ? broker.settings.anonymousLogin : undefined);
  if (!implied) throw missing('credentials, and anonymous logins are off');
  return implied;
}

/** As in RabbitMQ, the mappings come before a `vhost:user` name only for a client with a certificate. */
function vhostOf(
  name: string,
  peer: Peer,
  broker: Broker,
  settings: MqttSettings,
): { vhost: string; username: string } {
  const mapped = (parameter: string, key: string | number | undefined): string | undefined => {
    const vhost: unknown = key === undefined ? undefined : Object(broker.parameters.find(parameter)?.value)[key];
    return typeof vhost === 'string' ? vhost : undefined;
  };
  const certified = certifiedLogin(broker, peer)?.username;
  const byMapping =
    mapped('mqtt_default_vhosts', certified) ?? mapped('mqtt_port_to_vhost_mapping', peer.network?.port);
  const colon = settings.ignoresColonsInUsername ? -1 : name.lastIndexOf(':');
  if (colon < 0 || (certified !== undefined && byMapping !== undefined))
    return { vhost: byMapping ?? settings.vhost, username: name };
  return { vhost: name.slice(0, colon), username: name.slice(colon + 1) };
}
