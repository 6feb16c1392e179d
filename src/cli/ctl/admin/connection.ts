import type { RequestOptions } from 'node:https';
import { unescape as percentDecoded } from 'node:querystring';
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import { readBytes } from '../../../runtime/read-bytes.ts';
import type { Environment } from '../../../server/config/conf-file.ts';
import { ApiClient, basicAuth } from '../api-client.ts';
import type { AdminOptions } from './options.ts';

const DEFAULT_TIMEOUT_SECONDS = '120';

/** Like RabbitMQ's tool it always logs in as a user, and never with the broker's token. */
export async function clientOf(options: AdminOptions, env: Environment): Promise<ApiClient> {
  const { request_timeout: seconds = DEFAULT_TIMEOUT_SECONDS } = options;
  if (!/^\d{1,6}$/.test(seconds)) throw new InvalidInput('the timeout must be a number of seconds');
  const url = urlOf(options, env);
  const username = options.username ?? (percentDecoded(url.username) || 'guest');
  const password = options.password ?? (percentDecoded(url.password) || 'guest');
  const settings = { timeout: 1000 * Number(seconds), ...(url.protocol === 'https:' && (await tlsOf(options))) };
  return new ApiClient(`rabbit@${url.hostname}`, url, basicAuth(username, password), settings);
}

function urlOf(options: AdminOptions, env: Environment): URL {
  const { host = 'localhost', port = '15672', base_uri: base, path_prefix: prefix } = options;
  const own = options.host === undefined && options.port === undefined ? env.LEVERET_HTTP_URL : undefined;
  const text = base ?? (own || `http://${/^[\da-f]*:[\da-f:]+$/i.test(host) ? `[${host}]` : host}:${port}`);
  if (!/^https?:/i.test(text) || !URL.canParse(text)) {
    throw new InvalidInput('the host, the port or the base URI is not valid. An example is http://localhost:15672');
  }
  const url = new URL(options.ssl === 'true' ? text.replace(/^http:/i, 'https:') : text);
  // Version 2 counts `/api` as part of the prefix, and version 1 does not.
  url.pathname = (prefix ?? url.pathname).replace(/\/api\/?$/, '');
  return url;
}

async function tlsOf(options: AdminOptions): Promise<RequestOptions> {
  const read = (path: string | undefined) => (path === undefined ? undefined : readBytes(path));
  return {
    ca: await read(options.ssl_ca_cert_file),
    cert: await read(options.ssl_cert_file),
    key: await read(options.ssl_key_file),
    ...(options.ssl_insecure === 'true' && { rejectUnauthorized: false }),
    ...(options.ssl_disable_hostname_verification === 'true' && { checkServerIdentity: () => undefined }),
  };
}
