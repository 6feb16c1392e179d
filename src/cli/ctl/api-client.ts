import { X509Certificate } from 'node:crypto';
import { type IncomingMessage, request as plainRequest } from 'node:http';
import { type RequestOptions, request as secureRequest } from 'node:https';
import { unescape as percentDecoded } from 'node:querystring';
import { text } from 'node:stream/consumers';
import { parseExactJson } from '../../message/exact-json.ts';
import { hostOf } from '../../runtime/addresses.ts';
import { errorCode, errorText } from '../../runtime/startup-error.ts';
import type { Environment } from '../../server/config/conf-file.ts';
import { isAmqpUrl, parseBrokerUrl, URL_FORMS } from '../broker-options.ts';
import { AppStopped, BrokerUnreachable, CommandError, ExitCode } from './errors.ts';
import { type NodeFile, readNodeFiles, runDirOf } from './node-file.ts';

export type Json = Record<string, unknown>;

export interface BrokerAddress {
  readonly node?: string | undefined;
  readonly url?: string | undefined;
  readonly timeoutMs: number;
}

export interface ApiResponse {
  readonly status: number;
  readonly headers: IncomingMessage['headers'];
  readonly body: string;
}

const LOOPBACK_HOSTS = ['localhost', '127.0.0.1', '[::1]'];

class Timeout extends Error {}

/** A template tag for API paths, which percent-encodes each value. */
export function path(parts: TemplateStringsArray, ...values: unknown[]): string {
  return String.raw(parts, ...values.map((value) => encodeURIComponent(String(value))));
}

/** A client of one broker's HTTP API. */
export class ApiClient {
  constructor(
    readonly node: string,
    readonly url: URL,
    private readonly authorization: string,
    private readonly options: RequestOptions,
  ) {}

  /** An HTTP URL with a login is used as it is. Any other address selects a broker on this machine by its node file. */
  static async find({ node, url, timeoutMs }: BrokerAddress, env: Environment): Promise<ApiClient> {
    const options = { timeout: timeoutMs === Infinity ? 0 : timeoutMs };
    const given = url === undefined ? undefined : parseUrlOption(url);
    const login = given?.username && basicAuth(percentDecoded(given.username), percentDecoded(given.password));
    if (login && !isAmqpUrl(given)) return new ApiClient(node ?? `rabbit@${given.hostname}`, given, login, options);

    const clientOf = (file: NodeFile, authorization = `Bearer ${file.token}`): ApiClient =>
      new ApiClient(file.node, new URL(file.url), authorization, { ...options, ...pinnedCertificate(file) });
    const matching = (await readNodeFiles(env)).filter((file) => matches(file, node, given));
    // A killed broker's process id may have been reused, so when several files match, each broker is probed.
    const isStale = await Promise.all(matching.map((file) => matching.length > 1 && clientOf(file).isGone()));
    const running = matching.filter((_, index) => !isStale[index]);
    return clientOf(onlyOne(running, node, env), login || undefined);
  }

  /** Throws unless the status is a success. */
  async send(method: string, route: string, body?: unknown): Promise<ApiResponse> {
    const response = await this.attempt(method, route, body);
    if (response.status >= 300) throw errorOf(response);
    return response;
  }

  async get<Result = Json>(route: string): Promise<Result> {
    return this.jsonOf(await this.send('GET', route));
  }

  /** Returns undefined for a 404. */
  async getIfExists<Result = Json>(route: string): Promise<Result | undefined> {
    const response = await this.attempt('GET', route);
    if (response.status === 404) return undefined;
    if (response.status >= 300) throw errorOf(response);
    return this.jsonOf(response);
  }

  async attempt(
    method: string,
    route: string,
    body?: unknown,
    extra: Record<string, string> = {},
  ): Promise<ApiResponse> {
    return this.exchange(method, route, body, extra, wholeAnswerOf);
  }

  /** Returns a 200 with its body unread, for one that is too large for memory. Throws for any other status. */
  async download(route: string): Promise<IncomingMessage> {
    const answer = await this.exchange('GET', route, undefined, {}, async (response) =>
      response.statusCode === 200 ? response : wholeAnswerOf(response),
    );
    if ('body' in answer) throw new CommandError(ExitCode.unavailable, reasonOf(answer));
    return answer;
  }

  private async exchange<Answer>(
    method: string,
    route: string,
    body: unknown,
    extra: Record<string, string>,
    read: (response: IncomingMessage) => Promise<Answer>,
  ): Promise<Answer> {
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
      return await read(response);
    } catch (error) {
      throw new BrokerUnreachable(
        `unable to perform an operation on node '${this.node}' at ${host}: ${errorCode(error) ?? errorText(error)}`,
        !(error instanceof Timeout),
      );
    }
  }

  /** Whether the port is closed or rejects the token. A broker that only times out is not gone. */
  private async isGone(): Promise<boolean> {
    try {
      const { status } = await this.attempt('GET', '/whoami');
      return status !== 200 && status < 500;
    } catch (error) {
      return error instanceof BrokerUnreachable && error.isDown;
    }
  }

  private jsonOf<Result>({ body }: ApiResponse): Result {
    try {
      return parseExactJson(body) as Result;
    } catch {
      throw new CommandError(
        ExitCode.unavailable,
        `${this.url.host} is not a broker's HTTP port: its answer is not JSON`,
      );
    }
  }
}

async function wholeAnswerOf(response: IncomingMessage): Promise<ApiResponse> {
  return { status: response.statusCode ?? 0, headers: response.headers, body: await text(response) };
}

export function basicAuth(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

export function errorOf(response: ApiResponse): CommandError {
  const isStopped = response.status === 503 && response.body.includes('"error":"app_stopped"');
  return isStopped ? new AppStopped() : new CommandError(ExitCode.unavailable, reasonOf(response));
}

export function reasonOf({ status, body }: ApiResponse): string {
  try {
    const { reason } = JSON.parse(body);
    if (typeof reason === 'string') return reason;
  } catch {
    // The body may be a proxy's error page.
  }
  return `the answer was HTTP ${status}`;
}

function parseUrlOption(text: string): URL {
  const url = parseBrokerUrl(text);
  if (!url) throw new CommandError(ExitCode.usage, `--url must be like ${URL_FORMS}`);
  // Guessing the HTTP port from the AMQP port could reach a different broker.
  if (isAmqpUrl(url) && !LOOPBACK_HOSTS.includes(url.hostname)) {
    throw new CommandError(
      ExitCode.usage,
      'a broker on another machine is managed through its HTTP port. Give --url http://user:password@host:15672',
    );
  }
  return url;
}

function matches(file: NodeFile, node: string | undefined, url: URL | undefined): boolean {
  const { hostname, port } = new URL(file.url);
  const isNamed = node === undefined || file.node.split('@')[0] === node.split('@')[0];
  if (!isNamed || !url) return isNamed;
  if (isAmqpUrl(url)) return file.amqpPorts.includes(Number(url.port || (url.protocol === 'amqps:' ? 5671 : 5672)));
  return url.port === port && [...LOOPBACK_HOSTS, hostname].includes(url.hostname);
}

function onlyOne([first, ...others]: NodeFile[], node: string | undefined, env: Environment): NodeFile {
  if (!first) {
    throw new BrokerUnreachable(
      `unable to find a running broker${node ? ` named '${node}'` : ''} in ${runDirOf(env)}. Run this as the user who ` +
        'started it, or give --url http://user:password@host:15672',
    );
  }
  if (others.length === 0) return first;
  throw new CommandError(
    ExitCode.usage,
    `several brokers are running. Give --url with one of: ${[first, ...others].map((file) => file.url).join(', ')}`,
  );
}

/** Trusts only the certificate in the node file, whatever its name and issuer. */
function pinnedCertificate({ url, certificate }: NodeFile): RequestOptions {
  if (!url.startsWith('https:') || !certificate) return {};
  const { fingerprint256 } = new X509Certificate(certificate);
  const checkServerIdentity: RequestOptions['checkServerIdentity'] = (_host, shown) =>
    shown.fingerprint256 === fingerprint256 ? undefined : new Error("its certificate is not the broker's");
  return { ca: certificate, allowPartialTrustChain: true, checkServerIdentity } as RequestOptions;
}
