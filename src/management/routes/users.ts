import * as v from 'valibot';
import { hashPassword } from '../../auth/passwords.ts';
import { hasRank } from '../../auth/ranks.ts';
import type { User } from '../../auth/user.ts';
import { userJson } from '../../core/definitions/export.ts';
import { checked } from '../../core/definitions/json.ts';
import { passwordOf, userFields, userLimits } from '../../core/definitions/shapes.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { type Candidate, checkAdministratorRemains, checkVersion, tagged } from '../conditions.ts';
import { badRequest } from '../errors.ts';
import { listing, rowsOf } from '../listing.ts';
import { withLimit } from './fields.ts';
import { userOf } from './subjects.ts';

const list = (request: ApiRequest, users: User[]): Promise<object> => listing(request, rowsOf(users.map(userJson)));
const asDeleted = (name: string): Candidate => ({ name, tags: [], hasPassword: false });

/** As in RabbitMQ, a PUT without a password removes the user's password. */
function put(request: ApiRequest): Response {
  const { users, settings } = request.broker;
  const [name, fields] = [request.param('user'), request.body(userFields)];
  const before = users.find(name);
  const password = passwordOf(fields, settings.passwordHashing, settings.passwordHashing);
  checkVersion(request, `the user '${name}'`, before && userJson(before));
  checkAdministratorRemains(request, [{ name, tags: fields.tags, hasPassword: password.hash !== '' }]);
  users.put({ name, password, tags: fields.tags, limits: fields.limits ?? before?.account.limits ?? {} });
  return request.stored(before);
}

export function checkUserDeletion(request: ApiRequest): void {
  const user = userOf(request);
  checkVersion(request, `the user '${user.name}'`, userJson(user));
  checkAdministratorRemains(request, [asDeleted(user.name)]);
}

function remove(request: ApiRequest): void {
  checkUserDeletion(request);
  request.broker.users.delete(userOf(request));
}

function removeMany(request: ApiRequest): void {
  const names = request.body(v.object({ users: v.array(v.string()) })).users;
  checkAdministratorRemains(request, names.map(asDeleted));
  for (const name of names) {
    const user = request.broker.users.find(name);
    if (user) request.broker.users.delete(user);
  }
}

function limits(request: ApiRequest): object[] {
  const visible = hasRank(request.user, 'administrator') ? request.broker.users.all : [request.user];
  return visible
    .filter(({ name }) => !request.has('user') || name === request.param('user'))
    .filter(({ account }) => Object.keys(account.limits).length > 0)
    .map(({ name, account }) => ({ user: name, value: account.limits }));
}

function withoutPermissions(request: ApiRequest): Promise<object> {
  const users = request.broker.users.all.filter(({ grants }) => grants.size === 0);
  return list(request, users);
}

function hash(request: ApiRequest): object {
  return { ok: hashPassword(request.param('password'), request.broker.settings.passwordHashing).hash };
}

function changeLimit(request: ApiRequest): void {
  const account = request.broker.users.find(request.param('user'))?.account;
  if (!account) throw badRequest(`there is no user '${request.param('user')}'`);
  request.broker.users.put({ ...account, limits: checked(userLimits, withLimit(request, account.limits)) });
}

export const userRoutes: Route[] = [
  ['GET', '/users', 'administrator', (request) => list(request, request.broker.users.all)],
  ['GET', '/users/without-permissions', 'administrator', withoutPermissions],
  ['POST', '/users/bulk-delete', 'administrator', removeMany],
  ['GET', '/users/:user', 'administrator', (request) => tagged(request, userJson(userOf(request)))],
  ['PUT', '/users/:user', 'administrator', put],
  ['DELETE', '/users/:user', 'administrator', remove],
  ['GET', '/user-limits', 'management', limits],
  ['GET', '/user-limits/:user', 'management', limits],
  ['PUT', '/user-limits/:user/:limit', 'administrator', changeLimit],
  ['DELETE', '/user-limits/:user/:limit', 'administrator', changeLimit],
  ['GET', '/auth/hash_password/:password', 'administrator', hash],
];
