import { once } from 'node:events';
import { connect } from 'node:net';
import { hostOf } from '../../../runtime/addresses.ts';
import { type Json, path } from '../api-client.ts';
import type { BrokerCommand, Commands, Invocation } from '../command.ts';
import { AppStopped, BrokerUnreachable, CommandError, ExitCode } from '../errors.ts';
import { printable, type Report, textReport } from '../output.ts';
import { readRelease } from '../release.ts';

interface Overview {
  readonly cluster_name: string;
  readonly node: string;
  readonly listeners: { node: string; protocol: string; ip_address: string; port: number }[];
  readonly object_totals: Record<string, number>;
}

const PURPOSES: Record<string, string> = {
  amqp: 'AMQP 0-9-1',
  'amqp/ssl': 'AMQP 0-9-1 over TLS',
  mqtt: 'MQTT',
  'mqtt/ssl': 'MQTT over TLS',
  stomp: 'STOMP',
  'stomp/ssl': 'STOMP over TLS',
  'http/web-mqtt': 'MQTT over WebSockets',
  'https/web-mqtt': 'MQTT over WebSockets and TLS (HTTPS)',
  'http/web-stomp': 'STOMP over WebSockets',
  'https/web-stomp': 'STOMP over WebSockets and TLS (HTTPS)',
  http: 'HTTP API',
  https: 'HTTP API over TLS (HTTPS)',
  'http/prometheus': 'Prometheus exporter API over HTTP',
  'https/prometheus': 'Prometheus exporter API over TLS (HTTPS)',
};

/** The API's overview, without the listeners of other nodes. */
async function overviewOf({ api }: Invocation): Promise<Overview> {
  const overview = await api.get<Overview>('/overview');
  return { ...overview, listeners: overview.listeners.filter(({ node }) => node === overview.node) };
}

const listenerLines = ({ listeners }: Overview): string[] =>
  listeners.map(
    ({ ip_address, port, protocol }) =>
      `Interface: ${ip_address}, port: ${port}, protocol: ${protocol}, purpose: ${PURPOSES[protocol]}`,
  );
const section = (title: string, lines: string[]): string[] => [
  title,
  '',
  ...(lines.length > 0 ? lines : ['(none)']),
  '',
];
const alarmsOf = (node: Json): string[] =>
  ['mem', 'disk_free']
    .filter((resource) => node[`${resource}_alarm`])
    .map((resource) => `${resource} alarm on node ${node.name}`);
const UNITS = new Map(
  Object.entries({ bytes: 1, kb: 1e3, kib: 2 ** 10, mb: 1e6, mib: 2 ** 20, gb: 1e9, gib: 2 ** 30 }),
);

function sizeFormat(unit = 'gb'): (bytes: unknown) => string {
  const unitBytes = UNITS.get(unit.toLowerCase());
  if (!unitBytes) throw new CommandError(ExitCode.usage, `--unit must be one of ${[...UNITS.keys()].join(', ')}`);
  return (bytes) => `${(Number(bytes) / unitBytes).toFixed(unitBytes === 1 ? 0 : 4)} ${unit}`;
}

function notRunning({ api }: Invocation): never {
  throw new CommandError(
    ExitCode.unavailable,
    `RabbitMQ on node ${api.node} is not running: its application is stopped`,
  );
}

/** In the texts, `NODE` stands for the node's name and `ARG` for the argument. */
function healthCheck(description: string, route: string, banner: string, success: string, usage = ''): BrokerCommand {
  return {
    description,
    usage,
    whenAppStopped: notRunning,
    async run({ api, announce }, argument = '') {
      const fill = (text: string): string => text.replace('NODE', () => api.node).replace('ARG', () => argument);
      announce(fill(banner));
      await api.get(route.replace('ARG', () => path`${argument}`));
      return { lines: [fill(success)], json: { result: 'ok', node: api.node, message: fill(success) } };
    },
  };
}

async function status(invocation: Invocation): Promise<Report> {
  const { api, announce } = invocation;
  const sized = sizeFormat(invocation.options.unit);
  announce(`Status of node ${api.node} ...`);
  const overview = await overviewOf(invocation);
  const node = await api.get<Json>(path`/nodes/${overview.node}`);
  const [uptime, plugins, totals] = [
    Math.floor(Number(node.uptime) / 1000),
    node.enabled_plugins as string[],
    overview.object_totals,
  ];
  const lines = [
    ...section('Runtime', [
      `OS PID: ${node.os_pid}`,
      `Uptime (seconds): ${uptime}`,
      'Is under maintenance?: false',
      `RabbitMQ version: ${node.rabbitmq_version}`,
      `Node name: ${node.name}`,
      `Erlang configuration: none; this is ${node.erlang_full_version}`,
    ]),
    ...section('Plugins', ['Enabled plugins:', '', ...plugins.map((plugin) => ` * ${plugin}`)]),
    ...section('Data directory', [`Node data directory: ${node.db_dir || '(in memory)'}`]),
    ...section('Alarms', alarmsOf(node)),
    ...section('Memory', [
      `Total memory used: ${sized(node.mem_used)}`,
      `Memory high watermark setting: ${sized(node.mem_limit)}`,
    ]),
    ...section('Free Disk Space', [
      `Low free disk space watermark: ${sized(node.disk_free_limit)}`,
      `Free disk space: ${sized(node.disk_free)}`,
    ]),
    ...section('Totals', [`Connection count: ${totals.connections}`, `Queue count: ${totals.queues}`]),
    ...section('Listeners', listenerLines(overview)),
  ];
  const json = {
    pid: Number(node.os_pid),
    uptime,
    rabbitmq_version: node.rabbitmq_version,
    data_directory: node.db_dir,
    active_plugins: plugins,
    alarms: alarmsOf(node),
    disk_free: node.disk_free,
    disk_free_limit: node.disk_free_limit,
    totals: { connection_count: totals.connections, queue_count: totals.queues },
    listeners: overview.listeners.map(({ ip_address, ...rest }) => ({ ...rest, interface: ip_address })),
  };
  return { lines, json };
}

async function clusterStatus(invocation: Invocation): Promise<Report> {
  const { api, announce } = invocation;
  announce(`Cluster status of node ${api.node} ...`);
  const [{ cluster_name }, nodes] = await Promise.all([overviewOf(invocation), api.get<Json[]>('/nodes')]);
  const running = nodes.filter((node) => node.running);
  const [names, runningNames] = [nodes, running].map((some) => some.map(({ name }) => String(name))) as [
    string[],
    string[],
  ];
  const vhosts = Object.fromEntries(running.map((node) => [node.name, node.vhosts as string[]]));
  const lines = [
    ...section('Basics', [`Cluster name: ${cluster_name}`]),
    ...section('Disk Nodes', names),
    ...section('Running Nodes', runningNames),
    ...section(
      'Versions',
      running.map((node) => `${node.name}: ${node.erlang_full_version}`),
    ),
    ...section('Alarms', nodes.flatMap(alarmsOf)),
    ...section('Network Partitions', []),
    ...section(
      'Virtual Hosts',
      runningNames.map((name) => `${name}: ${vhosts[name].map(printable).join(', ')}`),
    ),
  ];
  return {
    lines,
    json: {
      cluster_name,
      disk_nodes: names,
      running_nodes: runningNames,
      vhosts,
      alarms: nodes.flatMap(alarmsOf),
      partitions: {},
    },
  };
}

async function portConnectivity(invocation: Invocation): Promise<Report> {
  const { api, announce } = invocation;
  announce(`Testing TCP connections to all active listeners on node ${api.node} using hostname resolution ...`);
  const ports = [...new Set((await overviewOf(invocation)).listeners.map(({ port }) => port))].sort((a, b) => a - b);
  const host = invocation.options.address ?? hostOf(api.url);
  for (const port of ports) {
    const socket = connect({ host, port });
    await once(socket, 'connect').catch((error) => {
      throw new CommandError(
        ExitCode.unavailable,
        `Connection to port ${port} on node ${api.node} failed: ${error.code}`,
      );
    });
    socket.destroy();
  }
  const line = `Successfully connected to ports ${ports.join(', ')} on node ${api.node} (using node hostname resolution)`;
  return { lines: [line], json: { result: 'ok', node: api.node, ports } };
}

const RUNNING = 'RabbitMQ on node NODE is fully booted and running';
const IN_SERVICE = '/health/checks/is-in-service';
const ASKING_FOR_ALARMS = 'Asking node NODE to report any local resource alarms ...';

async function awaitStartup({ api }: Invocation): Promise<void> {
  await api.get(IN_SERVICE).catch((error) => {
    throw error instanceof AppStopped ? new BrokerUnreachable(error.message, false) : error;
  });
}

export const healthCommands: Commands = {
  status: {
    description: "show the node's version, memory, disk, alarms and listeners",
    options: ['unit'],
    run: status,
  },
  cluster_status: {
    description: 'show the nodes, and where each vhost runs',
    run: clusterStatus,
  },
  rebalance: {
    description: 'spread the vhosts evenly over the nodes',
    async run({ api, announce }) {
      announce('Spreading the vhosts evenly over the running nodes ...');
      await api.send('POST', '/rebalance/queues');
    },
  },
  version: {
    description: 'print the RabbitMQ version that the variables and files here ask for',
    async runOffline() {
      const release = await readRelease();
      return { lines: [release], json: { result: 'ok', value: release } };
    },
  },
  await_startup: {
    description: 'wait until the broker is ready',
    waitsForBroker: true,
    run: awaitStartup,
  },
  wait: {
    description: 'wait until the broker is ready; the file is not read',
    usage: '[pid_file]',
    waitsForBroker: true,
    run: awaitStartup,
  },
  ping: {
    ...healthCheck(
      'check that the broker answers',
      IN_SERVICE,
      'Will ping NODE. This only checks if its HTTP port answers.',
      'Ping succeeded',
    ),
    whenAppStopped: () => textReport('Ping succeeded'),
  },
  check_running: healthCheck(
    'check that the broker is in service',
    IN_SERVICE,
    'Checking if RabbitMQ is running on node NODE ...',
    RUNNING,
  ),
  is_running: {
    ...healthCheck('say whether the broker is in service', IN_SERVICE, 'Asking node NODE for its status ...', RUNNING),
    whenAppStopped: ({ api }) => ({
      lines: [`RabbitMQ on node ${api.node} is not running or has not fully booted yet (check with is_booting)`],
      json: { result: false },
    }),
  },
  node_health_check: healthCheck(
    "check the node's health",
    '/healthchecks/node',
    'Checking health of node NODE ...',
    'Health check passed',
  ),
  check_alarms: healthCheck(
    'check that no node has an alarm',
    '/health/checks/alarms',
    ASKING_FOR_ALARMS,
    'Node NODE reported no alarms, local or clusterwide',
  ),
  check_local_alarms: healthCheck(
    'check that this node has no alarm',
    '/health/checks/local-alarms',
    ASKING_FOR_ALARMS,
    'Node NODE reported no local alarms',
  ),
  check_virtual_hosts: healthCheck(
    'check that every vhost is running',
    '/health/checks/virtual-hosts',
    'Checking if all vhosts are running on node NODE ...',
    'Node NODE reported all vhosts as running',
  ),
  check_port_listener: healthCheck(
    'check that there is a listener on a port',
    '/health/checks/port-listener/ARG',
    "Asking node NODE if there's an active listener on port ARG ...",
    'A listener for port ARG is running on node NODE.',
    '<port>',
  ),
  check_protocol_listener: healthCheck(
    'check that there is a listener for a protocol',
    '/health/checks/protocol-listener/ARG',
    "Asking node NODE if there's an active listener for protocol ARG ...",
    'A listener for protocol ARG is running on node NODE.',
    '<protocol>',
  ),
  check_port_connectivity: {
    description: 'check that every listener accepts TCP connections',
    options: ['address'],
    run: portConnectivity,
  },
  listeners: {
    description: "list the node's listeners",
    async run(invocation) {
      invocation.announce(`Asking node ${invocation.api.node} to report its protocol listeners ...`);
      return textReport(...listenerLines(await overviewOf(invocation)));
    },
  },
};
