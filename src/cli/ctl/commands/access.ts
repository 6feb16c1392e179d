import { hashPassword } from '../../../auth/passwords.ts';
import { basicAuth, errorOf, type Json, path } from '../api-client.ts';
import { type Commands, existingUser, existingVhost, type Invocation, jsonArgument, passwordFrom } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';
import { textReport } from '../output.ts';
import { readPasswordHashing } from '../release.ts';
import { limitsReport, replaceLimits } from './limits.ts';

async function changeUser(invocation: Invocation, name: string, changes: Json): Promise<void> {
  await invocation.api.send('PUT', path`/users/${name}`, { ...(await existingUser(invocation, name)), ...changes });
}

/** The API route of a user's permissions in the chosen vhost. Throws if the user or the vhost does not exist. */
async function permissionsRoute(invocation: Invocation, kind: string, user: string): Promise<string> {
  await existingUser(invocation, user);
  return `/${kind}${path`/${await existingVhost(invocation)}/${user}`}`;
}

async function deleteIfExists({ api }: Invocation, route: string, suffix = ''): Promise<void> {
  if (await api.getIfExists(route)) await api.send('DELETE', route + suffix);
}

export const accessCommands: Commands = {
  add_user: {
    description: 'create a user; a missing password is read from standard input',
    options: ['preHashedPassword'],
    usage: '<user> [password]',
    async run({ api, announce, options }, name = '', given) {
      const password = await passwordFrom(given);
      announce(`Adding user "${name}" ...`);
      if (await api.getIfExists(path`/users/${name}`))
        throw new CommandError(ExitCode.software, `User "${name}" already exists`);
      await api.send('PUT', path`/users/${name}`, {
        [options.preHashedPassword ? 'password_hash' : 'password']: password,
        tags: [],
      });
      announce(
        "Done. Don't forget to grant the user permissions to some virtual hosts! See 'rabbitmqctl help set_permissions' to learn more.",
      );
    },
  },
  delete_user: {
    description: 'delete a user',
    usage: '<user>',
    run(invocation, name = '') {
      invocation.announce(`Deleting user "${name}" ...`);
      return deleteIfExists(invocation, path`/users/${name}`);
    },
  },
  change_password: {
    description: "change a user's password",
    usage: '<user> [password]',
    async run(invocation, name = '', given) {
      const password = await passwordFrom(given);
      invocation.announce(`Changing password for user "${name}" ...`);
      await changeUser(invocation, name, { password, password_hash: null, hashing_algorithm: null });
    },
  },
  clear_password: {
    description: 'stop a user from logging in with a password',
    usage: '<user>',
    run(invocation, name = '') {
      invocation.announce(`Clearing password for user "${name}" ...`);
      return changeUser(invocation, name, { password_hash: '' });
    },
  },
  authenticate_user: {
    description: "check a user's password",
    usage: '<user> [password]',
    async run({ api, announce }, name = '', given) {
      const authorization = basicAuth(name, await passwordFrom(given));
      announce(`Authenticating user "${name}" ...`);
      const response = await api.attempt('GET', '/whoami', undefined, { authorization });
      const { status, body } = response;
      if (status >= 500) throw errorOf(response);
      if (status === 200 || body.includes('Not management user')) return textReport('Success');
      throw new CommandError(ExitCode.data, `failed to authenticate user "${name}"`);
    },
  },
  hash_password: {
    description: "print a password's hash, for definitions",
    usage: '[password]',
    async runOffline(_options, given) {
      if (given === '') throw new CommandError(ExitCode.usage, 'the password is empty');
      return textReport(hashPassword(await passwordFrom(given), await readPasswordHashing()).hash);
    },
  },
  set_user_tags: {
    description: "replace a user's tags",
    usage: '<user> [tag...]',
    run(invocation, name = '', ...tags) {
      invocation.announce(`Setting tags for user "${name}" to [${tags.join(', ')}] ...`);
      return changeUser(invocation, name, { tags });
    },
  },
  set_permissions: {
    description: "set a user's permissions in a vhost",
    usage: '<user> <configure> <write> <read>',
    async run(invocation, user = '', configure, write, read) {
      invocation.announce(`Setting permissions for user "${user}" in vhost "${invocation.vhost}" ...`);
      await invocation.api.send('PUT', await permissionsRoute(invocation, 'permissions', user), {
        configure,
        write,
        read,
      });
    },
  },
  set_permissions_globally: {
    description: "set a user's permissions in every vhost",
    usage: '<user> <configure> <write> <read>',
    async run(invocation, user = '', configure, write, read) {
      const { api, announce } = invocation;
      announce(`Setting permissions for user "${user}" in all virtual hosts ...`);
      await existingUser(invocation, user);
      for (const { name } of await api.get<Json[]>('/vhosts')) {
        await api.send('PUT', path`/permissions/${name}/${user}`, { configure, write, read });
      }
    },
  },
  clear_permissions: {
    description: "remove a user's permissions in a vhost",
    usage: '<user>',
    async run(invocation, user = '') {
      invocation.announce(`Clearing permissions for user "${user}" in vhost "${invocation.vhost}" ...`);
      await deleteIfExists(invocation, await permissionsRoute(invocation, 'permissions', user));
    },
  },
  set_topic_permissions: {
    description: 'limit the routing keys that a user may use on a topic exchange',
    usage: '<user> <exchange> <write> <read>',
    async run(invocation, user = '', exchange, write, read) {
      invocation.announce(
        `Setting topic permissions on "${exchange}" for user "${user}" in vhost "${invocation.vhost}" ...`,
      );
      await invocation.api.send('PUT', await permissionsRoute(invocation, 'topic-permissions', user), {
        exchange,
        write,
        read,
      });
    },
  },
  clear_topic_permissions: {
    description: "remove a user's topic permissions",
    usage: '<user> [exchange]',
    async run(invocation, user = '', exchange) {
      const on = exchange === undefined ? '' : ` on "${exchange}"`;
      invocation.announce(`Clearing topic permissions${on} for user "${user}" in vhost "${invocation.vhost}" ...`);
      await deleteIfExists(
        invocation,
        await permissionsRoute(invocation, 'topic-permissions', user),
        exchange && path`/${exchange}`,
      );
    },
  },
  set_user_limits: {
    description: 'set max-connections or max-channels for a user',
    usage: '<user> <json>',
    async run(invocation, user = '', limits = '') {
      invocation.announce(`Setting user limits to "${limits}" for user "${user}" ...`);
      const before = (await existingUser(invocation, user)).limits as Json;
      await replaceLimits(invocation, path`/user-limits/${user}`, { ...before, ...jsonArgument(limits) });
    },
  },
  clear_user_limits: {
    description: "remove a user's limits",
    usage: '<user> <limit|all>',
    async run(invocation, user = '', limit = '') {
      invocation.announce(`Clearing ${limit === 'all' ? 'all limits' : `"${limit}" limit`} for user "${user}" ...`);
      await existingUser(invocation, user);
      if (limit === 'all') await replaceLimits(invocation, path`/user-limits/${user}`, {});
      else await invocation.api.send('DELETE', path`/user-limits/${user}/${limit}`);
    },
  },
  list_user_limits: {
    description: "list a user's limits",
    options: ['user', 'global'],
    run(invocation) {
      const { user = 'guest', global } = invocation.options;
      invocation.announce(global ? 'Listing limits for all users ...' : `Listing limits for user "${user}" ...`);
      return limitsReport(invocation, 'user', user);
    },
  },
};
