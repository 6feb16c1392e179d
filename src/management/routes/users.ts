import * as v from 'valibot';
import { hashPassword } from '../../auth/passwords.ts';
import type { User } from '../../auth/user.ts';
import { userJson } from '../../core/definitions/export.ts';
import { checked } from '../../core/definitions/json.ts';
import { passwordOf, userFields, userLimits } from '../../core/definitions/shapes.ts';
import type { Call, Route } from '../call.ts';
import { badRequest } from '../errors.ts';
import { listing, rowsOf } from '../listing.ts';
import { hasRank } from '../login.ts';
import { withLimit } from './fields.ts';
import { userOf } from './subjects.ts';

const list = (call: Call, users: User[]): Promise<object> => listing(call, rowsOf(users.map(userJson)));

/** As in RabbitMQ, a user who is put without a password has none from then on. */
function put(call: Call): Response {
  const { users, settings } = call.broker;
  const [name, fields] = [call.param('user'), call.body(userFields)];
  const before = users.find(name);
  const password = passwordOf(fields, settings.passwordHashing, settings.passwordHashing);
  users.put({ name, password, tags: fields.tags, limits: fields.limits ?? before?.account.limits ?? {} });
  return call.stored(before);
}

function removeMany(call: Call): void {
  for (const name of call.body(v.object({ users: v.array(v.string()) })).users) {
    const user = call.broker.users.find(name);
    if (user) call.broker.users.delete(user);
  }
}

function limits(call: Call): object[] {
  const visible = hasRank(call.user, 'administrator') ? call.broker.users.all : [call.user];
  return visible
    .filter(({ name }) => !call.has('user') || name === call.param('user'))
    .filter(({ account }) => Object.keys(account.limits).length > 0)
    .map(({ name, account }) => ({ user: name, value: account.limits }));
}

function withoutPermissions(call: Call): Promise<object> {
  const users = call.broker.users.all.filter(({ grants }) => grants.size === 0);
  return list(call, users);
}

function hash(call: Call): object {
  return { ok: hashPassword(call.param('password'), call.broker.settings.passwordHashing).hash };
}

function changeLimit(call: Call): void {
  const account = call.broker.users.find(call.param('user'))?.account;
  if (!account) throw badRequest(`there is no user '${call.param('user')}'`);
  call.broker.users.put({ ...account, limits: checked(userLimits, withLimit(call, account.limits)) });
}

export const userRoutes: Route[] = [
  ['GET', '/users', 'administrator', (call) => list(call, call.broker.users.all)],
  ['GET', '/users/without-permissions', 'administrator', withoutPermissions],
  ['POST', '/users/bulk-delete', 'administrator', removeMany],
  ['GET', '/users/:user', 'administrator', (call) => userJson(userOf(call))],
  ['PUT', '/users/:user', 'administrator', put],
  ['DELETE', '/users/:user', 'administrator', (call) => call.broker.users.delete(userOf(call))],
  ['GET', '/user-limits', 'management', limits],
  ['GET', '/user-limits/:user', 'management', limits],
  ['PUT', '/user-limits/:user/:limit', 'administrator', changeLimit],
  ['DELETE', '/user-limits/:user/:limit', 'administrator', changeLimit],
  ['GET', '/auth/hash_password/:password', 'administrator', hash],
];
