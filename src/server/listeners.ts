import type { Server, Socket } from 'node:net';
import type { Broker } from '../core/broker/broker.ts';
import { peerOf } from '../core/session/peer.ts';
import type { Listener, ManagementParts, Protocol } from '../management/context.ts';
import type { HttpServer } from '../management/http-server.ts';
import type { WebSocketPort } from '../management/websocket.ts';
import type { AmqpServer } from '../protocols/amqp091/amqp-server.ts';
import type { ProtocolServer } from '../protocols/shared/protocol-server.ts';
import { type Listening, listen, SOCKET_OPTIONS } from '../runtime/listening.ts';
import { isOptional, isOverWebSocket, OPTIONAL_PROTOCOLS, type OptionalProtocol } from '../runtime/protocols.ts';
import { errorCode } from '../runtime/startup-error.ts';
import type { TlsSettings } from '../runtime/tls.ts';
import type { Adapters } from './adapters.ts';
import type { CertificateWatcher } from './certificate-watcher.ts';
import { SocketLimit } from './socket-limit.ts';

export interface ListenerOptions {
  readonly protocol: Protocol;
  /** Undefined means loopback. */
  readonly host: string | undefined;
  readonly port: number;
  readonly tls?: TlsSettings | undefined;
  readonly refusesWebSocket?: boolean;
  /** Whether a free port is used if this one is taken. */
  readonly mayMove?: boolean;
}

export type WebSocketPorts = Partial<Record<OptionalProtocol, Partial<WebSocketPort>>>;

/** A listener's `tls` is replaced when its certificates are read again. */
type OpenListener = Omit<Listener, 'tls'> & Listening & { tls: TlsSettings | undefined };

const LABELS = { amqp: 'AMQP', http: 'HTTP', metrics: 'metrics' };

const labelOf = (protocol: Protocol): string =>
  isOptional(protocol) ? OPTIONAL_PROTOCOLS[protocol].label : LABELS[protocol];
const isForOperators = (protocol: Protocol): protocol is 'http' | 'metrics' =>
  protocol === 'http' || protocol === 'metrics';

/** The ports that a broker listens on, and what is behind each. */
export class Listeners {
  readonly amqp: AmqpServer;
  readonly all: OpenListener[] = [];
  /** Called when a listener has taken new certificates. */
  onCertificatesChanged = (): unknown => undefined;
  private readonly watchers: CertificateWatcher[] = [];
  private readonly broker: Broker;
  private readonly socketLimit: SocketLimit;
  private http: HttpServer | undefined;
  /** Tracked here, because a socket belongs to no connection until its TLS or WebSocket handshake is over. */
  private readonly handshaking = new Set<Socket>();

  constructor(
    private readonly parts: Omit<ManagementParts, 'listeners'>,
    readonly adapters: Adapters,
    private readonly webSocketPorts: WebSocketPorts = {},
  ) {
    this.broker = parts.broker;
    this.amqp = parts.amqp;
    this.socketLimit = new SocketLimit(parts.broker);
  }

  async open(listener: ListenerOptions, platform?: NodeJS.Platform): Promise<void> {
    const { protocol, host, port, tls } = listener;
    const make = await this.serverFactory(listener);
    const isHttp = isForOperators(protocol);
    // A protocol's plain server checks the socket limit itself, because it replaces each socket that it accepts.
    const checksLimitItself = !isHttp && !tls && !isOverWebSocket(protocol);
    const listenOn = (port: number): Promise<Listening> =>
      listen({ host, port, protocol: labelOf(protocol), platform }, () => {
        const server = this.withErrorLog(make());
        return checksLimitItself ? server : server.on('connection', (socket) => this.socketLimit.admit(socket, isHttp));
      });
    const listening = await listenOn(port).catch(async (error) => {
      if (!listener.mayMove || errorCode(error) !== 'EADDRINUSE') throw error;
      const moved = await listenOn(0);
      this.broker.logger.warn(
        { protocol, taken: port, port: moved.port },
        'A default port is in use, so a free one is used',
      );
      return moved;
    });
    if (!tls) {
      this.all.push({ ...listening, protocol, tls });
      return;
    }
    const secure = { ...listening, protocol, tls };
    this.all.push(secure);
    const { CertificateWatcher } = await import('./certificate-watcher.ts');
    const { clocks, logger } = this.broker;
    this.watchers.push(new CertificateWatcher(secure, clocks.monotonic, logger, () => this.onCertificatesChanged()));
  }

  /** New connections get the new certificates. A listener whose files are unusable keeps the ones that it has. */
  async reloadCertificates(): Promise<void> {
    for (const watcher of this.watchers) await watcher.reload();
  }

  /** The URL for a client on this machine. A listener without TLS is preferred. */
  urlOf(protocol: Protocol): string | undefined {
    const fitting = this.all.filter((listener) => listener.protocol === protocol);
    const listener = fitting.find(({ tls }) => !tls) ?? fitting[0];
    const prefix = protocol === 'http' ? this.parts.settings.pathPrefix : '';
    const [scheme, path] = isOverWebSocket(protocol) ? ['ws', this.webSocketPortOf(protocol).path] : [protocol, prefix];
    return listener && `${scheme}${listener.tls ? 's' : ''}://${listener.authority}${path}`;
  }

  /** Stops accepting, and closes HTTP connections. Clients' connections stay until the broker closes them. */
  async stopAccepting(): Promise<void> {
    for (const listener of this.all) listener.stop();
    for (const watcher of this.watchers) watcher.stop();
    await this.http?.close();
  }

  /** For a test's outage. The HTTP ports stay open, so that the outage can be ended through them. */
  closeClientPorts(): void {
    for (const listener of this.all) if (!isForOperators(listener.protocol)) listener.stop();
  }

  /** Opens all of the closed ports again, or none. */
  async reopenClientPorts(): Promise<void> {
    try {
      for (const listener of this.all) if (!isForOperators(listener.protocol)) await listener.resume();
    } catch (error) {
      this.closeClientPorts();
      throw error;
    }
  }

  /** Cuts the sockets that are still in their handshake. */
  cutHandshakes(): void {
    for (const socket of this.handshaking) socket.destroy();
  }

  async httpServer(): Promise<HttpServer> {
    const { HttpServer } = await import('../management/http-server.ts');
    this.http ??= new HttpServer({ ...this.parts, listeners: this.all });
    return this.http;
  }

  /** HTTP and TLS are loaded only when they are used, because start-up time matters. */
  private async serverFactory({ protocol, tls, refusesWebSocket }: ListenerOptions): Promise<() => Server> {
    if (!isForOperators(protocol)) {
      const server = protocol === 'amqp' ? this.amqp : this.adapters.get(OPTIONAL_PROTOCOLS[protocol].adapter);
      if (!server) throw new Error(`${labelOf(protocol)} is not loaded`);
      return isOverWebSocket(protocol) ? this.webSocketFactory(server, protocol, tls) : this.socketFactory(server, tls);
    }
    const { SERVER_OPTIONS } = await import('../management/http-server.ts');
    const http = await this.httpServer();
    if (!tls) {
      const { createServer } = await import('node:http');
      return () => http.serve(createServer(SERVER_OPTIONS), protocol, refusesWebSocket);
    }
    const { createServer } = await import('node:https');
    return this.withTls(tls, (options) =>
      http.serve(createServer({ ...SERVER_OPTIONS, ...options }), protocol, refusesWebSocket),
    );
  }

  private async socketFactory(server: ProtocolServer, tls: TlsSettings | undefined): Promise<() => Server> {
    if (!tls) return () => server.createServer((socket) => this.socketLimit.admit(socket, false));
    const { createServer } = await import('node:tls');
    const accept = (socket: Socket): void => void server.accept(socket, peerOf(socket));
    return this.withTls(tls, (options) => createServer({ ...SOCKET_OPTIONS, ...options }, accept));
  }

  private async webSocketFactory(
    server: ProtocolServer,
    protocol: Protocol,
    tls: TlsSettings | undefined,
  ): Promise<() => Server> {
    const { serveWebSockets } = await import('../management/websocket.ts');
    const port = this.webSocketPortOf(protocol);
    if (!tls) return () => this.tracking(serveWebSockets(this.parts, server, port));
    const { createServer } = await import('node:https');
    return this.withTls(tls, (options) => serveWebSockets(this.parts, server, port, createServer(options)));
  }

  private webSocketPortOf(protocol: Protocol): WebSocketPort {
    return { path: '/ws', maxConnections: Infinity, ...(isOptional(protocol) && this.webSocketPorts[protocol]) };
  }

  private tracking(server: Server): Server {
    return server.on('connection', (socket) => {
      this.handshaking.add(socket.on('close', () => this.handshaking.delete(socket)));
    });
  }

  private async withTls(tls: TlsSettings, create: (options: object) => Server): Promise<() => Server> {
    const { checkTls, secureServer } = await import('../runtime/tls.ts');
    checkTls(tls);
    const { logger, settings } = this.broker;
    const make = (options: object): Server => create({ ...options, handshakeTimeout: settings.handshakeTimeoutMs });
    return () => this.tracking(secureServer(tls, logger, make));
  }

  /** Without a listener, an error such as running out of file descriptors would end the process. */
  private withErrorLog(server: Server): Server {
    return server.on('error', ({ message: cause }) => {
      if (server.listening) this.broker.logger.error({ cause }, 'A connection could not be accepted');
    });
  }
}
