import { setTimeout as sleep } from 'node:timers/promises';
import { type Json, path } from '../api-client.ts';
import { type Command, type Commands, existingVhost } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';
import { textReport } from '../output.ts';

const POLL_MS = 500;
const ALARMS = { mem_alarm: 'Memory alarm', disk_free_alarm: 'Free disk space alarm' };

const storeIsInitialized: Command = {
  description: 'check that the store is open',
  async run({ api, announce }) {
    announce(`Checking if metadata store on node ${api.node} has finished initializing ...`);
    await api.get('/health/checks/metadata-store/initialized');
    return textReport(`Metadata store on node ${api.node} has completed its initialization`);
  },
};

export const diagnosticCommands: Commands = {
  alarms: {
    description: "list every node's resource alarms",
    async run({ api, announce }) {
      announce(`Asking node ${api.node} to report any known resource alarms ...`);
      const alarms = (await api.get<Json[]>('/nodes')).flatMap((node) =>
        Object.entries(ALARMS).flatMap(([field, alarm]) => (node[field] ? `${alarm} on node ${node.name}` : [])),
      );
      const none = `Node ${api.node} reported no alarms, local or clusterwide`;
      return { lines: alarms.length > 0 ? alarms : [none], json: { result: 'ok', node: api.node, alarms } };
    },
  },
  server_version: {
    description: 'print the RabbitMQ version that the running broker imitates',
    async run({ api, announce }) {
      announce(`Asking node ${api.node} for its RabbitMQ version...`);
      const { rabbitmq_version: value } = await api.get('/overview');
      return { lines: [String(value)], json: { result: 'ok', value } };
    },
  },
  is_booting: {
    description: 'say that a broker which answers is not starting',
    whenAppStopped: ({ api }) => notBooting(api.node),
    async run({ api, announce }) {
      announce(`Asking node ${api.node} for its boot status ...`);
      await api.get('/whoami');
      return notBooting(api.node);
    },
  },
  check_certificate_expiration: {
    description: "check that no listener's certificate expires soon",
    options: ['within', 'unit'],
    async run({ api, announce, options: { within = '1', unit = 'weeks' } }) {
      announce(`Will check if certificates on node ${api.node} expire within ${within} ${unit} ...`);
      await api.get(path`/health/checks/certificate-expiration/${within}/${unit.toLowerCase()}`);
      return textReport(`No certificates are expiring within ${within} ${unit}.`);
    },
  },
  check_if_metadata_store_is_initialized: storeIsInitialized,
  check_if_metadata_store_is_initialized_with_data: storeIsInitialized,
  await_online_nodes: {
    description: 'wait until this many nodes are running',
    usage: '<count>',
    waitsForBroker: true,
    async run({ api, announce, timeoutMs }, count = '') {
      if (!/^\d+$/.test(count)) throw new CommandError(ExitCode.usage, 'the count must be a whole number');
      announce(
        `Will wait for at least ${count} nodes to join the cluster of ${api.node}. Timeout: ${timeoutMs / 1000} seconds.`,
      );
      for (const deadlineMs = performance.now() + timeoutMs; ; await sleep(POLL_MS)) {
        const running = (await api.get<Json[]>('/nodes')).filter((node) => node.running).length;
        if (running >= Number(count)) return;
        if (performance.now() >= deadlineMs) {
          throw new CommandError(ExitCode.unavailable, `only ${running} of ${count} nodes are running`);
        }
      }
    },
  },
  restart_vhost: {
    description: 'succeed if a vhost is running; a broker opens each by itself unless its data is damaged',
    async run(invocation) {
      const { api, announce, vhost } = invocation;
      announce(`Trying to restart vhost '${vhost}' on node '${api.node}' ...`);
      const { cluster_state: states } = await api.get(path`/vhosts/${await existingVhost(invocation)}`);
      if (!Object.values(states as Json).includes('running')) {
        throw new CommandError(ExitCode.unavailable, `Vhost '${vhost}' is down. The broker's log says why`);
      }
      return textReport(`Vhost '${vhost}' is already running on node '${api.node}'`);
    },
  },
};

function notBooting(node: string) {
  const line = `RabbitMQ on node ${node} is fully booted (check with is_running), stopped or has not started booting yet`;
  return { lines: [line], json: { result: false } };
}
