import { hashPassword } from '../../../auth/passwords.ts';
import { type Commands, existingUser, existingVhost, type Invocation, jsonArgument, passwordFrom } from '../command.ts';
import { Exit, Failure } from '../failure.ts';
import { say } from '../output.ts';
import { basic, type Json, path } from '../remote.ts';
import { limitsReport, replaceLimits } from './limits.ts';

async function changeUser(invocation: Invocation, name: string, changes: Json): Promise<void> {
  await invocation.remote.send('PUT', path`/users/${name}`, { ...(await existingUser(invocation, name)), ...changes });
}

/** Where a user's permissions of one kind are, in the vhost that the command is for. */
async function routeOf(invocation: Invocation, kind: string, user: string): Promise<string> {
  await existingUser(invocation, user);
  return `/${kind}${path`/${await existingVhost(invocation)}/${user}`}`;
}

async function removeIfThere({ remote }: Invocation, route: string, more = ''): Promise<void> {
  if (await remote.lookUp(route)) await remote.send('DELETE', route + more);
}

export const accessCommands: Commands = {
  add_user: {
    usage: '<user> [password]',
    async run({ remote, announce, options }, name = '', given) {
      const password = await passwordFrom(given);
      announce(`Adding user "${name}" ...`);
      if (await remote.lookUp(path`/users/${name}`)) throw new Failure(Exit.software, `User "${name}" already exists`);
      await remote.send('PUT', path`/users/${name}`, {
        [options['pre-hashed-password'] ? 'password_hash' : 'password']: password,
        tags: [],
      });
      announce(
        "Done. Don't forget to grant the user permissions to some virtual hosts! See 'rabbitmqctl help set_permissions' to learn more.",
      );
    },
  },
  delete_user: {
    usage: '<user>',
    run(invocation, name = '') {
      invocation.announce(`Deleting user "${name}" ...`);
      return removeIfThere(invocation, path`/users/${name}`);
    },
  },
  change_password: {
    usage: '<user> [password]',
    async run(invocation, name = '', given) {
      const password = await passwordFrom(given);
      invocation.announce(`Changing password for user "${name}" ...`);
      await changeUser(invocation, name, { password, password_hash: null, hashing_algorithm: null });
    },
  },
  clear_password: {
    usage: '<user>',
    run(invocation, name = '') {
      invocation.announce(`Clearing password for user "${name}" ...`);
      return changeUser(invocation, name, { password_hash: '' });
    },
  },
  authenticate_user: {
    usage: '<user> [password]',
    async run({ remote, announce }, name = '', given) {
      const authorization = basic(name, await passwordFrom(given));
      announce(`Authenticating user "${name}" ...`);
      const { status, body } = await remote.attempt('GET', '/whoami', undefined, { authorization });
      if (status === 200 || body.includes('Not management user')) return say('Success');
      throw new Failure(Exit.data, `failed to authenticate user "${name}"`);
    },
  },
  hash_password: {
    usage: '[password]',
    runAlone: async (_options, given) => say(hashPassword(await passwordFrom(given), 'sha256').hash),
  },
  set_user_tags: {
    usage: '<user> [tag...]',
    run(invocation, name = '', ...tags) {
      invocation.announce(`Setting tags for user "${name}" to [${tags.join(', ')}] ...`);
      return changeUser(invocation, name, { tags });
    },
  },
  set_permissions: {
    usage: '<user> <configure> <write> <read>',
    async run(invocation, user = '', configure, write, read) {
      invocation.announce(`Setting permissions for user "${user}" in vhost "${invocation.vhost}" ...`);
      await invocation.remote.send('PUT', await routeOf(invocation, 'permissions', user), { configure, write, read });
    },
  },
  set_permissions_globally: {
    usage: '<user> <configure> <write> <read>',
    async run(invocation, user = '', configure, write, read) {
      const { remote, announce } = invocation;
      announce(`Setting permissions for user "${user}" in all virtual hosts ...`);
      await existingUser(invocation, user);
      for (const { name } of await remote.get<Json[]>('/vhosts')) {
        await remote.send('PUT', path`/permissions/${name}/${user}`, { configure, write, read });
      }
    },
  },
  clear_permissions: {
    usage: '<user>',
    async run(invocation, user = '') {
      invocation.announce(`Clearing permissions for user "${user}" in vhost "${invocation.vhost}" ...`);
      await removeIfThere(invocation, await routeOf(invocation, 'permissions', user));
    },
  },
  set_topic_permissions: {
    usage: '<user> <exchange> <write> <read>',
    async run(invocation, user = '', exchange, write, read) {
      invocation.announce(
        `Setting topic permissions on "${exchange}" for user "${user}" in vhost "${invocation.vhost}" ...`,
      );
      await invocation.remote.send('PUT', await routeOf(invocation, 'topic-permissions', user), {
        exchange,
        write,
        read,
      });
    },
  },
  clear_topic_permissions: {
    usage: '<user> [exchange]',
    async run(invocation, user = '', exchange) {
      const on = exchange === undefined ? '' : ` on "${exchange}"`;
      invocation.announce(`Clearing topic permissions${on} for user "${user}" in vhost "${invocation.vhost}" ...`);
      await removeIfThere(
        invocation,
        await routeOf(invocation, 'topic-permissions', user),
        exchange && path`/${exchange}`,
      );
    },
  },
  set_user_limits: {
    usage: '<user> <json>',
    async run(invocation, user = '', limits = '') {
      invocation.announce(`Setting user limits to "${limits}" for user "${user}" ...`);
      const before = (await existingUser(invocation, user)).limits as Json;
      await replaceLimits(invocation, path`/user-limits/${user}`, { ...before, ...jsonArgument(limits) });
    },
  },
  clear_user_limits: {
    usage: '<user> <limit|all>',
    async run(invocation, user = '', limit = '') {
      invocation.announce(`Clearing ${limit === 'all' ? 'all limits' : `"${limit}" limit`} for user "${user}" ...`);
      await existingUser(invocation, user);
      if (limit === 'all') await replaceLimits(invocation, path`/user-limits/${user}`, {});
      else await invocation.remote.send('DELETE', path`/user-limits/${user}/${limit}`);
    },
  },
  list_user_limits: {
    usage: '',
    run(invocation) {
      const { user = 'guest', global } = invocation.options;
      invocation.announce(global ? 'Listing limits for all users ...' : `Listing limits for user "${user}" ...`);
      return limitsReport(invocation, 'user', user);
    },
  },
};
