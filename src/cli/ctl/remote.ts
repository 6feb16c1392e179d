import { X509Certificate } from 'node:crypto';
import { type IncomingMessage, request as plainRequest } from 'node:http';
import { type RequestOptions, request as secureRequest } from 'node:https';
import { unescape as percentDecoded } from 'node:querystring';
import { text } from 'node:stream/consumers';
import { hostOf } from '../../runtime/addresses.ts';
import { errorCode, errorText } from '../../runtime/startup-error.ts';
import type { Environment } from '../config/conf-file.ts';
import { Exit, Failure, Unreachable } from './failure.ts';
import { type NodeFile, readNodeFiles, runDirOf } from './node-file.ts';

export type Json = Record<string, unknown>;

export interface Whereabouts {
  readonly node?: string | undefined;
  readonly url?: string | undefined;
  readonly timeoutMs: number;
}

export interface Answer {
  readonly status: number;
  readonly headers: IncomingMessage['headers'];
  readonly body: string;
}

class Timeout extends Error {}

/** A path of the API, with each value in it encoded. */
export function path(parts: TemplateStringsArray, ...values: unknown[]): string {
  return String.raw(parts, ...values.map((value) => encodeURIComponent(String(value))));
}

/** The HTTP API of the broker that a command is for. */
export class Remote {
  private constructor(
    readonly node: string,
    readonly url: URL,
    private readonly authorization: string,
    private readonly options: RequestOptions,
  ) {}

  static async find({ node, url, timeoutMs }: Whereabouts, env: Environment): Promise<Remote> {
    const options = { timeout: timeoutMs === Infinity ? 0 : timeoutMs };
    const given = url === undefined ? undefined : parseHttpUrl(url);
    if (given?.username) {
      const authorization = basic(percentDecoded(given.username), percentDecoded(given.password));
      return new Remote(node ?? `rabbit@${given.hostname}`, given, authorization, options);
    }
    const remoteOf = (file: NodeFile): Remote =>
      new Remote(file.node, new URL(file.url), `Bearer ${file.token}`, { ...options, ...pinned(file) });
    const fitting = (await readNodeFiles(env)).filter((file) => fits(file, node, given));
    // The process id in a killed broker's file may have gone to another program since, so each of several is asked.
    const isStale = await Promise.all(fitting.map((file) => fitting.length > 1 && remoteOf(file).isGone()));
    return remoteOf(
      onlyOne(
        fitting.filter((_, index) => !isStale[index]),
        node,
        env,
      ),
    );
  }

  /** Throws unless the answer is a success. */
  async send(method: string, route: string, body?: unknown): Promise<Answer> {
    const answer = await this.attempt(method, route, body);
    if (answer.status >= 300) throw new Failure(Exit.unavailable, reasonOf(answer));
    return answer;
  }

  async get<Result = Json>(route: string): Promise<Result> {
    return this.jsonOf(await this.send('GET', route));
  }

  /** Nothing for a 404. */
  async lookUp<Result = Json>(route: string): Promise<Result | undefined> {
    const answer = await this.attempt('GET', route);
    if (answer.status === 404) return undefined;
    if (answer.status >= 300) throw new Failure(Exit.unavailable, reasonOf(answer));
    return this.jsonOf(answer);
  }

  async attempt(method: string, route: string, body?: unknown, extra: Record<string, string> = {}): Promise<Answer> {
    const { protocol, port, pathname, host } = this.url;
    const payload = body === undefined || Buffer.isBuffer(body) ? body : JSON.stringify(body);
    const options = {
      ...this.options,
      method,
      hostname: hostOf(this.url),
      port,
      path: `${pathname.replace(/\/$/, '')}/api${route}`,
      headers: { authorization: this.authorization, 'content-type': 'application/json', ...extra },
    };
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        const request = (protocol === 'https:' ? secureRequest : plainRequest)(options, resolve).on('error', reject);
        request.on('timeout', () => request.destroy(new Timeout('it did not answer in time'))).end(payload);
      });
      return { status: response.statusCode ?? 0, headers: response.headers, body: await text(response) };
    } catch (error) {
      const failure = new Unreachable(
        `unable to perform an operation on node '${this.node}' at ${host}: ${errorCode(error) ?? errorText(error)}`,
      );
      throw Object.assign(failure, { cause: error });
    }
  }

  /** Whether nothing listens there, or something that does not know the token. A broker that is slow is not gone. */
  private async isGone(): Promise<boolean> {
    try {
      const { status } = await this.attempt('GET', '/whoami');
      return status !== 200 && status < 500;
    } catch (error) {
      return !(Object(error).cause instanceof Timeout);
    }
  }

  private jsonOf<Result>({ body }: Answer): Result {
    try {
      return JSON.parse(body);
    } catch {
      throw new Failure(Exit.unavailable, `${this.url.host} is not a broker's HTTP port: its answer is not JSON`);
    }
  }
}

export function basic(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

export function reasonOf({ status, body }: Answer): string {
  try {
    const { reason } = JSON.parse(body);
    if (typeof reason === 'string') return reason;
  } catch {
    // It may be a proxy's page.
  }
  return `the answer was HTTP ${status}`;
}

function parseHttpUrl(url: string): URL {
  if (URL.canParse(url) && /^https?:\/\//.test(url)) return new URL(url);
  throw new Failure(Exit.usage, '--url must be like http://user:password@host:15672');
}

function fits(file: NodeFile, node: string | undefined, url: URL | undefined): boolean {
  const { hostname, port } = new URL(file.url);
  const isNamed = node === undefined || file.node.split('@')[0] === node.split('@')[0];
  const isAt = !url || (url.port === port && ['localhost', '127.0.0.1', '[::1]', hostname].includes(url.hostname));
  return isNamed && isAt;
}

function onlyOne([first, ...others]: NodeFile[], node: string | undefined, env: Environment): NodeFile {
  if (!first) {
    throw new Unreachable(
      `unable to find a running broker${node ? ` named '${node}'` : ''} in ${runDirOf(env)}. Run this as the user who ` +
        'started it, or give --url http://user:password@host:15672',
    );
  }
  if (others.length === 0) return first;
  throw new Failure(
    Exit.usage,
    `several brokers are running. Give --url with one of: ${[first, ...others].map((file) => file.url).join(', ')}`,
  );
}

/** The broker's own certificate is the one to trust, whatever name is on it and whoever signed it. */
function pinned({ url, certificate }: NodeFile): RequestOptions {
  if (!url.startsWith('https:') || !certificate) return {};
  const { fingerprint256 } = new X509Certificate(certificate);
  const checkServerIdentity: RequestOptions['checkServerIdentity'] = (_host, shown) =>
    shown.fingerprint256 === fingerprint256 ? undefined : new Error("its certificate is not the broker's");
  return { ca: certificate, allowPartialTrustChain: true, checkServerIdentity } as RequestOptions;
}
