import { IncomingMessage, type RequestListener, type Server, type ServerResponse } from 'node:http';
import { nextTurn } from '../runtime/real-time.ts';
import { Semaphore } from '../runtime/semaphore.ts';
import { errorText } from '../runtime/startup-error.ts';
import { waitAtMost } from '../runtime/wait-at-most.ts';
import { Receipts } from './cluster/receipts.ts';
import type { Audience, ManagementContext, ManagementParts } from './context.ts';
import { JobRegistry } from './job-registry.ts';
import { QueueHeads } from './queue-heads.ts';
import { Rates } from './rates.ts';

const MAX_ROWS_AT_ONCE = 15_000;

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

const ANSWER_TIMEOUT_MS = 1000;

/** Serves the HTTP ports. The routes are loaded with the first request, because start-up time matters. */
export class HttpServer {
  private readonly context: ManagementContext;
  private readonly servers: Server[] = [];
  private readonly handlers = new Map<Audience, Promise<RequestListener>>();
  private readonly unanswered = new Set<ServerResponse>();
  private isClosing = false;

  constructor(parts: ManagementParts) {
    const { broker, settings } = parts;
    const rates = new Rates(broker, parts.dataDir, settings.sampleIntervalMs);
    const { monotonic } = broker.clocks;
    const [receipts, listings] = [new Receipts(monotonic), new Semaphore(MAX_ROWS_AT_ONCE)];
    this.context = {
      ...parts,
      jobs: new JobRegistry(broker.clocks.message),
      rates,
      heads: new QueueHeads(broker),
      receipts,
      listings,
      startedAtMs: monotonic.nowMs(),
    };
  }

  serve<Made extends Server>(server: Made, audience: Audience, refusesWebSocket = false): Made {
    const listener = this.listenerFor(audience);
    this.servers.push(server);
    server.on('request', (request, response) => {
      if (this.isClosing) return void request.destroy();
      // A response that waits behind a pipelined one has no socket yet, and may never get a `close` event.
      if (response.socket) this.unanswered.add(response.on('close', () => this.unanswered.delete(response)));
      listener(request, response);
    });
    if (audience !== 'http') return server;
    return server.on('upgrade', (request, socket, head) => {
      socket.on('error', () => socket.destroy());
      import('./websocket.ts')
        .then(({ upgrade }) => upgrade(this.context, this.context.amqp, request, head, refusesWebSocket))
        .catch((error) => this.fail(error, socket));
    });
  }

  listenerFor(audience: Audience): RequestListener {
    return (request, response) => {
      // HTTP/1.0 needs no Host, and load balancers' checks send none. The router cannot do without.
      request.headers.host ||= 'localhost';
      this.handlerFor(audience)
        .then((handle) => handle(request, response))
        .catch((error) => this.fail(error, response));
    };
  }

  /** Requests that are under way get a moment to finish. */
  async close(): Promise<void> {
    this.isClosing = true;
    const answered = [...this.unanswered].map((response) => new Promise((resolve) => response.on('close', resolve)));
    await waitAtMost(ANSWER_TIMEOUT_MS, Promise.all(answered));
    this.context.rates.close();
    this.context.receipts.close();
    for (const server of this.servers) server.closeAllConnections();
  }

  private fail(error: unknown, socket: { destroy(): void }): void {
    this.context.broker.logger.error({ cause: errorText(error) }, 'An HTTP request could not be served');
    socket.destroy();
  }

  private handlerFor(audience: Audience): Promise<RequestListener> {
    const handler = this.handlers.get(audience) ?? loadApp().then((app) => app.handlerFor(this.context, audience));
    this.handlers.set(audience, handler);
    return handler;
  }
}

/** Loading it all takes about 100 ms, so the largest parts are loaded first, and clients get a turn after each. */
async function loadApp(): Promise<typeof import('./app.ts')> {
  await import('@hono/node-server');
  await nextTurn();
  await import('./routes/index.ts');
  await nextTurn();
  return import('./app.ts');
}
