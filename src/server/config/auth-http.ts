import type { CacheSettings, ClientTlsSettings, HttpBackendSettings } from '../../auth/backends/settings.ts';
import { checkAllRead, clientTlsOf, fileAt, urlAt } from './auth-values.ts';
import type { Layers } from './layers.ts';
import { flag, integer, mapped, oneOf, secret, text } from './values.ts';

const DEFAULT_TIMEOUT_MS = 15_000;
const DEFAULT_CACHE_TTL_MS = 15_000;
const TLS = 'auth_http.ssl_options';
/** These tune a TLS server, or Erlang's log. */
const MEANINGLESS_TLS =
  /\.ssl_options\.(client_renegotiation|dh|dhfile|honor_(cipher|ecc)_order|log_alert|reuse_sessions|secure_renegotiate)$/;

export function httpBackendOf(layers: Layers): HttpBackendSettings {
  const urlOf = (subject: string): string =>
    urlAt(layers, `auth_http.${subject}_path`, 'http', 'https') ?? `http://localhost:8000/auth/${subject}`;
  const timeoutOf = (kind: string): number => layers.get(`auth_http.${kind}_timeout`, integer(1)) ?? DEFAULT_TIMEOUT_MS;
  const settings = {
    method: layers.get('auth_http.http_method', oneOf(['get', 'post'])) ?? 'get',
    urls: { user: urlOf('user'), vhost: urlOf('vhost'), resource: urlOf('resource'), topic: urlOf('topic') },
    requestTimeoutMs: timeoutOf('request'),
    connectionTimeoutMs: timeoutOf('connection'),
    tls: tlsOf(layers),
  };
  checkAllRead(layers, 'auth_http', MEANINGLESS_TLS);
  return settings;
}

function tlsOf(layers: Layers): ClientTlsSettings {
  const [older, newer] = ['TLSv1.2', 'TLSv1.3'] as const;
  const version = mapped({ tlsv1: older, 'tlsv1.1': older, 'tlsv1.2': older, 'tlsv1.3': newer });
  layers.get(TLS, oneOf(['none']));
  return {
    ...clientTlsOf(layers, TLS),
    certificate: fileAt(layers, `${TLS}.certfile`),
    key: fileAt(layers, `${TLS}.keyfile`),
    passphrase: layers.get(`${TLS}.password`, secret),
    serverName: layers.get(`${TLS}.sni`, (given) => (given === 'none' ? '' : text(given))),
    versions: layers.list(`${TLS}.versions`, version),
  };
}

/** Call it after `cached_backend` has been read. */
export function cacheOf(layers: Layers): CacheSettings {
  const settings = {
    ttlMs: layers.get('auth_cache.cache_ttl', integer(0)) ?? DEFAULT_CACHE_TTL_MS,
    keepsRefusals: layers.get('auth_cache.cache_refusals', flag) ?? false,
  };
  checkAllRead(layers, 'auth_cache', /\.cache_module$/);
  return settings;
}
