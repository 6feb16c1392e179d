import { type Commands, existingVhost, jsonArgument } from '../command.ts';
import { Exit, Failure } from '../failure.ts';
import { path } from '../remote.ts';
import { limitsReport, replaceLimits } from './limits.ts';

function policyCommands(kind: string, route: string, setting: string, clearing: string): Commands {
  return {
    [`set_${kind}`]: {
      usage: '<name> <pattern> <json>',
      async run(invocation, name = '', pattern, definition = '') {
        const { remote, announce, vhost, options } = invocation;
        const { priority = '0', 'apply-to': applyTo = 'all' } = options;
        announce(
          `Setting ${setting} "${name}" for pattern "${pattern}" to "${definition}" with priority "${priority}" for vhost "${vhost}" ...`,
        );
        const policy = {
          pattern,
          definition: jsonArgument(definition),
          priority: /^-?\d+$/.test(priority) ? Number(priority) : priority,
          'apply-to': applyTo,
        };
        await remote.send('PUT', route + path`/${await existingVhost(invocation)}/${name}`, policy);
      },
    },
    [`clear_${kind}`]: {
      usage: '<name>',
      async run({ remote, announce, vhost }, name = '') {
        announce(`Clearing ${clearing} "${name}" on vhost "${vhost}" ...`);
        const policy = route + path`/${vhost}/${name}`;
        if (!(await remote.lookUp(policy))) throw new Failure(Exit.unavailable, 'Parameter does not exist');
        await remote.send('DELETE', policy);
      },
    },
  };
}

export const vhostCommands: Commands = {
  add_vhost: {
    usage: '<vhost>',
    async run({ remote, announce, options }, name = '') {
      const { description, tags, 'default-queue-type': default_queue_type } = options;
      announce(`Adding vhost "${name}" ...`);
      await remote.send('PUT', path`/vhosts/${name}`, { description, tags, default_queue_type });
    },
  },
  delete_vhost: {
    usage: '<vhost>',
    async run({ remote, announce }, name = '') {
      announce(`Deleting vhost "${name}" ...`);
      const route = path`/vhosts/${name}`;
      if (!(await remote.lookUp(route))) throw new Failure(Exit.data, `Virtual host '${name}' does not exist`);
      await remote.send('DELETE', route);
    },
  },
  set_vhost_limits: {
    usage: '<json>',
    async run(invocation, limits = '') {
      invocation.announce(`Setting vhost limits to "${limits}" for vhost "${invocation.vhost}" ...`);
      await replaceLimits(invocation, path`/vhost-limits/${await existingVhost(invocation)}`, jsonArgument(limits));
    },
  },
  clear_vhost_limits: {
    usage: '',
    async run(invocation) {
      invocation.announce(`Clearing vhost "${invocation.vhost}" limits ...`);
      await replaceLimits(invocation, path`/vhost-limits/${await existingVhost(invocation)}`, {});
    },
  },
  list_vhost_limits: {
    usage: '',
    run(invocation) {
      const { vhost, options, announce } = invocation;
      announce(options.global ? 'Listing limits for all vhosts ...' : `Listing limits for vhost "${vhost}" ...`);
      return limitsReport(invocation, 'vhost', vhost);
    },
  },
  ...policyCommands('policy', '/policies', 'policy', 'policy'),
  ...policyCommands('operator_policy', '/operator-policies', 'operator policy override', 'operator policy'),
  set_cluster_name: {
    usage: '<name>',
    async run({ remote, announce }, name) {
      announce(`Setting cluster name to ${name} ...`);
      await remote.send('PUT', '/cluster-name', { name });
    },
  },
  enable_feature_flag: {
    usage: '<flag|all>',
    async run({ remote, announce }, name) {
      announce(name === 'all' ? 'Enabling all feature flags ...' : `Enabling feature flag "${name}" ...`);
      if (name !== 'all') await remote.send('PUT', path`/feature-flags/${name}/enable`);
    },
  },
};
