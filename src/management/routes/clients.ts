import { hasRank } from '../../auth/ranks.ts';
import type { Session } from '../../core/session/session.ts';
import { subscriptionsOf } from '../../core/session/subscription.ts';
import { connectionForced } from '../../message/errors.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { found, notAuthorised } from '../errors.ts';
import { listing } from '../listing.ts';
import { channelName, channelView, connectionView, consumerView } from '../views/clients.ts';
import { holderRows } from '../views/holders.ts';

const notTheirs = (): Error => notAuthorised('User not authorised to access object');

/** Users see their own connections, and those with the tag `monitoring` see all. */
const maySee = (request: ApiRequest, { access }: Session): boolean =>
  request.isMonitor || access.user.name === request.user.name;

function sessionsOf(request: ApiRequest): Session[] {
  const vhost = request.has('vhost') ? request.vhost() : undefined;
  return request.broker.clients.remoteSessions.filter(
    (session) => maySee(request, session) && (!vhost || session.vhost === vhost),
  );
}

function sessionsOfUser(request: ApiRequest): Session[] {
  const name = request.param('user');
  if (!request.isMonitor && name !== request.user.name) throw notTheirs();
  return sessionsOf(request).filter(({ access }) => access.user.name === name);
}

function sessionWhere(request: ApiRequest, isMeant: (session: Session) => boolean): Session {
  const session = found(request.broker.clients.remoteSessions.find(isMeant));
  if (!maySee(request, session)) throw notTheirs();
  return session;
}

const namedSession = (request: ApiRequest): Session =>
  sessionWhere(request, ({ info }) => info.peer.name === request.param('name'));

function connections(request: ApiRequest, sessions = sessionsOf(request)): Promise<object> {
  const rows = sessions.map((session) => {
    return {
      name: session.info.peer.name,
      vhost: session.vhost.name,
      view: () => connectionView(request.context, session),
    };
  });
  return listing(request, rows);
}

function channels(request: ApiRequest, sessions = sessionsOf(request)): Promise<object> {
  const rows = sessions.flatMap(({ channels, vhost }) =>
    [...channels].map((channel) => ({
      name: channelName(channel),
      vhost: vhost.name,
      view: () => channelView(request.context, channel),
    })),
  );
  return listing(request, rows);
}

function oneChannel(request: ApiRequest): object {
  const channelOf = (session: Session) =>
    [...session.channels].find((channel) => channelName(channel) === request.param('name'));
  const channel = found(channelOf(sessionWhere(request, (session) => channelOf(session) !== undefined)));
  const consumers = [...channel.consuming.subscriptions.values()].map((consumer) =>
    consumerView(request.context, consumer),
  );
  return { ...channelView(request.context, channel), consumer_details: consumers };
}

function consumers(request: ApiRequest): Promise<object> {
  const rows = request.overseenVhosts().flatMap((vhost) =>
    [...vhost.queues.values()].flatMap(subscriptionsOf).map((consumer) => ({
      name: consumer.queue.name,
      vhost: vhost.name,
      view: () => consumerView(request.context, consumer),
    })),
  );
  return listing(request, rows);
}

function close(request: ApiRequest, sessions: Session[]): void {
  const isAllowed =
    hasRank(request.user, 'administrator') || sessions.every(({ access }) => access.user.name === request.user.name);
  if (!isAllowed) throw notTheirs();
  const reason = request.hono.req.header('x-reason') ?? 'Closed via management plugin';
  for (const session of sessions) session.dismiss(connectionForced(reason));
}

export const clientRoutes: Route[] = [
  ['GET', '/connections', 'management', connections],
  ['GET', '/vhosts/:vhost/connections', 'management', connections],
  ['GET', '/connections/username/:user', 'management', (request) => connections(request, sessionsOfUser(request))],
  ['DELETE', '/connections/username/:user', 'management', (request) => close(request, sessionsOfUser(request))],
  ['GET', '/connections/:name', 'management', (request) => connectionView(request.context, namedSession(request))],
  ['DELETE', '/connections/:name', 'management', (request) => close(request, [namedSession(request)])],
  ['GET', '/connections/:name/channels', 'management', (request) => channels(request, [namedSession(request)])],
  [
    'GET',
    '/connections/:name/unacked',
    'management',
    (request) => listing(request, holderRows([namedSession(request)])),
  ],
  ['GET', '/channels', 'management', (request) => channels(request)],
  ['GET', '/vhosts/:vhost/channels', 'management', (request) => channels(request)],
  ['GET', '/channels/:name', 'management', oneChannel],
  ['GET', '/consumers', 'management', consumers],
  ['GET', '/consumers/:vhost', 'management', consumers],
];
