import { connectionForced } from '../../message/errors.ts';
import type { Session } from '../../protocols/amqp091/session.ts';
import type { Call, Route } from '../call.ts';
import { found, notAuthorised } from '../errors.ts';
import { listing } from '../listing.ts';
import { hasRank } from '../login.ts';
import { channelName, channelView, connectionView, consumerView } from '../views/clients.ts';
import { subscriptionsOf } from '../views/topology.ts';

const notTheirs = (): Error => notAuthorised('User not authorised to access object');

/** Users see their own connections, and those with the tag `monitoring` see all. */
const maySee = (call: Call, { access }: Session): boolean => call.isMonitor || access.user === call.user;

function sessionsOf(call: Call): Session[] {
  const vhost = call.has('vhost') ? call.vhost() : undefined;
  return call.site.amqp.sessions.filter((session) => maySee(call, session) && (!vhost || session.vhost === vhost));
}

function sessionsOfUser(call: Call): Session[] {
  const name = call.param('user');
  if (!call.isMonitor && name !== call.user.name) throw notTheirs();
  return sessionsOf(call).filter(({ access }) => access.user.name === name);
}

function sessionWhere(call: Call, isMeant: (session: Session) => boolean): Session {
  const session = found(call.site.amqp.sessions.find(isMeant));
  if (!maySee(call, session)) throw notTheirs();
  return session;
}

const namedSession = (call: Call): Session => sessionWhere(call, ({ peer }) => peer.name === call.param('name'));

function connections(call: Call, sessions = sessionsOf(call)): Promise<object> {
  const rows = sessions.map((session) => {
    return { name: session.peer.name, vhost: session.vhost.name, view: () => connectionView(call.site, session) };
  });
  return listing(call, rows);
}

function channels(call: Call, sessions = sessionsOf(call)): Promise<object> {
  const rows = sessions.flatMap(({ channels, vhost }) =>
    channels.map((channel) => ({
      name: channelName(channel.port),
      vhost: vhost.name,
      view: () => channelView(call.site, channel),
    })),
  );
  return listing(call, rows);
}

function oneChannel(call: Call): object {
  const channelOf = (session: Session) => session.channels.find(({ port }) => channelName(port) === call.param('name'));
  const channel = found(channelOf(sessionWhere(call, (session) => channelOf(session) !== undefined)));
  const consumers = [...channel.consuming.subscriptions.values()].map((consumer) => consumerView(call.site, consumer));
  return { ...channelView(call.site, channel), consumer_details: consumers };
}

function consumers(call: Call): Promise<object> {
  const rows = call.overseenVhosts().flatMap((vhost) =>
    [...vhost.queues.values()].flatMap(subscriptionsOf).map((consumer) => ({
      name: consumer.queue.name,
      vhost: vhost.name,
      view: () => consumerView(call.site, consumer),
    })),
  );
  return listing(call, rows);
}

function close(call: Call, sessions: Session[]): void {
  const isAllowed = hasRank(call.user, 'administrator') || sessions.every(({ access }) => access.user === call.user);
  if (!isAllowed) throw notTheirs();
  const reason = call.context.req.header('x-reason') ?? 'Closed via management plugin';
  for (const session of sessions) session.dismiss(connectionForced(reason));
}

export const clientRoutes: Route[] = [
  ['GET', '/connections', 'management', connections],
  ['GET', '/vhosts/:vhost/connections', 'management', connections],
  ['GET', '/connections/username/:user', 'management', (call) => connections(call, sessionsOfUser(call))],
  ['DELETE', '/connections/username/:user', 'management', (call) => close(call, sessionsOfUser(call))],
  ['GET', '/connections/:name', 'management', (call) => connectionView(call.site, namedSession(call))],
  ['DELETE', '/connections/:name', 'management', (call) => close(call, [namedSession(call)])],
  ['GET', '/connections/:name/channels', 'management', (call) => channels(call, [namedSession(call)])],
  ['GET', '/channels', 'management', (call) => channels(call)],
  ['GET', '/vhosts/:vhost/channels', 'management', (call) => channels(call)],
  ['GET', '/channels/:name', 'management', oneChannel],
  ['GET', '/consumers', 'management', consumers],
  ['GET', '/consumers/:vhost', 'management', consumers],
];
