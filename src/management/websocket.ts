import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { createWebSocketStream, WebSocketServer } from 'ws';
import { peerOf } from '../core/session/peer.ts';
import { originOfRequest } from '../runtime/origin.ts';
import type { ManagementContext } from './context.ts';
import { originRefusal, rebindingRefusal } from './origin-checks.ts';

/** Some clients send all the frames of a publish in one WebSocket message. */
const FRAMING_ALLOWANCE_BYTES = 1024 * 1024;
/** A WebSocket message is kept until it is complete, so a client that has not logged in may send only this much. */
const MAX_BYTES_BEFORE_LOGIN = 128 * 1024;
const TURNED_OFF =
  'It is turned off, or this port is more open than the AMQP listeners. To allow it, set leveret.websocket = true';

/** AMQP over WebSocket, at any path of the HTTP port. */
export function upgrade(
  { amqp, broker, settings }: ManagementContext,
  request: IncomingMessage,
  head: Buffer,
  isRefused: boolean,
): void {
  const socket: Socket = request.socket;
  const peer = { ...peerOf(socket, true), ...originOfRequest(request) };
  // Only a page can use DNS rebinding, and a browser names its origin for every WebSocket.
  const rebinding = request.headers.origin === undefined ? undefined : rebindingRefusal(request, settings);
  const cause = isRefused ? TURNED_OFF : (rebinding ?? originRefusal(request, settings, 'amqp'));
  if (cause) {
    broker.logger.warn({ peer: peer.name, cause }, 'WebSocket refused');
    socket.end('HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: 0\r\n\r\n', () => socket.destroy());
    return;
  }
  const server = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: broker.settings.maxBodyBytes + FRAMING_ALLOWANCE_BYTES,
    handleProtocols: (offered) => offered.has('amqp') && 'amqp',
  });
  server.handleUpgrade(request, socket, head, (webSocket) => {
    const connection = amqp.accept(createWebSocketStream(webSocket, { allowHalfOpen: false }), peer);
    const limit = socket.bytesRead + MAX_BYTES_BEFORE_LOGIN;
    socket.on('data', function checkSize() {
      if (connection?.isLoggedIn) return void socket.off('data', checkSize);
      if (socket.bytesRead <= limit) return;
      broker.logger.warn({ peer: peer.name, cause: 'it sent too much before logging in' }, 'Connection dropped');
      socket.destroy();
    });
  });
}
