import type { Server, Socket } from 'node:net';
import type { Server as TlsServer } from 'node:tls';
import type { Broker } from '../core/broker/broker.ts';
import { peerOf } from '../core/session/peer.ts';
import type { Listener, ManagementContext, Protocol } from '../management/context.ts';
import type { HttpServer } from '../management/http-server.ts';
import type { AmqpServer } from '../protocols/amqp091/amqp-server.ts';
import { type Listening, listen, SOCKET_OPTIONS } from '../runtime/listening.ts';
import { errorText } from '../runtime/startup-error.ts';
import type { TlsSettings } from '../runtime/tls.ts';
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
  private readonly broker: Broker;
  private readonly socketLimit: SocketLimit;
  private http: HttpServer | undefined;
  /** Tracked here, because a socket belongs to no connection until its TLS handshake is over. */
  private readonly secureSockets = new Set<Socket>();

  constructor(
    private readonly parts: Omit<ManagementContext, 'listeners' | 'rates' | 'receipts' | 'listings' | 'startedAtMs'>,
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
    this.all.push({ ...listening, protocol, tls });
  }

  /** New connections get the new certificates. A listener whose files are unusable keeps the ones that it has. */
  async reloadCertificates(): Promise<void> {
    const { logger } = this.broker;
    for (const listener of this.all) {
      if (!listener.tls) continue;
      const { checkTls, contextOptionsOf, readCertificates } = await import('../runtime/tls.ts');
      const facts = { listener: listener.authority, certfile: listener.tls.files.certfile };
      try {
        const tls = { ...listener.tls, ...(await readCertificates(listener.tls.files)) };
        checkTls(tls);
        for (const server of listener.servers) (server as TlsServer).setSecureContext(contextOptionsOf(tls));
        listener.tls = tls;
        logger.info(facts, 'Certificates read again');
      } catch (error) {
        logger.error({ ...facts, cause: errorText(error) }, 'The new certificates are unusable, so the old ones stay');
      }
    }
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
