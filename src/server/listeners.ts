import type { Server, Socket } from 'node:net';
import type { Broker } from '../core/broker/broker.ts';
import { peerOf } from '../core/session/peer.ts';
import type { Listener, ManagementContext, Protocol } from '../management/context.ts';
import type { HttpServer } from '../management/http-server.ts';
import type { AmqpServer } from '../protocols/amqp091/amqp-server.ts';
import { type Listening, listen, SOCKET_OPTIONS } from '../runtime/listening.ts';
import type { TlsSettings } from '../runtime/tls.ts';
import type { CertificateWatcher } from './certificate-watcher.ts';
import { SocketLimit } from './socket-limit.ts';

export interface ListenerOptions {
  readonly protocol: Protocol;
  /** Undefined means loopback. */
  readonly host: string | undefined;
  readonly port: number;
  readonly tls?: TlsSettings | undefined;
  readonly refusesWebSocket?: boolean;
}

/** A listener's `tls` is replaced when its certificates are read again. */
type OpenListener = Omit<Listener, 'tls'> & Listening & { tls: TlsSettings | undefined };

const LABELS: Record<Protocol, string> = { amqp: 'AMQP', http: 'HTTP', metrics: 'metrics' };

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
  /** Tracked here, because a socket belongs to no connection until its TLS handshake is over. */
  private readonly secureSockets = new Set<Socket>();

  constructor(
    private readonly parts: Omit<
      ManagementContext,
      'listeners' | 'jobs' | 'rates' | 'heads' | 'receipts' | 'listings' | 'startedAtMs'
    >,
  ) {
    this.broker = parts.broker;
    this.amqp = parts.amqp;
    this.socketLimit = new SocketLimit(parts.broker);
  }

  async open(listener: ListenerOptions, platform?: NodeJS.Platform): Promise<void> {
    const { protocol, host, port, tls } = listener;
    const make = await this.serverFactory(listener);
    const listening = await listen({ host, port, protocol: LABELS[protocol], platform }, () => {
      const server = this.withErrorLog(make());
      // A plain AMQP server asks by itself, because it replaces each socket that it accepts.
      const isHttp = protocol !== 'amqp';
      return isHttp || tls ? server.on('connection', (socket) => this.socketLimit.admit(socket, isHttp)) : server;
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
  urlOf(protocol: 'amqp' | 'http'): string | undefined {
    const fitting = this.all.filter((listener) => listener.protocol === protocol);
    const listener = fitting.find(({ tls }) => !tls) ?? fitting[0];
    const prefix = protocol === 'http' ? this.parts.settings.pathPrefix : '';
    return listener && `${protocol}${listener.tls ? 's' : ''}://${listener.authority}${prefix}`;
  }

  /** Stops accepting, and closes HTTP connections. AMQP connections stay until the broker closes them. */
  async stopAccepting(): Promise<void> {
    for (const listener of this.all) listener.stop();
    if (this.watchers.length > 0) await Promise.all(this.watchers.map((watcher) => watcher.stop()));
    await this.http?.close();
  }

  /** For a test's outage. The HTTP ports stay open, so that the outage can be ended through them. */
  closeAmqpPorts(): void {
    for (const listener of this.all) if (listener.protocol === 'amqp') listener.stop();
  }

  /** Opens all of the closed ports again, or none. */
  async reopenAmqpPorts(): Promise<void> {
    try {
      for (const listener of this.all) if (listener.protocol === 'amqp') await listener.resume();
    } catch (error) {
      this.closeAmqpPorts();
      throw error;
    }
  }

  /** Cuts the sockets that are still in their TLS handshake. */
  cutHandshakes(): void {
    for (const socket of this.secureSockets) socket.destroy();
  }

  async httpServer(): Promise<HttpServer> {
    const { HttpServer } = await import('../management/http-server.ts');
    this.http ??= new HttpServer({ ...this.parts, listeners: this.all });
    return this.http;
  }

  /** HTTP and TLS are loaded only when they are used, because start-up time matters. */
  private async serverFactory({ protocol, tls, refusesWebSocket }: ListenerOptions): Promise<() => Server> {
    const { amqp } = this;
    if (protocol === 'amqp') {
      if (!tls) return () => amqp.createServer((socket) => this.socketLimit.admit(socket, false));
      const { createServer } = await import('node:tls');
      const accept = (socket: Socket): void => void amqp.accept(socket, peerOf(socket));
      return this.withTls(tls, (options) => createServer({ ...SOCKET_OPTIONS, ...options }, accept));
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

  private async withTls(tls: TlsSettings, create: (options: object) => Server): Promise<() => Server> {
    const { checkTls, secureServer } = await import('../runtime/tls.ts');
    checkTls(tls);
    const { logger, settings } = this.broker;
    const make = (options: object): Server => create({ ...options, handshakeTimeout: settings.handshakeTimeoutMs });
    return () =>
      secureServer(tls, logger, make).on('connection', (socket) => {
        this.secureSockets.add(socket.on('close', () => this.secureSockets.delete(socket)));
      });
  }

  /** Without a listener, an error such as running out of file descriptors would end the process. */
  private withErrorLog(server: Server): Server {
    return server.on('error', ({ message: cause }) => {
      if (server.listening) this.broker.logger.error({ cause }, 'A connection could not be accepted');
    });
  }
}
