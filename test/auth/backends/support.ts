import { onTestFinished } from 'vitest';
import { httpBackendConf, SERVICE_PASSWORD, shopRules, startWebServer } from '../../../compat/logins/servers.ts';
import { signerOf } from '../../../compat/logins/tokens.ts';
import { configuredStage, fileWith } from '../../support/operated.ts';

export const signer = signerOf('main');

export const scoped = (...scopes: string[]) => ({ scope: scopes.map((scope) => `rabbitmq.${scope}`) });

export const oauth2Keys = (content: string | Buffer = signer.pem) => [
  'auth_oauth2.resource_server_id = rabbitmq',
  `auth_oauth2.signing_keys.main = ${fileWith('signer.pem', content)}`,
];

export async function webServer(...given: Parameters<typeof startWebServer>) {
  const server = await startWebServer(...given);
  onTestFinished(server.close);
  return server;
}

export async function stageWith(...lines: string[]) {
  const broker = await configuredStage(lines.join('\n'));
  return Object.assign(broker, {
    withToken: (password: string, vhost = '/') => broker.logIn('ignored', { password, vhost }),
    known: (name: string) => broker.logIn(name, { password: SERVICE_PASSWORD }),
    bearing: (token: string, path = '/whoami') =>
      fetch(`${broker.httpUrl}/api${path}`, { headers: { authorization: `Bearer ${token}` } }),
    lastCause: () => broker.logs.findLast(({ msg }) => /login refused/i.test(msg))?.cause,
  });
}

export const oauth2Stage = (...lines: string[]) =>
  stageWith('auth_backends.1 = oauth2', 'auth_backends.2 = internal', ...oauth2Keys(), ...lines);

/** By default the stored users come first, and then the service. */
export async function httpStage(...lines: string[]) {
  const service = await webServer(shopRules);
  const chain = lines.some((line) => line.startsWith('auth_backends'))
    ? []
    : ['auth_backends.1 = internal', 'auth_backends.2 = http'];
  const broker = await stageWith(...chain, ...httpBackendConf(service.url), ...lines);
  const asked = (path: string) => service.questions.filter((question) => question.path === path).length;
  return { broker, service, asked };
}

export const errorOn = (emitter) =>
  new Promise<string>((resolve) => emitter.once('error', ({ message }) => resolve(message)));
