import type { RequestListener } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { getRequestListener } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { cors } from 'hono/cors';
import getRawBody from 'raw-body';
import { DEFAULT_EXCHANGE_ALIAS } from '../auth/access.ts';
import { untilDecided } from '../auth/undecided.ts';
import type { User } from '../auth/user.ts';
import { actingAs } from '../core/vhost/events.ts';
import { BrokerError, type ErrorKind } from '../message/errors.ts';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { errorText } from '../runtime/startup-error.ts';
import { ApiRequest, type Environment, type Route } from './api-request.ts';
import { audited } from './audit.ts';
import { acrossCluster, checkOwnership } from './cluster/forwarding.ts';
import { userNamedIn } from './cluster/nodes.ts';
import { RECEIPT_HEADER, receiptPath } from './cluster/receipts.ts';
import { scopeOf } from './cluster/route-scope.ts';
import { serveConsole } from './console.ts';
import type { Audience, ManagementContext } from './context.ts';
import { badRequest, forbidden, HttpError, notAuthorised, notFound, unavailable } from './errors.ts';
import { encodeAnswer } from './json-answer.ts';
import { presenterFor } from './listing.ts';
import { askAboutVhost, checkRank, logIn } from './login.ts';
import { checkAppRunning, serveNodeControls } from './node-control-routes.ts';
import { defaultLoginRefusal, originRefusal } from './origin-checks.ts';
import { ONCE_HEADER, Repeats } from './repeats.ts';
import { routesOf } from './routes/index.ts';
import { serveMetrics } from './routes/metrics.ts';

/** Every other kind of error gives 400. */
const HTTP_ERRORS: Partial<Record<ErrorKind, (reason: string) => HttpError>> = {
  ACCESS_REFUSED: notAuthorised,
  NOT_ALLOWED: notAuthorised,
  NOT_FOUND: notFound,
  CONNECTION_FORCED: unavailable,
};

const MAX_SMALL_BODY_BYTES = 1024 * 1024;

type App = Hono<Environment>;

/** The HTTP port serves everything, and the metrics port only the metrics. */
export function handlerFor(context: ManagementContext, audience: Audience): RequestListener {
  const root: App = new Hono<Environment>({ getPath: pathOf });
  root.notFound((hono) => refuse(hono, notFound()));
  root.onError((error, hono) => refuse(hono, httpErrorOf(error, context)));
  if (audience === 'nodes') serveNodes(root, context);
  else servePublic(root, context, audience);
  // An embedded broker must leave its host's globals alone.
  return getRequestListener(root.fetch, { overrideGlobalObjects: false });
}

function serveNodes(root: App, context: ManagementContext): void {
  for (const route of routesOf(context)) {
    root.on(route[0], `/api${route[1]}`, async (hono) => {
      const { incoming } = hono.env;
      const user = userNamedIn(incoming, context.broker);
      // A user who is not stored is made only once, because it holds its back end's answers.
      const identify = (): User => withRank(user.stored === user ? userNamedIn(incoming, context.broker) : user, route);
      await askAboutVhost(context, identify(), hono.req);
      const request = new ApiRequest(context, identify, hono, await buffer(incoming), true);
      checkOwnership(request, route);
      const response = await respond(request, await execute(request, route));
      if (request.receiptId) response.headers.set(RECEIPT_HEADER, request.receiptId);
      return response;
    });
  }
  root.post(receiptPath(':id', ':outcome'), (hono) => {
    context.receipts.receive(hono.req.param('id') ?? '', hono.req.param('outcome') === 'sent');
    return hono.body(null, 204);
  });
}

function servePublic(root: App, context: ManagementContext, protocol: 'http' | 'metrics'): void {
  root.use(async ({ env, header }, next) => {
    header('cache-control', 'no-store');
    header('x-content-type-options', 'nosniff');
    header('strict-transport-security', context.settings.strictTransportSecurity);
    const cause = defaultLoginRefusal(env.incoming, context);
    if (cause) throw forbidden(cause);
    await next();
  });
  const app = protocol === 'http' ? root.basePath(context.settings.pathPrefix) : root;
  serveMetrics(app, context, protocol);
  if (protocol === 'http') {
    for (const base of new Set([root, app])) serveHealth(base, context);
    serveApi(app, context);
    app.get('/cli/*', () => {
      throw notFound("Leveret serves no script here. Run 'leveret admin', which its Docker image has as rabbitmqadmin");
    });
    serveConsole(root, context.settings.pathPrefix);
  }
}

/** Returns the path still encoded, so that a name is decoded exactly once. The default exchange's name may be empty. */
function pathOf({ url }: Request): string {
  const path = url.replace(/^\w+:\/\/[^/]*|\?.*$/g, '');
  return path
    .replace(/(\/api\/exchanges\/[^/]+\/)(?=\/)/, `$1${DEFAULT_EXCHANGE_ALIAS}`)
    .replace(/(?<=\/api\/.*)\/$/, '');
}

function serveHealth(app: App, { broker }: ManagementContext): void {
  app.get('/health', (hono) => {
    const healthProblem = broker.checkHealth();
    return healthProblem === undefined
      ? hono.json({ status: 'ok' })
      : hono.json({ status: 'failed', reason: healthProblem }, 503);
  });
  refuseOtherVerbs(app, '/health', ['GET']);
}

function serveApi(app: App, context: ManagementContext): void {
  app.use('/api/*', async ({ env }, next) => {
    const cause = originRefusal(env.incoming, context.settings, 'api');
    if (cause) throw forbidden(cause);
    await next();
  });
  // The check above has refused other origins, so any that gets here is allowed.
  app.use('/api/*', cors({ origin: (origin) => origin, credentials: true, exposeHeaders: ['location'] }));
  serveNodeControls(app, context);
  // As in RabbitMQ, this one needs no login.
  app.get('/api/version', (hono) => hono.json(context.broker.settings.version.release));
  const [routes, repeats] = [routesOf(context), new Repeats()];
  for (const route of routes) app.on(route[0], `/api${route[1]}`, (hono) => answer(context, route, hono, repeats));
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
  app.all(path, (hono) => refuse(hono, new HttpError(405, 'Method Not Allowed', `Use ${allow}`, { allow })));
}

async function answer(
  context: ManagementContext,
  route: Route,
  hono: Context<Environment>,
  repeats: Repeats,
): Promise<Response> {
  const { incoming } = hono.env;
  const currentUser = await logIn(context, incoming);
  const identify = (): User => withRank(currentUser(), route);
  // This refuses a user without the right tag before the body is read.
  await askAboutVhost(context, identify(), hono.req);
  const limits = { length: incoming.headers['content-length'] ?? null, limit: maxBodyBytesOf(route, context) };
  const bytes = await getRawBody(incoming, limits).catch((error) => {
    if (error.status !== 413) throw badRequest(errorText(error));
    throw new HttpError(413, 'payload_too_large', `The body is larger than ${limits.limit} bytes`, {
      connection: 'close',
    });
  });
  // The login and the body may have taken long enough for a `stop_app`.
  checkAppRunning(context);
  repeats.check(hono.req.header(ONCE_HEADER));
  const request = new ApiRequest(context, identify, hono, bytes);
  const here = (): Promise<unknown> => execute(request, route);
  const { cluster } = context;
  return respond(
    request,
    await audited(request, route, cluster ? () => acrossCluster(cluster, request, route, here) : here),
  );
}

/** Parsed JSON takes many times its size, so only the routes that need large bodies get them. */
function maxBodyBytesOf([, path]: Route, { settings }: ManagementContext): number {
  return /^\/(definitions|consequences\/definitions|import)|\/publish$/.test(path)
    ? settings.maxBodyBytes
    : Math.min(settings.maxBodyBytes, MAX_SMALL_BODY_BYTES);
}

function withRank(user: User, [, , rank]: Route): User {
  checkRank(user, rank);
  return user;
}

/** A change is answered only once it is stored. */
async function execute(request: ApiRequest, route: Route): Promise<unknown> {
  const [verb, , , handle] = route;
  const { vhosts, store, events } = request.broker;
  // In a cluster the request may have waited, for the catalog's lease or for its vhost.
  if (request.context.cluster) request.authorize();
  const isWithinVhost = request.has('vhost') && (request.isFromNode || scopeOf(route) === 'owner');
  // The journal is looked up first, because it is the one that is abandoned if the vhost leaves this node meanwhile.
  const { journal } = (isWithinVhost && vhosts.find(request.param('vhost'))) || store;
  const act = () => actingAs(events, request.user.name, () => handle(request));
  const result = await journal.unlessAbandoned(() => untilDecided(act));
  if (verb === 'GET' || request.answersBeforeStoring) return result;
  await journal.flush().catch((error) => {
    throw unavailable(`The change is in force, but could not be stored yet: ${errorText(error)}`);
  });
  return result;
}

async function respond(request: ApiRequest, result: unknown): Promise<Response> {
  const { hono } = request;
  if (result instanceof Response) return result;
  if (result === undefined) return hono.body(null, 204);
  const isGet = hono.req.method === 'GET' || hono.req.method === 'HEAD';
  const isOneThing = isGet && !Array.isArray(result) && request.query('page') === undefined;
  const shown = isOneThing ? presenterFor(request)(result as object) : result;
  const json = await encodeAnswer(request.broker.clocks.turn, shown);
  return hono.body(json, 200, { 'content-type': 'application/json' });
}

function refuse(hono: Context, { status, kind, message, headers }: HttpError): Response {
  return hono.json({ error: kind, reason: message }, status, headers);
}

function httpErrorOf(error: Error, { broker }: ManagementContext): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof InvalidInput) return badRequest(error.message);
  if (error instanceof BrokerError) return (HTTP_ERRORS[error.kind] ?? badRequest)(error.detail);
  broker.logger.error({ err: error }, 'Internal error');
  return new HttpError(500, 'Internal Server Error', 'See the broker log');
}
