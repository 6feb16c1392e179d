import { type ClientRequest, Agent as HttpAgent, request as httpRequest, type IncomingMessage } from 'node:http';
import { Agent as HttpsAgent, request as httpsRequest } from 'node:https';
import type { ConnectionOptions } from 'node:tls';
import getRawBody from 'raw-body';
import type { Clock } from '../../runtime/clock.ts';
import { errorCode, errorText } from '../../runtime/startup-error.ts';

const MAX_SOCKETS = 32;
const MAX_WAITING = 10_000;

export interface WebLimits {
  /** For the whole request, with its wait for a socket. */
  readonly requestTimeoutMs: number;
  readonly connectionTimeoutMs: number;
  readonly maxAnswerBytes: number;
}

/** Asks a login server, within limits of time, size and number. It follows no redirect, which could carry a password off. */
export class WebClient {
  private readonly agents: { readonly http: HttpAgent; readonly https: HttpsAgent };
  private readonly requests = new Set<AbortController>();
  /** Starts the requests that wait for a socket, of which the newest is last. */
  private readonly waiting: (() => void)[] = [];
  private sendingCount = 0;
  private isClosed = false;

  constructor(
    private readonly limits: WebLimits,
    tls: ConnectionOptions,
    private readonly clock: Clock,
  ) {
    const pool = { keepAlive: true, maxSockets: MAX_SOCKETS };
    this.agents = { http: new HttpAgent(pool), https: new HttpsAgent({ ...tls, ...pool }) };
  }

  /** With a form, it is a POST. An error never quotes the query, the form or the answer, which may hold a password. */
  async ask(url: URL, form?: string): Promise<string> {
    const failure = (cause: unknown): Error => new Error(`${url.origin}${url.pathname} failed: ${errorText(cause)}`);
    if (this.isClosed) throw failure('the broker is closed');
    if (this.requests.size >= MAX_WAITING) throw failure(`${MAX_WAITING} requests are waiting for it already`);
    const { requestTimeoutMs } = this.limits;
    const control = new AbortController();
    const timeout = this.clock.at(this.clock.nowMs() + requestTimeoutMs, () =>
      control.abort(`no answer in ${requestTimeoutMs} ms`),
    );
    this.requests.add(control);
    try {
      return await this.withSocket(control.signal, async () => this.bodyOf(await this.send(url, form, control)));
    } catch (error) {
      const cause = control.signal.reason ?? error;
      control.abort();
      throw failure(cause);
    } finally {
      timeout.cancel();
      this.requests.delete(control);
    }
  }

  close(): void {
    this.isClosed = true;
    for (const control of this.requests) control.abort('the broker is closed');
    for (const agent of Object.values(this.agents)) agent.destroy();
  }

  /**
   * The newest request goes first. In the order of arrival, a long line would have the server answer only clients that
   * have given up, while their next tries join its end, and no one would get in.
   */
  private async withSocket(signal: AbortSignal, exchange: () => Promise<string>): Promise<string> {
    const { waiting } = this;
    if (this.sendingCount < MAX_SOCKETS) this.sendingCount++;
    else {
      await new Promise<void>((start, reject) => {
        waiting.push(start);
        signal.addEventListener('abort', () => {
          const index = waiting.indexOf(start);
          if (index >= 0) waiting.splice(index, 1);
          reject(signal.reason);
        });
      });
    }
    try {
      return await exchange();
    } finally {
      const startNext = waiting.pop();
      if (startNext) startNext();
      else this.sendingCount--;
    }
  }

  private send(url: URL, form: string | undefined, control: AbortController): Promise<IncomingMessage> {
    const [request, agent] =
      url.protocol === 'https:' ? [httpsRequest, this.agents.https] : [httpRequest, this.agents.http];
    const post = form !== undefined && {
      method: 'POST',
      headers: { 'content-type': 'application/x-www-form-urlencoded' },
    };
    return new Promise((resolve, reject) => {
      let isAnswered = false;
      const asking = request(url, { agent, signal: control.signal, ...post }, (response) => {
        isAnswered = true;
        resolve(response);
      });
      asking.on('error', (error) => {
        // The server may have closed an idle socket just as it was used again. Each such socket fails only once.
        const isStale = asking.reusedSocket && errorCode(error) === 'ECONNRESET';
        if (isStale && !isAnswered && !control.signal.aborted) resolve(this.send(url, form, control));
        else reject(errorText(error) || errorCode(error));
      });
      this.limitConnecting(asking, control);
      asking.end(form);
    });
  }

  private limitConnecting(asking: ClientRequest, control: AbortController): void {
    const { connectionTimeoutMs } = this.limits;
    asking.once('socket', (socket) => {
      if (!socket.connecting) return;
      const timeout = this.clock.at(this.clock.nowMs() + connectionTimeoutMs, () =>
        control.abort(`no connection in ${connectionTimeoutMs} ms`),
      );
      for (const event of ['connect', 'close']) socket.once(event, () => timeout.cancel());
    });
  }

  private async bodyOf(response: IncomingMessage): Promise<string> {
    const { statusCode } = response;
    const { maxAnswerBytes: limit } = this.limits;
    if (statusCode !== 200 && statusCode !== 201) throw new Error(`it answered with status ${statusCode}`);
    const bytes = await getRawBody(response, { limit }).catch((error) => {
      throw error.status === 413 ? new Error(`its answer is larger than ${limit} bytes`) : error;
    });
    return bytes.toString().trim();
  }
}
