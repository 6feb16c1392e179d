import { IncomingMessage, type RequestListener, type Server } from 'node:http';
import { errorText } from '../runtime/startup-error.ts';
import type { Audience, ManagementContext } from './context.ts';
import { Rates } from './rates.ts';

/**
 * Ignores upgrades other than WebSocket. Node 20 would divert them all, and Java's client offers h2c with every
 * request.
 */
class Request extends IncomingMessage {
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && this.headers.upgrade?.toLowerCase() === 'websocket';
  }

  set upgrade(isOffered: boolean) {
    this.offersUpgrade = isOffered;
  }
}

export const SERVER_OPTIONS = { IncomingMessage: Request };

/** Serves the HTTP ports. The routes are loaded with the first request, because start-up time matters. */
export class HttpServer {
  private readonly context: ManagementContext;
  private readonly servers: Server[] = [];
  private readonly handlers = new Map<Audience, Promise<RequestListener>>();

  constructor(parts: Omit<ManagementContext, 'rates' | 'startedAtMs'>) {
    const { broker, settings } = parts;
    const rates = new Rates(broker, settings.sampleIntervalMs);
    this.context = { ...parts, rates, startedAtMs: broker.clocks.monotonic.nowMs() };
  }

  serve<Made extends Server>(server: Made, audience: Audience, refusesWebSocket = false): Made {
    this.servers.push(server);
    server.on('request', this.listenerFor(audience));
    if (audience !== 'http') return server;
    return server.on('upgrade', (request, socket, head) => {
      socket.on('error', () => socket.destroy());
      import('./websocket.ts')
        .then(({ upgrade }) => upgrade(this.context, request, head, refusesWebSocket))
        .catch((error) => this.fail(error, socket));
    });
  }

  listenerFor(audience: Audience): RequestListener {
    return (request, response) => {
      this.handlerFor(audience)
        .then((handle) => handle(request, response))
        .catch((error) => this.fail(error, response));
    };
  }

  close(): void {
    this.context.rates.close();
    for (const server of this.servers) server.closeAllConnections();
  }

  private fail(error: unknown, socket: { destroy(): void }): void {
    this.context.broker.logger.error({ cause: errorText(error) }, 'An HTTP request could not be served');
    socket.destroy();
  }

  private handlerFor(audience: Audience): Promise<RequestListener> {
    const handler =
      this.handlers.get(audience) ?? import('./app.ts').then((app) => app.handlerFor(this.context, audience));
    this.handlers.set(audience, handler);
    return handler;
  }
}
