// A stage as an operator meets it: set up from files, changed over HTTP, and visited by users other than guest.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { FULL_RIGHTS } from '../../src/auth/user.ts';
import { loadConfiguration } from '../../src/cli/config/configuration.ts';
import type { Environment } from '../../src/server/config/conf-file.ts';
import type { LaunchOptions } from '../../src/server/launch.ts';
import { clientFor, scratchFolder, stage } from './stage.ts';

/** The password of every user that `addUser` or `userWith` makes. */
export const PASSWORD = 'clover-7';

/** The sections of a definitions file that give one user rights in one vhost. */
export function userWith(name: string, rights: object = {}, vhost = '/') {
  return {
    users: [{ name, password: PASSWORD, tags: [] }],
    vhosts: [{ name: vhost }],
    permissions: [{ user: name, vhost, ...FULL_RIGHTS, ...rights }],
  };
}

/** Returns a new folder with these files in it. */
export function folderWith(files: Record<string, string | Buffer | object>): string {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    const isReady = typeof content === 'string' || Buffer.isBuffer(content);
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), isReady ? content : JSON.stringify(content, null, 2));
  }
  return folder;
}

export const fileWith = (name: string, content: string | Buffer | object) =>
  join(folderWith({ [name]: content }), name);

const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');

/** For `test.each`: the ways in which editors and shells save a text. */
export const SAVED_FORMS: [form: string, save: (text: string) => Buffer][] = [
  ['a BOM', (text) => Buffer.from(`\ufeff${text}`)],
  ['CRLF', (text) => Buffer.from(text.replaceAll('\n', '\r\n'))],
  ['UTF-16 LE and CRLF', (text) => utf16(text.replaceAll('\n', '\r\n'))],
  ['UTF-16 BE', (text) => utf16(text).swap16()],
];

export async function operatedStage(options: LaunchOptions = {}) {
  const broker = await stage({ httpPort: 0, ...options });

  const request = (method: string, path: string, body?: object, login = 'guest:guest') =>
    fetch(`${broker.httpUrl}/api${path}`, {
      method,
      headers: { authorization: `Basic ${Buffer.from(login).toString('base64')}`, 'content-type': 'application/json' },
      body: body ? JSON.stringify(body) : null,
    });
  /** Rejects with the status and the reason, unless it succeeds. */
  const api = async (...call: Parameters<typeof request>) => {
    const response = await request(...call);
    const answer = JSON.parse((await response.text()) || 'null');
    if (!response.ok) throw new Error(`${response.status} ${answer?.reason}`);
    return answer;
  };
  const permit = (name: string, rights: object = {}, vhost = '/') =>
    api('PUT', `/permissions/${encodeURIComponent(vhost)}/${name}`, { ...FULL_RIGHTS, ...rights });
  const urlFor = (username: string, { password = PASSWORD, vhost = '/' } = {}) => {
    const [user, secret, path] = [username, password, vhost].map(encodeURIComponent);
    return `amqp://${user}:${secret}@${new URL(broker.url).host}/${path}`;
  };

  return Object.assign(broker, {
    api,
    permit,
    urlFor,
    logIn: (...login: Parameters<typeof urlFor>) => clientFor(urlFor(...login)),
    async addUser(name: string, rights: object = {}, tags: string[] = []) {
      await api('PUT', `/users/${name}`, { password: PASSWORD, tags });
      await permit(name, rights);
    },
  });
}

/** As the command would start it, but in memory and on free ports. */
export async function configuredStage(conf: string, env: Environment = {}) {
  const flags = { config: fileWith('rabbitmq.conf', conf), memory: true, host: '127.0.0.1', port: 0, httpPort: 0 };
  return operatedStage((await loadConfiguration(flags, env)).options);
}
