import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { createWebSocketStream, type WebSocket, WebSocketServer } from 'ws';
import { peerOf } from '../core/session/peer.ts';
import type { ProtocolServer } from '../protocols/shared/protocol-server.ts';
import { originOfRequest } from '../runtime/origin.ts';
import type { ManagementContext } from './context.ts';
import { originRefusal, rebindingRefusal } from './origin-checks.ts';

/** Some clients send all the frames of a publish in one WebSocket message. */
const FRAMING_ALLOWANCE_BYTES = 1024 * 1024;
/** A WebSocket message is kept until it is complete, so a client that has not logged in may send only this much. */
const MAX_BYTES_BEFORE_LOGIN = 128 * 1024;
const TURNED_OFF =
  'It is turned off, or this port is more open than the AMQP listeners. To allow it, set leveret.websocket = true';

type Context = Pick<ManagementContext, 'broker' | 'settings'>;

/** A port that serves one protocol over WebSocket, and nothing else. */
export interface WebSocketPort {
  /** With no slash at its end. */
  readonly path: string;
  readonly maxConnections: number;
}

export function serveWebSockets(
  context: Context,
  protocol: ProtocolServer,
  { path, maxConnections }: WebSocketPort,
  server: Server = createServer(),
): Server {
  const isAtPath = ({ url = '' }: IncomingMessage): boolean => url.replace(/\/?(\?.*)?$/, '') === path;
  if (maxConnections !== Infinity) server.maxConnections = maxConnections;
  server.timeout = context.broker.settings.handshakeTimeoutMs;
  return server
    .on('request', (request, response) => response.writeHead(isAtPath(request) ? 426 : 404).end())
    .on('upgrade', (request, socket, head) => {
      socket.on('error', () => socket.destroy());
      if (isAtPath(request)) upgrade(context, protocol, request, head);
      else refuse(socket, '404 Not Found');
    });
}

export function upgrade(
  { broker, settings }: Context,
  protocol: ProtocolServer,
  request: IncomingMessage,
  head: Buffer,
  isRefused = false,
): void {
  const socket: Socket = request.socket;
  const peer = { ...peerOf(socket, true), ...originOfRequest(request) };
  // Only a page can use DNS rebinding, and a browser names its origin for every WebSocket.
  const rebinding = request.headers.origin === undefined ? undefined : rebindingRefusal(request, settings);
  const cause = isRefused ? TURNED_OFF : (rebinding ?? originRefusal(request, settings, 'websocket'));
  if (cause) {
    broker.logger.warn({ peer: peer.name, cause }, 'WebSocket refused');
    refuse(socket, '403 Forbidden');
    return;
  }
  const server = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    autoPong: false,
    maxPayload: broker.settings.maxBodyBytes + FRAMING_ALLOWANCE_BYTES,
    handleProtocols: (offered) => protocol.webSocket.subprotocols.find((name) => offered.has(name)) ?? false,
  });
  server.handleUpgrade(request, socket, head, (webSocket) => {
    answerPings(webSocket);
    const connection = protocol.accept(streamOf(webSocket, socket, protocol), peer, request.headers.authorization);
    const limit = socket.bytesRead + MAX_BYTES_BEFORE_LOGIN;
    socket.on('data', function checkSize() {
      if (connection?.isLoggedIn) return void socket.off('data', checkSize);
      if (socket.bytesRead <= limit) return;
      broker.logger.warn({ peer: peer.name, cause: 'it sent too much before logging in' }, 'Connection dropped');
      socket.destroy();
    });
  });
}

/** While a pong is unsent, only the latest ping is kept, so a client that does not read cannot pile pongs up. */
function answerPings(webSocket: WebSocket): void {
  let latest: Buffer | undefined;
  const answer = (ping: Buffer): void =>
    webSocket.pong(ping, false, () => {
      if (latest === ping) latest = undefined;
      else answer(latest as Buffer);
    });
  webSocket.on('ping', (ping) => {
    const isSending = latest !== undefined;
    latest = Buffer.from(ping);
    if (!isSending) answer(latest);
  });
}

function streamOf(webSocket: WebSocket, socket: Socket, protocol: ProtocolServer): Duplex {
  const stream = createWebSocketStream(webSocket, { allowHalfOpen: false });
  // The stream ends once the WebSocket has closed. After a reset it would wait for ever for its socket to finish.
  stream.once('end', () => stream.destroy());
  const splitter = protocol.webSocket.splitter?.();
  if (!splitter) return stream;
  stream._write = (chunk: Buffer, _encoding, done) => {
    const messages = splitter.split(chunk);
    const last = messages.pop();
    if (!last) return done();
    socket.cork();
    for (const { data, binary } of messages) webSocket.send(data, { binary });
    webSocket.send(last.data, { binary: last.binary }, done);
    socket.uncork();
  };
  return stream;
}

function refuse(socket: Duplex, status: string): void {
  socket.end(`HTTP/1.1 ${status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`, () => socket.destroy());
}
