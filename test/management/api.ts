// A staged broker with its HTTP port open, and a client for it that can send any header.
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import type { LaunchOptions } from '../../src/server/launch.ts';
import { stage } from '../support/stage.ts';

export const ALL_RIGHTS = { configure: '.*', write: '.*', read: '.*' };

export interface Asking {
  /** Text is sent as it is, and anything else as JSON. */
  readonly body?: unknown;
  /** `user:password`, or null for no login. */
  readonly login?: string | null;
  readonly headers?: Record<string, string>;
}

export async function apiStage(options: LaunchOptions = {}) {
  const broker = await stage({ httpPort: 0, ...options });

  /** `line` is such as `GET /api/overview`. */
  async function ask(line: string, { body, login = 'guest:guest', headers }: Asking = {}) {
    const { hostname, port } = new URL(broker.httpUrl as string);
    const [method, path] = line.split(' ');
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request({ hostname, port, method, path, auth: login, headers }, resolve)
        .on('error', reject)
        .end(typeof body === 'string' ? body : JSON.stringify(body));
    });
    const content = await text(response);
    const json = response.headers['content-type']?.includes('json') ? JSON.parse(content) : undefined;
    return { status: response.statusCode as number, headers: response.headers, text: content, json };
  }

  /** As guest. Throws unless it succeeds. */
  async function must(line: string, body?: unknown) {
    const { status, text, json } = await ask(line, { body });
    if (status >= 300) throw new Error(`${line} was answered with ${status} ${text}`);
    return json;
  }

  return Object.assign(broker, {
    ask,
    must,
    get: (path: string) => must(`GET /api${path}`),
    put: (path: string, body?: unknown) => must(`PUT /api${path}`, body),
    statusOf: async (line: string, asking?: Asking) => (await ask(line, asking)).status,
  });
}

export type ApiStage = Awaited<ReturnType<typeof apiStage>>;
