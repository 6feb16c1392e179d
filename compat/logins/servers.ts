// The servers that login back ends ask, on loopback. The tests use them too.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createSecureServer, type ServerOptions } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

export const certificatePath = (name: string): string =>
  fileURLToPath(new URL(`../../test/server/transports/certificates/${name}.pem`, import.meta.url));

interface Question {
  readonly method: string;
  readonly path: string;
  readonly fields: Record<string, string>;
}

/** Returns the body. One that returns nothing has answered by itself, or never does. */
export type Answering = (question: Question, response: ServerResponse) => unknown;

/** It records what it is asked. `answer` may be replaced. */
export async function startWebServer(answer: Answering, tls?: ServerOptions) {
  const serve = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const { pathname, search } = new URL(request.url ?? '', 'http://localhost');
    const fields = Object.fromEntries(new URLSearchParams((await text(request).catch(() => '')) || search));
    const question = { method: request.method ?? '', path: pathname, fields };
    started.questions.push(question);
    const body = await started.answer(question, response);
    if (typeof body === 'string') response.end(body);
  };
  const identity = { cert: readFileSync(certificatePath('server')), key: readFileSync(certificatePath('key')) };
  const server = tls ? createSecureServer({ ...identity, ...tls }, serve) : createServer(serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const started = {
    url: tls ? `https://localhost:${port}` : `http://127.0.0.1:${port}`,
    questions: [] as Question[],
    answer,
    close(): void {
      server.close().closeAllConnections();
    },
  };
  return started;
}

export const SERVICE_PASSWORD = 'p&ss word=+%';

/** A service for the HTTP back end. Users may have what begins with their name, or is the broker's own. */
export const shopRules: Answering = ({ path, fields }, response) => {
  const { username = '', password, vhost, name = '', routing_key: key = '' } = fields;
  const verdict = (isAllowed: boolean): string => (isAllowed ? 'allow' : 'deny');
  if ([username, name].some((each) => each.endsWith('broken'))) return void response.writeHead(500).end('allow');
  if (username === 'vague') return 'perhaps';
  if (path === '/user' && password !== SERVICE_PASSWORD) return 'deny';
  if (path === '/user') return username === 'boss' ? 'ALLOW Management monitoring' : 'allow';
  if (path === '/vhost') return verdict(vhost === '/' && username !== 'homeless');
  if (path === '/topic') return verdict(key.startsWith(`${username}.`));
  return verdict(name.startsWith(`${username}.`) || name.startsWith('amq.'));
};

export const httpBackendConf = (url: string): string[] =>
  ['user', 'vhost', 'resource', 'topic'].map((subject) => `auth_http.${subject}_path = ${url}/${subject}`);
