import { errorOf, type Json, path, reasonOf } from '../api-client.ts';
import { type Command, type Commands, existingVhost, type Invocation, jsonArgument } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';
import { textReport } from '../output.ts';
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

/** A PUT alone would create a vhost that does not exist. */
async function changeVhost(invocation: Invocation, vhost: string, changes: Json): Promise<void> {
  await existingVhost({ ...invocation, vhost }, ExitCode.data);
  await invocation.api.send('PUT', path`/vhosts/${vhost}`, changes);
}

function tracingCommand(tracing: boolean): Command {
  return {
    description: `${tracing ? 'start' : 'stop'} copying a vhost's messages to amq.rabbitmq.trace`,
    async run(invocation) {
      const { announce, vhost } = invocation;
      announce(`${tracing ? 'Starting' : 'Stopping'} tracing for vhost "${vhost}" ...`);
      await changeVhost(invocation, vhost, { tracing });
      return textReport(`Trace ${tracing ? 'enabled' : 'disabled'} for vhost ${vhost}`);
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
      const response = await api.attempt('DELETE', route);
      if (response.status === 412) throw new CommandError(ExitCode.data, reasonOf(response));
      if (response.status >= 300) throw errorOf(response);
    },
  },
  update_vhost_metadata: {
    description: 'change what is given of a vhost, and keep the rest',
    options: ['description', 'tags', 'defaultQueueType', 'protectedFromDeletion'],
    usage: '<vhost>',
    run(invocation, name = '') {
      const { description, tags, defaultQueueType: default_queue_type, protectedFromDeletion } = invocation.options;
      const protection = protectedFromDeletion && { protected_from_deletion: protectedFromDeletion === 'true' };
      invocation.announce(`Updating metadata of vhost "${name}" ...`);
      return changeVhost(invocation, name, { description, tags, default_queue_type, ...protection });
    },
  },
  set_vhost_tags: {
    description: "replace a vhost's tags",
    usage: '<vhost> [tag...]',
    run(invocation, name = '', ...tags) {
      invocation.announce(`Setting tags for virtual host "${name}" to [${tags.join(', ')}] ...`);
      return changeVhost(invocation, name, { tags });
    },
  },
  enable_vhost_deletion_protection: {
    description: 'refuse to delete a vhost',
    usage: '<vhost>',
    run(invocation, name = '') {
      invocation.announce(`Protecting virtual host "${name}" from removal by updating its metadata...`);
      return changeVhost(invocation, name, { protected_from_deletion: true });
    },
  },
  disable_vhost_deletion_protection: {
    description: 'allow a vhost to be deleted again',
    usage: '<vhost>',
    run(invocation, name = '') {
      invocation.announce(`Removing deletion protection from virtual host "${name}" by updating its metadata...`);
      return changeVhost(invocation, name, { protected_from_deletion: false });
    },
  },
  trace_on: tracingCommand(true),
  trace_off: tracingCommand(false),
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
