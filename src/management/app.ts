import type { RequestListener } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { getRequestListener } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { cors } from 'hono/cors';
import getRawBody from 'raw-body';
import { DEFAULT_EXCHANGE_ALIAS } from '../auth/access.ts';
import type { User } from '../auth/user.ts';
import { BrokerError } from '../message/errors.ts';
import { Refusal } from '../protocols/amqp091/client/link.ts';
import { ReplyCode } from '../protocols/amqp091/codec/generated/protocol.ts';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { errorText } from '../runtime/startup-error.ts';
import { Call, type Environment, type Route } from './call.ts';
import { userNamedIn } from './cluster/nodes.ts';
import { reachOf } from './cluster/reach.ts';
import { acrossCluster, checkOwnership } from './cluster/spread.ts';
import { serveConsole } from './console.ts';
import { badRequest, forbidden, HttpError, notAuthorised, notFound, unavailable } from './errors.ts';
import { withColumns } from './listing.ts';
import { checkMetricsAccess, checkRank, logIn } from './login.ts';
import { routesOf } from './routes/index.ts';
import type { Audience, Site } from './site.ts';
import { originRefusal, rebindingRefusal } from './strangers.ts';

export type App = Hono<Environment>;

/** The HTTP port serves everything, and the metrics port only the metrics. */
export function handlerFor(site: Site, audience: Audience): RequestListener {
  const root: App = new Hono<Environment>({ getPath: pathOf });
  root.notFound((context) => refuse(context, notFound()));
  root.onError((error, context) => refuse(context, httpErrorOf(error, site)));
  if (audience === 'nodes') serveNodes(root, site);
  else servePublic(root, site, audience);
  // An embedded broker must leave its host's globals alone.
  return getRequestListener(root.fetch, { overrideGlobalObjects: false });
}

function serveNodes(root: App, site: Site): void {
  for (const route of routesOf(site)) {
    root.on(route[0], `/api${route[1]}`, async (context) => {
      const { incoming } = context.env;
      const identify = (): User => withRank(userNamedIn(incoming, site.broker), route);
      const call = new Call(site, identify, context, await buffer(incoming), true);
      checkOwnership(call, route);
      return respond(call, await carryOut(call, route));
    });
  }
}

function servePublic(root: App, site: Site, protocol: 'http' | 'metrics'): void {
  root.use(async ({ env, header }, next) => {
    header('cache-control', 'no-store');
    header('x-content-type-options', 'nosniff');
    header('strict-transport-security', site.settings.strictTransportSecurity);
    const cause = rebindingRefusal(env.incoming, site.settings);
    if (cause) throw forbidden(cause);
    await next();
  });
  const app = protocol === 'http' ? root.basePath(site.settings.pathPrefix) : root;
  serveMetrics(app, site, protocol);
  if (protocol === 'http') {
    for (const base of new Set([root, app])) serveHealth(base, site);
    serveApi(app, site);
    serveConsole(root, site.settings.pathPrefix);
  }
}

/** Still encoded, so that a name is decoded exactly once. The default exchange's name may be left empty. */
function pathOf({ url }: Request): string {
  const path = url.replace(/^\w+:\/\/[^/]*|\?.*$/g, '');
  return path
    .replace(/(\/api\/exchanges\/[^/]+\/)(?=\/)/, `$1${DEFAULT_EXCHANGE_ALIAS}`)
    .replace(/(?<=\/api\/.*)\/$/, '');
}

function serveHealth(app: App, { broker }: Site): void {
  app.get('/health', (context) => {
    const { healthProblem } = broker;
    return healthProblem === undefined
      ? context.json({ status: 'ok' })
      : context.json({ status: 'failed', reason: healthProblem }, 503);
  });
  refuseOtherVerbs(app, '/health', ['GET']);
}

function serveMetrics(app: App, site: Site, protocol: 'http' | 'metrics'): void {
  app.get('/metrics/:detail{per-object}?', async (context) => {
    const perObject = context.req.param('detail') !== undefined || site.settings.metricsPerObject;
    checkMetricsAccess(site, context.env.incoming, protocol, perObject);
    const registry = await (await import('./metrics.ts')).metricsOf(site, perObject);
    return context.body(await registry.metrics(), 200, { 'content-type': registry.contentType });
  });
}

function serveApi(app: App, site: Site): void {
  app.use('/api/*', async ({ env }, next) => {
    const cause = originRefusal(env.incoming, site.settings, 'api');
    if (cause) throw forbidden(cause);
    await next();
  });
  // Whoever gets this far is allowed.
  app.use('/api/*', cors({ origin: (origin) => origin, credentials: true, exposeHeaders: ['location'] }));
  const routes = routesOf(site);
  for (const route of routes) app.on(route[0], `/api${route[1]}`, (context) => answer(site, route, context));
  for (const path of new Set(routes.map((route) => route[1]))) {
    refuseOtherVerbs(
      app,
      `/api${path}`,
      routes.filter((route) => route[1] === path).map(([verb]) => verb),
    );
  }
}

function refuseOtherVerbs(app: App, path: string, verbs: string[]): void {
  const allow = verbs.join(', ');
  app.all(path, (context) => refuse(context, new HttpError(405, 'Method Not Allowed', `Use ${allow}`, { allow })));
}

async function answer(site: Site, route: Route, context: Context<Environment>): Promise<Response> {
  const { incoming } = context.env;
  const identify = (): User => withRank(logIn(site, incoming), route);
  // A stranger's body is not read.
  identify();
  const limits = { length: incoming.headers['content-length'] ?? null, limit: site.settings.maxBodyBytes };
  const bytes = await getRawBody(incoming, limits).catch((error) => {
    if (error.status !== 413) throw badRequest(errorText(error));
    throw new HttpError(413, 'payload_too_large', `The body is larger than ${limits.limit} bytes`, {
      connection: 'close',
    });
  });
  const call = new Call(site, identify, context, bytes);
  const here = (): Promise<unknown> => carryOut(call, route);
  return respond(call, await (site.cluster ? acrossCluster(site.cluster, call, route, here) : here()));
}

function withRank(user: User, [, , rank]: Route): User {
  checkRank(user, rank);
  return user;
}

/** A change is answered only once it is stored. */
async function carryOut(call: Call, route: Route): Promise<unknown> {
  const [verb, , , handle] = route;
  const { vhosts, store } = call.broker;
  // In a cluster the call may have waited, for the catalog's lease or for its vhost.
  if (call.site.cluster) call.authorize();
  const isWithinVhost = call.has('vhost') && (call.isFromNode || reachOf(route) === 'owner');
  // Taken beforehand: should the vhost leave this node meanwhile, it is this journal that says so.
  const { journal } = (isWithinVhost && vhosts.find(call.param('vhost'))) || store;
  const result = await journal.unlessAbandoned(async () => handle(call));
  if (verb === 'GET' || call.carriesMessages) return result;
  await journal.flush().catch((error) => {
    throw unavailable(`The change is in force, but could not be stored yet: ${errorText(error)}`);
  });
  return result;
}

function respond(call: Call, result: unknown): Response {
  const { context } = call;
  if (result instanceof Response) return result;
  if (result === undefined) return context.body(null, 204);
  const isGet = context.req.method === 'GET' || context.req.method === 'HEAD';
  const isOneThing = isGet && !Array.isArray(result) && call.query('page') === undefined;
  return context.json(isOneThing ? withColumns(call, result as object) : result);
}

function refuse(context: Context, { status, kind, message, headers }: HttpError): Response {
  return context.json({ error: kind, reason: message }, status, headers);
}

function httpErrorOf(error: Error, { broker }: Site): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof InvalidInput) return badRequest(error.message);
  if (error instanceof Refusal || error instanceof BrokerError) {
    const detail = error instanceof Refusal ? error.replyText.replace(/^\w+ - /, '') : error.detail;
    const code = error instanceof Refusal ? error.code : ReplyCode[error.kind];
    if (code === ReplyCode.ACCESS_REFUSED || code === ReplyCode.NOT_ALLOWED) return notAuthorised(detail);
    if (code === ReplyCode.CONNECTION_FORCED) return unavailable(detail);
    return code === ReplyCode.NOT_FOUND ? notFound(detail) : badRequest(detail);
  }
  broker.logger.error({ err: error }, 'Internal error');
  return new HttpError(500, 'Internal Server Error', 'See the broker log');
}
