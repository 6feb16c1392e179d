import { path } from '../api-client.ts';
import { type Commands, existingVhost, jsonArgument } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';
import { limitsReport, replaceLimits } from './limits.ts';

function policyCommands(kind: string, route: string, nounWhenSetting: string, noun: string): Commands {
  return {
    [`set_${kind}`]: {
      description: `create or replace the named ${noun}`,
      usage: '<name> <pattern> <json>',
      options: ['applyTo', 'priority'],
      async run(invocation, name = '', pattern, definition = '') {
        const { api, announce, vhost, options } = invocation;
        const { priority = '0', applyTo = 'all' } = options;
        announce(
          `Setting ${nounWhenSetting} "${name}" for pattern "${pattern}" to "${definition}" with priority "${priority}" for vhost "${vhost}" ...`,
        );
        const policy = {
          pattern,
          definition: jsonArgument(definition),
          priority: /^-?\d+$/.test(priority) ? Number(priority) : priority,
          'apply-to': applyTo,
        };
        await api.send('PUT', route + path`/${await existingVhost(invocation)}/${name}`, policy);
      },
    },
    [`clear_${kind}`]: {
      description: `delete the named ${noun}`,
      usage: '<name>',
      async run({ api, announce, vhost }, name = '') {
        announce(`Clearing ${noun} "${name}" on vhost "${vhost}" ...`);
        const policy = route + path`/${vhost}/${name}`;
        if (!(await api.getIfExists(policy))) throw new CommandError(ExitCode.unavailable, 'Parameter does not exist');
        await api.send('DELETE', policy);
      },
    },
  };
}

export const vhostCommands: Commands = {
  add_vhost: {
    description: 'create a vhost',
    options: ['description', 'tags', 'defaultQueueType'],
    usage: '<vhost>',
    async run({ api, announce, options }, name = '') {
      const { description, tags, defaultQueueType: default_queue_type } = options;
      announce(`Adding vhost "${name}" ...`);
      await api.send('PUT', path`/vhosts/${name}`, { description, tags, default_queue_type });
    },
  },
  delete_vhost: {
    description: 'delete a vhost and everything in it',
    usage: '<vhost>',
    async run({ api, announce }, name = '') {
      announce(`Deleting vhost "${name}" ...`);
      const route = path`/vhosts/${name}`;
      if (!(await api.getIfExists(route)))
        throw new CommandError(ExitCode.data, `Virtual host '${name}' does not exist`);
      await api.send('DELETE', route);
    },
  },
  set_vhost_limits: {
    description: 'set max-connections or max-queues for a vhost',
    usage: '<json>',
    async run(invocation, limits = '') {
      invocation.announce(`Setting vhost limits to "${limits}" for vhost "${invocation.vhost}" ...`);
      await replaceLimits(invocation, path`/vhost-limits/${await existingVhost(invocation)}`, jsonArgument(limits));
    },
  },
  clear_vhost_limits: {
    description: "remove a vhost's limits",
    async run(invocation) {
      invocation.announce(`Clearing vhost "${invocation.vhost}" limits ...`);
      await replaceLimits(invocation, path`/vhost-limits/${await existingVhost(invocation)}`, {});
    },
  },
  list_vhost_limits: {
    description: "list a vhost's limits",
    options: ['global'],
    run(invocation) {
      const { vhost, options, announce } = invocation;
      announce(options.global ? 'Listing limits for all vhosts ...' : `Listing limits for vhost "${vhost}" ...`);
      return limitsReport(invocation, 'vhost', vhost);
    },
  },
  ...policyCommands('policy', '/policies', 'policy', 'policy'),
  ...policyCommands('operator_policy', '/operator-policies', 'operator policy override', 'operator policy'),
  set_cluster_name: {
    description: "set the cluster's name",
    usage: '<name>',
    async run({ api, announce }, name) {
      announce(`Setting cluster name to ${name} ...`);
      await api.send('PUT', '/cluster-name', { name });
    },
  },
  enable_feature_flag: {
    description: 'enable a feature flag',
    usage: '<flag|all>',
    async run({ api, announce }, name) {
      announce(name === 'all' ? 'Enabling all feature flags ...' : `Enabling feature flag "${name}" ...`);
      if (name !== 'all') await api.send('PUT', path`/feature-flags/${name}/enable`);
    },
  },
};
