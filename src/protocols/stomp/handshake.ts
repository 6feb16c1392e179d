// Reads a CONNECT frame.
import type { Credentials } from '../../auth/authenticator.ts';
import { GUEST } from '../../auth/users.ts';
import type { Broker } from '../../core/broker/broker.ts';
import type { Peer } from '../../core/session/peer.ts';
import { certifiedLogin } from '../shared/login.ts';
import { badValue, StompError } from './errors.ts';
import type { Headers } from './frame-parser.ts';
import { type StompVersion, VERSIONS } from './frame-writer.ts';
import { numberOf } from './headers.ts';
import type { StompSettings } from './settings.ts';

/** What a handshake settles, apart from the user and the vhost. A cluster carries it to another node as JSON. */
export interface HandshakeResult {
  readonly version: StompVersion;
  readonly mechanism: string;
  /** For either, 0 means no heart-beats. */
  readonly sendEveryMs: number;
  readonly expectEveryMs: number;
  /** Whether the client has left out CONNECT, and so expects no answer to it. */
  readonly isImplicit: boolean;
}

export function versionIn(headers: Headers): StompVersion {
  const offered = (headers.get('accept-version') ?? '1.0').split(',').map((version) => version.trim());
  const version = VERSIONS.findLast((known) => offered.includes(known));
  if (!version) throw new StompError('Version mismatch', `Supported versions are ${VERSIONS.join()}\n`);
  return version;
}

/** As in RabbitMQ, the times are whole seconds. */
export function heartbeatsIn(headers: Headers): Pick<HandshakeResult, 'sendEveryMs' | 'expectEveryMs'> {
  const times = (headers.get('heart-beat') ?? '0,0').split(',');
  if (times.length !== 2) throw badValue('heart-beat', 'two numbers with a comma between them');
  const [expectEveryMs = 0, sendEveryMs = 0] = times
    .map((time) => numberOf('heart-beat', time))
    .map((ms) => (ms <= 0 ? 0 : 1000 * Math.max(1, Math.floor(ms / 1000))));
  return { sendEveryMs, expectEveryMs };
}

/** `authorization` is the HTTP header of a client that came by WebSocket. */
export function loginIn(
  headers: Headers,
  { broker, peer, settings }: { broker: Broker; peer: Peer; settings: StompSettings },
  authorization: string | undefined,
): { credentials: Credentials; mechanism: string } {
  const [username, password] = [headers.get('login'), headers.get('passcode')];
  const anonymous = anonymousLoginOf(broker, settings);
  const fromHttp = settings.usesHttpLogin ? basicLoginOf(authorization) : undefined;
  if (fromHttp) return { credentials: fromHttp, mechanism: 'PLAIN' };
  if (username !== undefined) {
    // A login without any password would count as proved by a certificate.
    const fallback = username === anonymous?.username ? anonymous.password : undefined;
    return { credentials: { username, password: password ?? fallback ?? '' }, mechanism: 'PLAIN' };
  }
  const certified = settings.logsInByCertificate ? certifiedLogin(broker, peer) : undefined;
  if (certified) return { credentials: certified, mechanism: 'EXTERNAL' };
  if (!anonymous) throw new StompError('Bad CONNECT', 'Missing login or passcode header(s)');
  return {
    credentials: { username: anonymous.username, password: password ?? anonymous.password },
    mechanism: 'ANONYMOUS',
  };
}

function anonymousLoginOf(
  { settings }: Broker,
  { defaultUser, defaultPassword }: StompSettings,
): Credentials | undefined {
  if (defaultUser === 'none') return undefined;
  const general = settings.anonymousLogin;
  const username = defaultUser ?? general?.username;
  return username === undefined
    ? undefined
    : { username, password: defaultPassword ?? general?.password ?? GUEST.password };
}

function basicLoginOf(authorization = ''): Credentials | undefined {
  const [, encoded] = /^basic +(\S+)$/i.exec(authorization) ?? [];
  if (encoded === undefined) return undefined;
  const [username = '', ...rest] = Buffer.from(encoded, 'base64').toString().split(':');
  return { username, password: rest.join(':') };
}
