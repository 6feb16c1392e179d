import type { User } from '../../auth/user.ts';
import { permissionsOf, topicPermissionsOf } from '../../core/definitions/export.ts';
import { permissionFields, topicPermissionFields } from '../../core/definitions/shapes.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { checkVersion, tagged } from '../conditions.ts';
import { badRequest, found, notFound } from '../errors.ts';
import { listing, rowsOf } from '../listing.ts';
import { userOf } from './subjects.ts';

/** Lists permissions, narrowed to the user and the vhost that the path names, if it names them. */
const listOf = (of: (user: User) => { vhost: string }[]) => (request: ApiRequest) => {
  const vhost = request.has('vhost') ? request.vhost().name : undefined;
  const permissions = (request.has('user') ? [userOf(request)] : request.broker.users.all).flatMap(of);
  return listing(
    request,
    rowsOf(permissions.filter((permission) => vhost === undefined || permission.vhost === vhost)),
  );
};

function holderOf(request: ApiRequest): { user: User; vhost: string } {
  const [user, vhost] = [
    request.broker.users.find(request.param('user')),
    request.broker.vhosts.find(request.param('vhost')),
  ];
  if (!user || !vhost) throw badRequest('vhost_or_user_not_found');
  return { user, vhost: vhost.name };
}

const grantOf = (request: ApiRequest) => found(userOf(request).grants.get(request.param('vhost')));

function topicPermissionsIn(user: User, vhost: string): object[] | undefined {
  const grants = user.topicGrants.get(vhost);
  return grants && [...grants.values()].map(({ given }) => given);
}

function permit(request: ApiRequest): Response {
  const { user, vhost } = holderOf(request);
  const before = user.grants.get(vhost)?.given;
  checkVersion(request, `the permission of '${user.name}' in vhost '${vhost}'`, before);
  request.broker.users.permit({ user: user.name, vhost, ...request.body(permissionFields) });
  return request.stored(before);
}

const revoke = (request: ApiRequest): void =>
  request.broker.users.revoke(userOf(request), grantOf(request).given.vhost);

function permitTopics(request: ApiRequest): Response {
  const { user, vhost } = holderOf(request);
  const before = topicPermissionsIn(user, vhost);
  checkVersion(request, `a topic permission of '${user.name}' in vhost '${vhost}'`, before);
  request.broker.users.permitTopics({ user: user.name, vhost, ...request.body(topicPermissionFields) });
  return request.stored(before);
}

function clearTopics(request: ApiRequest): void {
  const [user, vhost] = [userOf(request), request.param('vhost')];
  if (!user.topicGrants.has(vhost)) throw notFound();
  request.broker.users.clearTopics(user, vhost, request.has('exchange') ? request.param('exchange') : undefined);
}

export const permissionRoutes: Route[] = [
  ...['', '/vhosts/:vhost', '/users/:user'].flatMap((scope): Route[] => [
    ['GET', `${scope}/permissions`, 'administrator', listOf(permissionsOf)],
    ['GET', `${scope}/topic-permissions`, 'administrator', listOf(topicPermissionsOf)],
  ]),
  ['GET', '/permissions/:vhost/:user', 'administrator', (request) => tagged(request, grantOf(request).given)],
  ['PUT', '/permissions/:vhost/:user', 'administrator', permit],
  ['DELETE', '/permissions/:vhost/:user', 'administrator', revoke],
  [
    'GET',
    '/topic-permissions/:vhost/:user',
    'administrator',
    (request) => tagged(request, found(topicPermissionsIn(userOf(request), request.param('vhost')))),
  ],
  ['PUT', '/topic-permissions/:vhost/:user', 'administrator', permitTopics],
  ['DELETE', '/topic-permissions/:vhost/:user', 'administrator', clearTopics],
  ['DELETE', '/topic-permissions/:vhost/:user/:exchange', 'administrator', clearTopics],
];
