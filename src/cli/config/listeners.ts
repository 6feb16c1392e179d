import type { SecureVersion } from 'node:tls';
import { authorityOf, isWildcard } from '../../runtime/addresses.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { isLoopback } from '../../runtime/listening.ts';
import { isOptional, isOverWebSocket, OPTIONAL_PROTOCOL_NAMES, OPTIONAL_PROTOCOLS } from '../../runtime/protocols.ts';
import type { TlsSettings } from '../../runtime/tls.ts';
import type { Layers } from '../../server/config/layers.ts';
import { protocolsIn } from '../../server/config/protocols.ts';
import { endpoint, flag, integer, mapped, oneOf, type Parse, port, secret, text } from '../../server/config/values.ts';
import { DEFAULT_PORT } from '../../server/launch.ts';
import type { ListenerOptions } from '../../server/listeners.ts';

export const DEFAULT_HTTP_PORT = 15672;
const DEFAULT_AMQPS_PORT = 5671;
const DEFAULT_HTTPS_PORT = 15671;
const DEFAULT_SECURE_METRICS_PORT = 15691;

/** Node's default minimum is TLS 1.2, and Leveret does not lower it. */
const TLS_VERSIONS = mapped<SecureVersion>({
  tlsv1: 'TLSv1.2',
  'tlsv1.1': 'TLSv1.2',
  'tlsv1.2': 'TLSv1.2',
  'tlsv1.3': 'TLSv1.3',
});

/** `isDefault` marks a plugin's port for which the user has set neither the number nor the address. */
type Listener = ListenerOptions & { readonly isDefault?: boolean };

/** A listener that names no address gets `leveret.default_host`; `--host` overrides them all. */
export async function listenersOf(layers: Layers): Promise<ListenerOptions[]> {
  const [forced, fallback] = [layers.get('leveret.host', text), layers.get('leveret.default_host', text)];
  const amqp = await amqpListeners(layers);
  const listeners: Listener[] = [
    ...amqp,
    ...(await httpListeners(layers)),
    ...(await metricsListeners(layers)),
    ...(await optionalListeners(layers, amqp)),
  ];
  const place = (listener: Listener): Listener => ({ ...listener, host: forced ?? listener.host ?? fallback });
  const placed = listeners
    .map(place)
    .flatMap(({ isDefault, ...listener }) => (isDefault ? noMoreOpenThan(amqp.map(place), listener) : listener));
  // When one host overrides all, the IPv4 and IPv6 listeners on a port become duplicates.
  const distinct = placed.filter(
    (listener, index) => !placed.slice(0, index).some((earlier) => isSame(earlier, listener)),
  );
  const webSocket = layers.get('leveret.websocket', flag);
  return distinct.map((listener) =>
    listener.protocol !== 'http' || (webSocket ?? distinct.some((other) => admitsClientsOf(other, listener)))
      ? listener
      : { ...listener, refusesWebSocket: true },
  );
}

/** Moves a plain port to the addresses of AMQP's plain listeners if it has to. If AMQP has only TLS, nothing is left. */
function noMoreOpenThan(amqp: ListenerOptions[], listener: ListenerOptions): ListenerOptions[] {
  if (amqp.some((other) => admitsClientsOf(other, listener))) return [listener];
  return amqp.filter(({ tls }) => !tls).map(({ host }) => ({ ...listener, host }));
}

/** For a plugin that `noMoreOpenThan` has left without a port. */
export function notesOnClosedPorts(layers: Layers, listeners: ListenerOptions[]): string[] {
  if (listeners.some(({ protocol, tls }) => protocol === 'amqp' && !tls)) return [];
  return protocolsIn(layers).flatMap((name) => {
    if (listeners.some(({ protocol }) => protocol === name)) return [];
    const { label, keys } = OPTIONAL_PROTOCOLS[name];
    const keyOf = (kind: string) =>
      isOverWebSocket(name) ? `${keys}.${kind}.port` : `${keys}.listeners.${kind}.default`;
    return `${label} has no port, because AMQP is served only over TLS. Set ${keyOf('ssl')}, or ${keyOf('tcp')} for a plain one`;
  });
}

/** A port that the user has set is opened whatever guards AMQP's, which the user may not expect. */
export function notesOnOpenPorts(listeners: ListenerOptions[]): string[] {
  return listeners.flatMap((listener) => {
    const { protocol, host, port } = listener;
    if (!isOptional(protocol) || host === undefined || isLoopback(host)) return [];
    if (listeners.some((amqp) => admitsClientsOf(amqp, listener))) return [];
    return `${OPTIONAL_PROTOCOLS[protocol].label} on ${authorityOf(host, port)} is more open than the AMQP listeners, by its address or its TLS`;
  });
}

/** AMQP over WebSocket must not be a way around the address, the TLS or the certificates of the AMQP listeners. */
function admitsClientsOf(amqp: ListenerOptions, other: ListenerOptions): boolean {
  if (amqp.protocol !== 'amqp') return false;
  const isLocal = other.host === undefined || isLoopback(other.host);
  // An AMQP listener that names no address is on loopback by default, and not by the operator's choice.
  const isReachable = isLocal || amqp.host === undefined || amqp.host === other.host || isWildcard(amqp.host);
  if (!amqp.tls) return isReachable;
  const demandsSame =
    other.tls?.clientCertificates === 'required' && other.tls.files.cacertfile === amqp.tls.files.cacertfile;
  return isReachable && other.tls !== undefined && (amqp.tls.clientCertificates !== 'required' || demandsSame);
}

function isSame(a: ListenerOptions, b: ListenerOptions): boolean {
  const isAlike = a.protocol === b.protocol && a.tls === b.tls;
  return isAlike && a.host === b.host && a.port === b.port && a.port !== 0;
}

type Endpoint = Pick<ListenerOptions, 'host' | 'port' | 'mayMove'>;

/** Undefined if the configuration says nothing of them. */
function endpointsAt(layers: Layers, key: string): Endpoint[] | undefined {
  const listed = layers.list(key, endpoint);
  return layers.get(key, oneOf(['none'])) ? [] : listed;
}

function webEndpointsAt(layers: Layers, prefix: string, defaultPort?: number): Endpoint[] {
  const listener = layers.get(`${prefix}.listener`, (given) => (given === 'none' ? null : endpoint(given)));
  const host = layers.get(`${prefix}.ip`, text) ?? listener?.host;
  const portKeys = [`${prefix}.port`, ...(prefix === 'web_stomp.tcp' ? ['web_stomp.port'] : [])];
  const named = layers.get(portKeys, port) ?? listener?.port;
  const number = named ?? defaultPort;
  return number === undefined || listener === null ? [] : [{ host, port: number, mayMove: named === undefined }];
}

/**
 * The listeners of MQTT and STOMP. A broker that is not on AMQP's usual ports probably shares its machine, so it moves
 * to a free port if a default one is taken. With AMQP port 0, these get free ports too.
 */
async function optionalListeners(layers: Layers, amqp: ListenerOptions[]): Promise<Listener[]> {
  const [switchedOn, takesFreePorts] = [protocolsIn(layers), layers.get('leveret.port', port) === 0];
  const isOneOfSeveral = !amqp.some(({ port }) => port === DEFAULT_PORT || port === DEFAULT_AMQPS_PORT);
  const listeners: Listener[] = [];
  for (const protocol of OPTIONAL_PROTOCOL_NAMES) {
    const { keys, port: defaultPort } = OPTIONAL_PROTOCOLS[protocol];
    const isWeb = isOverWebSocket(protocol);
    const byDefault = [{ host: undefined, port: defaultPort, mayMove: true }];
    const [plain = byDefault, secure = []] = isWeb
      ? [webEndpointsAt(layers, `${keys}.tcp`, defaultPort), webEndpointsAt(layers, `${keys}.ssl`)]
      : [endpointsAt(layers, `${keys}.listeners.tcp`), endpointsAt(layers, `${keys}.listeners.ssl`)];
    const [isOn, onlyPort] = [switchedOn.includes(protocol), layers.get(`leveret.${keys}_port`, port)];
    const tls = await tlsOf(layers, [isWeb ? `${keys}.ssl` : 'ssl_options'], isOn && secure.length > 0);
    const add = (endpoints: Endpoint[], tls?: TlsSettings): void => {
      for (const { host, port, mayMove: hasDefaultPort = false } of endpoints) {
        const [mayMove, isDefault] = [hasDefaultPort && isOneOfSeveral, hasDefaultPort && host === undefined];
        listeners.push({ protocol, host, port: takesFreePorts ? 0 : port, tls, mayMove, isDefault });
      }
    };
    if (onlyPort !== undefined) listeners.push({ protocol, host: plain[0]?.host, port: onlyPort });
    else if (isOn) add(plain);
    if (isOn) add(secure, tls);
  }
  return listeners;
}

async function amqpListeners(layers: Layers): Promise<ListenerOptions[]> {
  const listeners = (kind: string) => endpointsAt(layers, `listeners.${kind}`);
  const [plain = [{ host: undefined, port: DEFAULT_PORT }], secure = []] = [listeners('tcp'), listeners('ssl')];
  const [onlyHost, onlyPort] = [layers.get('leveret.amqp_host', text), layers.get('leveret.port', port)];
  const tls = await tlsOf(layers, ['ssl_options'], secure.length > 0);
  const chosen = onlyPort === undefined ? plain : [{ host: plain[0]?.host, port: onlyPort }];
  if (chosen.length + secure.length === 0) {
    throw new InvalidInput('There is no AMQP listener. Set listeners.tcp.default or listeners.ssl.default');
  }
  return [
    ...chosen.map((address): ListenerOptions => ({ protocol: 'amqp', ...address, host: onlyHost ?? address.host })),
    ...secure.map((address): ListenerOptions => ({ protocol: 'amqp', ...address, tls })),
  ];
}

async function httpListeners(layers: Layers): Promise<ListenerOptions[]> {
  // The older `management.listener` is either plain or TLS.
  const legacyKind = layers.get('management.listener.ssl', flag) ? 'ssl' : 'tcp';
  const get = <Value>(kind: string, name: string, parse: Parse<Value>): Value | undefined =>
    layers.get([`management.${kind}.${name}`, ...(kind === legacyKind ? [`management.listener.${name}`] : [])], parse);
  const isSecure = legacyKind === 'ssl' || layers.namesUnder('management.ssl').length > 0;
  const securePort = get('ssl', 'port', port) ?? (isSecure ? DEFAULT_HTTPS_PORT : undefined);
  const configuredPort = get('tcp', 'port', port);
  const plainPort = layers.get('leveret.http_port', port) ?? configuredPort;
  const tls = await tlsOf(layers, ['management.listener.ssl_opts', 'management.ssl'], securePort !== undefined);
  const plain: ListenerOptions = {
    protocol: 'http',
    host: get('tcp', 'ip', text),
    port: plainPort ?? DEFAULT_HTTP_PORT,
  };
  const secureHost = get('ssl', 'ip', text);
  if (securePort === undefined) return [plain];
  return [...(plainPort === undefined ? [] : [plain]), { protocol: 'http', host: secureHost, port: securePort, tls }];
}

async function metricsListeners(layers: Layers): Promise<ListenerOptions[]> {
  const listenerAt = (kind: string, defaultPort?: number): ListenerOptions[] => {
    const host = layers.get(`prometheus.${kind}.ip`, text);
    const number = layers.get(`prometheus.${kind}.port`, port) ?? defaultPort;
    return number === undefined ? [] : [{ protocol: 'metrics', host, port: number }];
  };
  const isSecure = layers.namesUnder('prometheus.ssl').length > 0;
  const [plain, secure] = [listenerAt('tcp'), listenerAt('ssl', isSecure ? DEFAULT_SECURE_METRICS_PORT : undefined)];
  const tls = await tlsOf(layers, ['prometheus.ssl'], isSecure);
  const isPlainOff = layers.get('prometheus.tcp.listener', oneOf(['none'])) !== undefined;
  return [...(isPlainOff ? [] : plain), ...secure.map((listener) => ({ ...listener, tls }))];
}

async function tlsOf(layers: Layers, prefixes: string[], isUsed: boolean): Promise<TlsSettings | undefined> {
  const get = <Value>(name: string, parse: Parse<Value>) =>
    layers.get(
      prefixes.map((prefix) => `${prefix}.${name}`),
      parse,
    );
  const list = <Value>(name: string, parse: Parse<Value>) =>
    prefixes.flatMap((prefix) => layers.list(`${prefix}.${name}`, parse) ?? []);
  const [certfile, keyfile, cacertfile] = ['certfile', 'keyfile', 'cacertfile'].map((name) => get(name, text));
  const verifies = get('verify', mapped({ verify_peer: true, verify_none: false }));
  const requiresCertificate = get('fail_if_no_peer_cert', flag);
  const versions = list('versions', TLS_VERSIONS).sort();
  const rest = {
    passphrase: get('password', secret),
    maxIntermediates: get('depth', integer(0, 255)),
    ciphers: list('ciphers', text).join(':') || undefined,
    allowsRenegotiation: get('client_renegotiation', flag),
    resumesSessions: get('reuse_sessions', flag),
  };
  if (!isUsed) return undefined;
  const prefix = prefixes.at(-1);
  if (certfile === undefined) throw new InvalidInput(`A TLS listener needs ${prefix}.certfile`);
  if (requiresCertificate && !verifies) {
    throw new InvalidInput(
      `${prefix}.fail_if_no_peer_cert = true needs ${prefix}.verify = verify_peer, or no client is asked for a certificate`,
    );
  }
  const files = { certfile, keyfile: keyfile ?? certfile, cacertfile };
  const { readCertificates } = await import('../../runtime/tls.ts');
  return {
    ...rest,
    ...(await readCertificates(files)),
    files,
    clientCertificates: verifies ? (requiresCertificate === false ? 'optional' : 'required') : 'none',
    minVersion: versions[0],
    maxVersion: versions.at(-1),
  };
}
