// RabbitMQ's AMQP URIs. `URL` cannot parse them all, because they may leave out the host.
import { fitsShortString } from '../../../message/text.ts';
import { InvalidInput } from '../../../runtime/invalid-input.ts';

const MECHANISMS = ['PLAIN', 'AMQPLAIN', 'EXTERNAL'] as const;
const MAX_URI_CHARS = 4096;
export const MIN_FRAME_MAX = 4096;
const FORM =
  /^(amqps?):\/\/(?:([^/?#]*)@)?(\[[\da-f:.]+\]|[^\s/?#:@[\]]*)(?::(\d*))?(?:\/([^/?#@]*))?(?:\?([^#@]*))?$/i;

export type Mechanism = (typeof MECHANISMS)[number];

export interface UriTls {
  readonly verifies: boolean;
  readonly cacertfile: string | undefined;
  readonly certfile: string | undefined;
  readonly keyfile: string | undefined;
  /** Opens the key file. */
  readonly passphrase: string | undefined;
  /** The name to ask for and to expect in the certificate, in place of the host. With `disable` there is none. */
  readonly serverName: string | undefined;
  readonly maxIntermediates: number | undefined;
}

export interface AmqpUri {
  /** As it was written, without the credentials and the query. Nothing else of a URI may be shown. */
  readonly shown: string;
  /** Undefined if the URI has neither a host nor a port, and so means the broker that reads it. */
  readonly address: { readonly host: string; readonly port: number } | undefined;
  readonly username: string | undefined;
  readonly password: string | undefined;
  readonly vhost: string;
  /** In order of preference. */
  readonly mechanisms: readonly Mechanism[];
  readonly heartbeatSeconds: number | undefined;
  readonly connectionTimeoutMs: number | undefined;
  readonly frameMax: number | undefined;
  readonly tls: UriTls | undefined;
}

/** An error never quotes the URI. As in RabbitMQ, unknown query parameters are ignored. */
export function parseAmqpUri(text: string): AmqpUri {
  if (text.length > MAX_URI_CHARS) throw new InvalidInput(`it has more than ${MAX_URI_CHARS} characters`);
  const [, scheme, login, host = '', port, path, search] = FORM.exec(text.trim()) ?? [];
  if (scheme === undefined) {
    throw new InvalidInput(
      'it must be like amqp://user:password@host:port/vhost, with any / ? # or @ in a password or a vhost percent-encoded',
    );
  }
  const isSecure = scheme.length === 'amqps'.length;
  // A plus sign is no space here, since file names and passwords have them.
  const query = new URLSearchParams(search?.replaceAll('+', '%2B'));
  const [, username, password] = /^([^:]*)(?::(.*))?$/s.exec(login ?? '') as RegExpExecArray;
  const vhost = path ? decoded(path, 'vhost') : '/';
  if (!fitsShortString(vhost)) throw new InvalidInput('its vhost has more than 255 bytes');
  const address = {
    host: host.replace(/^\[|\]$/g, '') || 'localhost',
    port: port ? integerIn(port, 'the port', 1, 65_535) : isSecure ? 5671 : 5672,
  };
  const frameMax = integerParameter(query, 'frame_max', 2 ** 32 - 1);
  if (frameMax && frameMax < MIN_FRAME_MAX) throw new InvalidInput(`frame_max must be 0, or ${MIN_FRAME_MAX} or more`);
  return {
    shown: `${scheme}://${host}${port ? `:${port}` : ''}${path === undefined ? '' : `/${path}`}`,
    address: host || port ? address : undefined,
    username: username ? decoded(username, 'user name') : undefined,
    password: password === undefined ? undefined : decoded(password, 'password'),
    vhost,
    mechanisms: query.has('auth_mechanism') ? query.getAll('auth_mechanism').map(mechanismOf) : ['PLAIN', 'AMQPLAIN'],
    heartbeatSeconds: integerParameter(query, 'heartbeat', 65_535),
    connectionTimeoutMs: integerParameter(query, 'connection_timeout', 2 ** 31 - 1),
    frameMax,
    tls: isSecure ? tlsOf(query) : undefined,
  };
}

/** Whether connecting reads files of this machine. */
export function namesFiles({ tls }: AmqpUri): boolean {
  return (tls?.cacertfile ?? tls?.certfile ?? tls?.keyfile) !== undefined;
}

function tlsOf(query: URLSearchParams): UriTls {
  const text = (name: string): string | undefined => query.get(name) || undefined;
  const verify = text('verify') ?? 'verify_peer';
  if (verify !== 'verify_peer' && verify !== 'verify_none')
    throw new InvalidInput('verify must be verify_peer or verify_none');
  return {
    verifies: verify === 'verify_peer',
    cacertfile: text('cacertfile'),
    certfile: text('certfile'),
    keyfile: text('keyfile'),
    passphrase: text('password'),
    serverName: text('server_name_indication'),
    maxIntermediates: integerParameter(query, 'depth', 255),
  };
}

function mechanismOf(name: string): Mechanism {
  const mechanism = MECHANISMS.find((known) => known === name.toUpperCase());
  if (!mechanism) throw new InvalidInput('auth_mechanism must be plain, amqplain or external');
  return mechanism;
}

function integerParameter(query: URLSearchParams, name: string, max: number): number | undefined {
  const text = query.get(name);
  return text === null ? undefined : integerIn(text, name, 0, max);
}

function integerIn(text: string, what: string, min: number, max: number): number {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new InvalidInput(`${what} must be a whole number from ${min} to ${max}`);
}

function decoded(text: string, what: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new InvalidInput(`its ${what} has a % that starts no escape. Write it as %25`);
  }
}
