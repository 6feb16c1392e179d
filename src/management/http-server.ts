import { IncomingMessage, type RequestListener, type Server } from 'node:http';
import { errorText } from '../runtime/startup-error.ts';
import { Rates } from './rates.ts';
import type { Site } from './site.ts';

type HttpProtocol = 'http' | 'metrics';

/** Node 20 takes every offer of an upgrade for ours to answer. Java's client offers h2c with ordinary requests. */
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

/** What is behind the HTTP ports. It is loaded with the first request, because start-up time matters. */
export class HttpServer {
  private readonly site: Site;
  private readonly servers: Server[] = [];
  private readonly handlers = new Map<HttpProtocol, Promise<RequestListener>>();

  constructor(parts: Omit<Site, 'rates' | 'startedAtMs'>) {
    const { broker, amqp, settings } = parts;
    const rates = new Rates(broker, amqp, settings.sampleIntervalMs);
    this.site = { ...parts, rates, startedAtMs: broker.clocks.monotonic.nowMs() };
  }

  serve<Made extends Server>(server: Made, protocol: HttpProtocol): Made {
    const { site } = this;
    const fail = (error: unknown, socket: { destroy(): void }): void => {
      site.broker.logger.error({ cause: errorText(error) }, 'An HTTP request could not be served');
      socket.destroy();
    };
    this.servers.push(server);
    server.on('request', (request, response) => {
      this.handlerFor(protocol)
        .then((handle) => handle(request, response))
        .catch((error) => fail(error, response));
    });
    if (protocol === 'metrics') return server;
    return server.on('upgrade', (request, socket, head) => {
      socket.on('error', () => socket.destroy());
      import('./websocket.ts')
        .then(({ upgrade }) => upgrade(site, request, head))
        .catch((error) => fail(error, socket));
    });
  }

  close(): void {
    this.site.rates.close();
    for (const server of this.servers) server.closeAllConnections();
  }

  private handlerFor(protocol: HttpProtocol): Promise<RequestListener> {
    const handler =
      this.handlers.get(protocol) ?? import('./app.ts').then((app) => app.handlerFor(this.site, protocol));
    this.handlers.set(protocol, handler);
    return handler;
  }
}
