// Nodes speak HTTP to each other, over TLS with the cluster's secret as a pre-shared key.
import {
  type ClientRequest,
  createServer as createHttpServer,
  type IncomingMessage,
  type RequestListener,
  request,
} from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { connect, createServer, type TLSSocket } from 'node:tls';
import { hostOf } from '../runtime/addresses.ts';
import { type Listening, listen, SOCKET_OPTIONS } from '../runtime/listening.ts';
import type { Logger } from '../runtime/logger.ts';
import { clearTimeout, setTimeout } from '../runtime/real-time.ts';
import { errorCode } from '../runtime/startup-error.ts';

/** This cipher suite uses no certificates, so each side has to prove that it knows the key. */
const TLS = { ciphers: 'ECDHE-PSK-CHACHA20-POLY1305', minVersion: 'TLSv1.2', maxVersion: 'TLSv1.2' } as const;
const HANDSHAKE_MS = 2000;
/** Large enough for all that a relayed client sent before its login, which travels in a header. */
const MAX_HEADER_BYTES = 256 * 1024;

export interface NodeRequest {
  readonly method: string;
  readonly path: string;
  readonly headers?: Record<string, string>;
  readonly body?: Uint8Array | string;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal | undefined;
  readonly onSocket?: (socket: Duplex) => void;
}

export interface NodeResponse {
  readonly status: number;
  readonly headers: IncomingMessage['headers'];
  readonly body: Buffer;
}

/** The request was never sent, so it is safe to send it again. */
export class Unreachable extends Error {}

export interface NodeHandlers {
  readonly onRequest: RequestListener;
  /** The socket is paused. To take it, write `SWITCHING`. */
  onUpgrade(request: IncomingMessage, socket: Duplex): void;
}

export const SWITCHING = 'HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: amqp\r\n\r\n';

export class NodeTransport {
  private readonly sockets = new Set<Socket>();
  private listening: Listening | undefined;

  constructor(
    private readonly secret: Buffer,
    private readonly logger: Logger,
  ) {}

  /** The address at which this node reaches itself. Its advertised address may not work from here. */
  get ownAddress(): string {
    return (this.listening as Listening).authority;
  }

  async listen(host: string, port: number, { onRequest, onUpgrade }: NodeHandlers): Promise<Listening> {
    const http = createHttpServer({ maxHeaderSize: MAX_HEADER_BYTES }, onRequest).on('upgrade', onUpgrade);
    const options = { ...SOCKET_OPTIONS, ...TLS, handshakeTimeout: HANDSHAKE_MS, pskCallback: () => this.secret };
    this.listening = await listen({ host, port, protocol: 'cluster' }, () =>
      createServer(options, (socket) => http.emit('connection', this.tracked(socket)))
        .on('tlsClientError', (error, socket) => {
          const cause = errorCode(error);
          if (cause !== 'ECONNRESET')
            this.logger.warn({ peer: socket.remoteAddress, cause }, 'A stranger was turned away from the cluster port');
          socket.destroy();
        })
        // An error during the start is reported by `listen` itself.
        .on('error', () => {}),
    );
    return this.listening;
  }

  async ask(address: string, { body, timeoutMs, onSocket, ...line }: NodeRequest): Promise<NodeResponse> {
    return this.exchange(address, line, timeoutMs, (asking, resolve, reject) => {
      if (onSocket) asking.on('socket', onSocket);
      asking.on('response', (response) => {
        const { statusCode: status = 0, headers } = response;
        buffer(response).then((body) => resolve({ status, headers, body }), reject);
      });
      asking.end(body);
    });
  }

  /** Resolves with a socket that carries a client's own protocol from here on. */
  upgrade(address: string, headers: Record<string, string>): Promise<Duplex> {
    const line = { method: 'GET', path: '/amqp', headers: { ...headers, connection: 'upgrade', upgrade: 'amqp' } };
    return this.exchange(address, line, HANDSHAKE_MS, (asking, resolve) => {
      asking.on('upgrade', (_, socket, head) => {
        socket.unshift(head);
        resolve(socket);
      });
      asking.end();
    });
  }

  close(): void {
    this.listening?.stop();
    for (const socket of this.sockets) socket.destroy();
  }

  private async exchange<Result>(
    address: string,
    line: Pick<NodeRequest, 'method' | 'path' | 'headers' | 'signal'>,
    timeoutMs: number,
    carryOut: (asking: ClientRequest, resolve: (result: Result) => void, reject: (error: Error) => void) => void,
  ): Promise<Result> {
    const socket = await this.dial(address);
    const patience = setTimeout(() => socket.destroy(new Error(`${address} does not answer`)), timeoutMs);
    return new Promise<Result>((resolve, reject) => {
      carryOut(request({ ...line, createConnection: () => socket }).on('error', reject), resolve, reject);
    }).finally(() => clearTimeout(patience));
  }

  private dial(address: string): Promise<TLSSocket> {
    const url = new URL(`tls://${address}`);
    const socket = connect({
      ...TLS,
      host: hostOf(url),
      port: Number(url.port),
      pskCallback: () => ({ psk: this.secret, identity: 'leveret' }),
      checkServerIdentity: () => undefined,
    });
    this.tracked(socket.setNoDelay().setKeepAlive(true));
    const patience = setTimeout(() => socket.destroy(new Error('no answer')), HANDSHAKE_MS);
    return new Promise<TLSSocket>((resolve, reject) => {
      const fail = (cause: string): void => reject(new Unreachable(`${address} cannot be reached: ${cause}`));
      socket.once('secureConnect', () => resolve(socket));
      socket.once('error', ({ message }) => fail(message)).once('close', () => fail('it was closed'));
    }).finally(() => clearTimeout(patience));
  }

  private tracked(socket: Socket): Socket {
    this.sockets.add(socket);
    // Errors are ignored here, because the socket's user sees it close.
    return socket.on('error', () => {}).once('close', () => this.sockets.delete(socket));
  }
}
