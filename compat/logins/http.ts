import { httpBackendConf, SERVICE_PASSWORD, shopRules, startWebServer } from './servers.ts';
import { ALL_OK, LOGIN_REFUSED, type Setup, SOME_REFUSED, VHOST_REFUSED } from './setup.ts';
import { type Broker, basic, declare, publish, updateSecret, usualSteps, visit, visitApi } from './visits.ts';

const as =
  (username: string, password = SERVICE_PASSWORD, steps = usualSteps(username)) =>
  (broker: Broker) =>
    visit(broker, { username, password }, steps);
const apiAs =
  (username: string, password = SERVICE_PASSWORD) =>
  (broker: Broker) =>
    visitApi(broker, basic({ username, password }), username);

export async function httpSetup(): Promise<Setup> {
  const service = await startWebServer(shopRules);
  const questionsOf = async (broker: Broker): Promise<string[]> => {
    service.questions.length = 0;
    await as('boss')(broker);
    const lines = service.questions.map(({ method, path, fields }) =>
      `${method} ${path} ${JSON.stringify(Object.entries(fields).sort())}`.replace(/amq\.gen-[\w-]+/, 'amq.gen-*'),
    );
    return [...new Set(lines)].sort();
  };
  return {
    name: 'HTTP',
    plugins: ['rabbitmq_auth_backend_http'],
    conf: ['auth_backends.1 = internal', 'auth_backends.2 = http', ...httpBackendConf(service.url)],
    cases: [
      ['narrow permissions', SOME_REFUSED, as('ann')],
      ['the questions that the service gets', /GET \/topic/, questionsOf],
      ['a wrong password', LOGIN_REFUSED, as('ann', 'wrong')],
      ['a status of 500', LOGIN_REFUSED, as('broken')],
      ['neither allow nor deny', LOGIN_REFUSED, as('vague')],
      ['no vhost', VHOST_REFUSED, as('homeless')],
      ['a 500 for a resource', /403.*403/s, as('ann', undefined, [declare('ann.broken'), publish('ann.broken', '')])],
      ['update-secret', ALL_OK, as('ann', undefined, [updateSecret('anything'), declare('ann.new')])],
      ['a stored user', ALL_OK, as('guest', 'guest')],
      ["a stored name with the service's password", SOME_REFUSED, as('guest')],
      ['the API with tags', /whoami: 200 boss management monitoring/, apiAs('boss')],
      ['the API without tags', /whoami: 401/, apiAs('ann')],
      ['the API with a wrong password', /whoami: 401/, apiAs('boss', 'wrong')],
    ],
    close: service.close,
  };
}

export async function cacheSetup(): Promise<Setup> {
  const service = await startWebServer(shopRules);
  // This goes through the API, because RabbitMQ's cache tells AMQP logins apart by their sockets.
  const askedTwice = (password: string) => async (broker: Broker) => {
    const headers = { authorization: basic({ username: 'boss', password }) };
    const logIn = async () => (await fetch(`${broker.httpUrl}/api/whoami`, { headers })).text();
    await logIn();
    service.questions.length = 0;
    await logIn();
    return [service.questions.some(({ path }) => path === '/user') ? 'asked again' : 'cached'];
  };
  return {
    name: 'The cache, and authn apart from authz',
    plugins: ['rabbitmq_auth_backend_http', 'rabbitmq_auth_backend_cache'],
    conf: [
      'auth_backends.1.authn = cache',
      'auth_backends.1.authz = internal',
      'auth_backends.2 = cache',
      'http_dispatch.auth_backends.1 = cache',
      'http_dispatch.auth_backends.2 = internal',
      'auth_cache.cached_backend = http',
      'auth_cache.cache_ttl = 600000',
      'auth_http.http_method = post',
      ...httpBackendConf(service.url),
    ],
    cases: [
      ["a stored user's permissions", ALL_OK, as('guest')],
      ['a name that is not stored goes on to the next', SOME_REFUSED, as('ann')],
      ['a login is cached', /cached/, askedTwice(SERVICE_PASSWORD)],
      ['a refusal is not', /asked again/, askedTwice('wrong')],
      ['a wrong password after a cached login', /whoami: 401/, apiAs('boss', 'wrong')],
      ["the API's own chain", /whoami: 401/, apiAs('guest')],
    ],
    close: service.close,
  };
}
