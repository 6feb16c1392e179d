import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Broker } from '../broker/broker.ts';

/** The HTTP port. It serves `GET /health`: 200 while the broker takes messages, 503 while it does not. */
export class HttpServer {
  private readonly servers: Server[] = [];

  constructor(private readonly broker: Broker) {}

  /** One for each address to listen on. */
  createServer(): Server {
    const server = createServer((request, response) => this.answer(request, response));
    this.servers.push(server);
    return server;
  }

  dismissAll(): void {
    for (const server of this.servers) server.closeAllConnections();
  }

  private answer({ method, url = '' }: IncomingMessage, response: ServerResponse): void {
    const reply = (status: number, body: object, headers = {}): void => {
      response.writeHead(status, { 'content-type': 'application/json', 'cache-control': 'no-store', ...headers });
      response.end(JSON.stringify(body));
    };
    if (url.split('?')[0] !== '/health') {
      reply(404, { error: 'Object Not Found', reason: 'This port serves GET /health' });
    } else if (method !== 'GET' && method !== 'HEAD') {
      reply(405, { error: 'Method Not Allowed', reason: 'Use GET' }, { allow: 'GET, HEAD' });
    } else {
      const { trouble } = this.broker;
      if (trouble === undefined) reply(200, { status: 'ok' });
      else reply(503, { status: 'failed', reason: trouble });
    }
  }
}
