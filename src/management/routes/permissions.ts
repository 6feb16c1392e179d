import type { User } from '../../auth/user.ts';
import { permissionsOf, topicPermissionsOf } from '../../core/definitions/export.ts';
import { permissionFields, topicPermissionFields } from '../../core/definitions/shapes.ts';
import type { Call, Route } from '../call.ts';
import { badRequest, found, notFound } from '../errors.ts';
import { listing, rowsOf } from '../listing.ts';
import { userOf } from './subjects.ts';

/** Those of the user and in the vhost that the path names, if it does. */
const listOf = (of: (user: User) => { vhost: string }[]) => (call: Call) => {
  const vhost = call.has('vhost') ? call.vhost().name : undefined;
  const permissions = (call.has('user') ? [userOf(call)] : call.broker.users.all).flatMap(of);
  return listing(call, rowsOf(permissions.filter((permission) => vhost === undefined || permission.vhost === vhost)));
};

function holderOf(call: Call): { user: User; vhost: string } {
  const [user, vhost] = [call.broker.users.find(call.param('user')), call.broker.vhosts.find(call.param('vhost'))];
  if (!user || !vhost) throw badRequest('vhost_or_user_not_found');
  return { user, vhost: vhost.name };
}

const grantOf = (call: Call) => found(userOf(call).grants.get(call.param('vhost')));
const topicGrantsOf = (call: Call) => [...found(userOf(call).topicGrants.get(call.param('vhost'))).values()];

function permit(call: Call): Response {
  const { user, vhost } = holderOf(call);
  const before = user.grants.has(vhost);
  call.broker.users.permit({ user: user.name, vhost, ...call.body(permissionFields) });
  return call.stored(before);
}

const revoke = (call: Call): void => call.broker.users.revoke(userOf(call), grantOf(call).given.vhost);

function permitTopics(call: Call): Response {
  const { user, vhost } = holderOf(call);
  const before = user.topicGrants.has(vhost);
  call.broker.users.permitTopics({ user: user.name, vhost, ...call.body(topicPermissionFields) });
  return call.stored(before);
}

function clearTopics(call: Call): void {
  const [user, vhost] = [userOf(call), call.param('vhost')];
  if (!user.topicGrants.has(vhost)) throw notFound();
  call.broker.users.clearTopics(user, vhost, call.has('exchange') ? call.param('exchange') : undefined);
}

export const permissionRoutes: Route[] = [
  ...['', '/vhosts/:vhost', '/users/:user'].flatMap((scope): Route[] => [
    ['GET', `${scope}/permissions`, 'administrator', listOf(permissionsOf)],
    ['GET', `${scope}/topic-permissions`, 'administrator', listOf(topicPermissionsOf)],
  ]),
  ['GET', '/permissions/:vhost/:user', 'administrator', (call) => grantOf(call).given],
  ['PUT', '/permissions/:vhost/:user', 'administrator', permit],
  ['DELETE', '/permissions/:vhost/:user', 'administrator', revoke],
  ['GET', '/topic-permissions/:vhost/:user', 'administrator', (call) => topicGrantsOf(call).map(({ given }) => given)],
  ['PUT', '/topic-permissions/:vhost/:user', 'administrator', permitTopics],
  ['DELETE', '/topic-permissions/:vhost/:user', 'administrator', clearTopics],
  ['DELETE', '/topic-permissions/:vhost/:user/:exchange', 'administrator', clearTopics],
];
