import { ClientConnection } from '../../protocols/amqp091/client/connection.ts';
import { dialerFor } from '../../protocols/amqp091/client/dial-uri.ts';
import { logIn } from '../../protocols/amqp091/client/login.ts';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';

const READ_BUFFER_BYTES = 1024 * 1024;
const WATCH_EVERY_MS = 50;

export interface SessionOptions {
  /** How long the broker may do nothing before that counts as a stall. */
  readonly stallTimeoutMs: number;
  readonly signal?: AbortSignal | undefined;
}

/** The connections of one run. The first failure or stall closes them all and rejects the pending wait. */
export class Session {
  /** Describes the run's progress. A status that stays the same counts as a stall. */
  status = (): string => 'no reply';
  private readonly connections: ClientConnection[] = [];
  private readonly readBuffer = Buffer.allocUnsafe(READ_BUFFER_BYTES);
  private readonly watchdog = setInterval(() => this.watch(), WATCH_EVERY_MS);
  private waiter: { condition(): boolean; resolve(): void; reject(error: Error): void } | undefined;
  private failure: Error | undefined;
  private lastStatus = '';
  private idleMs = 0;

  constructor(
    private readonly uri: AmqpUri,
    private readonly options: SessionOptions,
  ) {}

  async connect(): Promise<ClientConnection> {
    const dial = await dialerFor(this.uri, this.readBuffer);
    if (this.failure) throw this.failure;
    const connection = new ClientConnection(dial(), this.uri.shown, (error) => this.end(error));
    this.connections.push(connection);
    await logIn(connection, this.uri);
    await connection.call({ name: 'channel.open' }, 'channel.open-ok');
    this.idleMs = 0;
    return connection;
  }

  /** Only one wait may be pending at a time. */
  until(condition: () => boolean): Promise<void> {
    if (this.failure) return Promise.reject(this.failure);
    return new Promise((resolve, reject) => {
      this.waiter = { condition, resolve, reject };
      this.check();
    });
  }

  /** Call this whenever the awaited condition may have become true. */
  check(): void {
    if (!this.waiter?.condition()) return;
    this.waiter.resolve();
    this.waiter = undefined;
  }

  end(reason = new Error('the run is over')): void {
    this.failure ??= reason;
    clearInterval(this.watchdog);
    for (const connection of this.connections) connection.drop(this.failure);
    this.waiter?.reject(this.failure);
  }

  private watch(): void {
    const { stallTimeoutMs, signal } = this.options;
    const status = this.status();
    this.idleMs = status === this.lastStatus ? this.idleMs + WATCH_EVERY_MS : 0;
    this.lastStatus = status;
    if (signal?.aborted) this.end(new Error('interrupted'));
    else if (this.idleMs >= stallTimeoutMs) this.end(new Error(`stalled for ${stallTimeoutMs / 1000} s: ${status}`));
    else this.check();
  }
}
