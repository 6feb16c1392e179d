// The HTTP API of either broker.
import { exactJsonOf, parseIfJson } from '../../message/exact-json.ts';

/** Rejects only if the broker cannot be reached. */
export type Transport = (method: string, route: string, body?: Buffer) => Promise<{ status: number; body: string }>;

export class ApiRefusal extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
    broker: string,
  ) {
    super(`${broker} answered ${status}: ${reason}`);
  }
}

export class Api {
  /** `name` is what errors call the broker. */
  constructor(
    readonly name: string,
    private readonly transport: Transport,
    /** False for the token of a broker on this machine. */
    readonly hasPassword: boolean,
  ) {}

  get<Answer>(route: string): Promise<Answer> {
    return this.ask('GET', route);
  }

  /** A body that is not bytes is sent as JSON. */
  post<Answer>(route: string, body: Buffer | object): Promise<Answer> {
    return this.ask('POST', route, Buffer.isBuffer(body) ? body : Buffer.from(exactJsonOf(body)));
  }

  put(route: string, body: object): Promise<void> {
    return this.ask('PUT', route, Buffer.from(exactJsonOf(body)));
  }

  delete(route: string): Promise<void> {
    return this.ask('DELETE', route);
  }

  private async ask<Answer>(method: string, route: string, payload?: Buffer): Promise<Answer> {
    const { status, body } = await this.transport(method, route, payload);
    const json = parseIfJson(body);
    if (status >= 300) throw new ApiRefusal(status, reasonIn(json) ?? 'no reason was given', this.name);
    if (json === undefined && status === 200)
      throw new Error(`${this.name} did not answer with JSON. Is that its HTTP port?`);
    return json as Answer;
  }
}

export function undefinedIfNotFound(error: unknown): undefined {
  if (error instanceof ApiRefusal && error.status === 404) return undefined;
  throw error;
}

function reasonIn(json: unknown): string | undefined {
  const { reason } = (json ?? {}) as { reason?: unknown };
  return typeof reason === 'string' ? reason : undefined;
}
