// `list`, `show` and `health_check`.
import { path } from '../api-client.ts';
import { type AdminCall, type AdminCommand, type AdminCommands, request } from './command.ts';
import { printList } from './formats.ts';

/** The default columns of each list. One that has none shows every field. */
const LISTS = {
  vhosts: 'name messages',
  users: '',
  permissions: '',
  exchanges: 'name type',
  queues: 'name messages',
  bindings: 'source destination routing_key',
  consumers: '',
  connections: 'name user channels',
  channels: 'name user',
  nodes: 'name type mem_used',
  policies: '',
  operator_policies: '',
  parameters: '',
  vhost_limits: '',
  user_limits: '',
  feature_flags: 'name state',
};
const BY_VHOST = ['exchanges', 'queues', 'bindings', 'consumers'];
const OVERVIEW_COLUMNS = 'rabbitmq_version cluster_name queue_totals.messages object_totals.queues';

async function show(call: AdminCall, route: string, defaultColumns: string): Promise<void> {
  const { depth, format = '', sort, sort_reverse } = call.options;
  const showsAll = depth !== undefined || format.endsWith('json');
  const columns = call.words.length > 0 || showsAll ? call.words : defaultColumns.split(' ').filter(Boolean);
  const query = Object.entries({ columns: columns.join(','), sort, sort_reverse })
    .flatMap(([name, value]) => (value ? path`${name}=${value}` : []))
    .join('&');
  const { body } = await request(call, 'GET', query ? `${route}?${query}` : route);
  printList(call, body.startsWith('[') ? body : `[${body}]`, columns);
}

function list([noun, columns]: [string, string]): [string, AdminCommand] {
  const run = (call: AdminCall): Promise<void> => {
    const { vhost } = call.options;
    const scope = vhost !== undefined && BY_VHOST.includes(noun) ? path`/${vhost}` : '';
    return show(call, `/${noun.replaceAll('_', '-')}${scope}`, columns);
  };
  return [`list ${noun}`, { words: '[column...]', run }];
}

function healthCheck(check: string, field?: string): AdminCommand {
  return {
    ...(field && { required: field }),
    async run(call) {
      await request(call, 'GET', `/health/checks/${check}${field ? path`/${call.fields[field]}` : ''}`);
      call.announce('health check passed');
    },
  };
}

export const listCommands: AdminCommands = {
  ...Object.fromEntries(Object.entries(LISTS).map(list)),
  'show overview': { words: '[column...]', run: (call) => show(call, '/overview', OVERVIEW_COLUMNS) },
  'health_check local_alarms': healthCheck('local-alarms'),
  'health_check cluster_wide_alarms': healthCheck('alarms'),
  'health_check node_is_quorum_critical': healthCheck('node-is-quorum-critical'),
  'health_check port_listener': healthCheck('port-listener', 'port'),
  'health_check protocol_listener': healthCheck('protocol-listener', 'protocol'),
};
