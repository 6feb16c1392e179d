// Checks against other sites' pages, which can make a browser call a broker on localhost with the password `guest`.
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { GUEST } from '../auth/users.ts';
import { isLoopback } from '../runtime/listening.ts';
import type { ManagementContext } from './context.ts';
import { basicLoginOf } from './login.ts';
import type { HttpSettings } from './settings.ts';

/** An attacker cannot register a name with one of these endings, or with no dot, and point it at this machine. */
const PRIVATE_NAME = /^[^.]*$|\.(localhost|local|localdomain|internal|svc|lan|home\.arpa)$/;

const allows = (list: readonly string[], value: string): boolean => list.includes('*') || list.includes(value);
const parse = (url: string): URL | undefined => (URL.canParse(url) ? new URL(url) : undefined);
const hostOf = (url: URL | undefined): string | undefined => url?.hostname.replace(/^\[|\]$|\.$/g, '');

/** Returns a refusal if the `Host` header suggests DNS rebinding. Over TLS, the certificate already rules that out. */
export function rebindingRefusal(
  { headers, socket }: IncomingMessage,
  { allowedHosts }: HttpSettings,
): string | undefined {
  const name = hostOf(parse(`http://${headers.host ?? 'localhost'}`));
  if (name === undefined) return 'The Host header is malformed';
  const isOurs = isIP(name) !== 0 || PRIVATE_NAME.test(name) || name === hostname().toLowerCase();
  if (isOurs || 'encrypted' in socket || allows(allowedHosts, name)) return undefined;
  return `The host name '${name}' is not allowed. If it is this broker's, add it to LEVERET_ALLOWED_HOSTS`;
}

/** As `rebindingRefusal`, but only for a default user with the default password, which another site's page knows. */
export function defaultLoginRefusal(
  request: IncomingMessage,
  { broker, settings }: ManagementContext,
): string | undefined {
  const [, secret = ''] = request.headers.authorization?.split(/ +/) ?? [];
  const { username, password } = basicLoginOf(secret);
  const isGuest = username === GUEST.username && password === GUEST.password;
  const isDefault = isGuest || broker.logins.limits.isLikeGuest(username, password);
  const refusal = isDefault ? rebindingRefusal(request, settings) : undefined;
  return refusal && `${refusal}, or log in with another password than the default one`;
}

/** Returns a refusal for a request from another site's page. Pages on this machine may open a WebSocket. */
export function originRefusal(
  { headers }: IncomingMessage,
  settings: HttpSettings,
  use: 'api' | 'websocket',
): string | undefined {
  const { origin } = headers;
  if (origin === undefined) {
    const isForeign = ['cross-site', 'same-site'].includes(String(headers['sec-fetch-site']));
    return isForeign ? 'Requests from the pages of other sites are not allowed' : undefined;
  }
  const url = parse(origin);
  const host = hostOf(url) ?? '';
  const isOwn =
    url !== undefined && (url.host === headers.host?.toLowerCase() || headers['sec-fetch-site'] === 'same-origin');
  const isLocal = host === 'localhost' || host.endsWith('.localhost') || (isIP(host) !== 0 && isLoopback(host));
  if (isOwn || (isLocal && use === 'websocket') || allows(settings.allowedOrigins, origin)) return undefined;
  return `The origin '${origin}' is not allowed. To allow it, add it to management.cors.allow_origins`;
}
