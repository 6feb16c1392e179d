import { type Command, type Commands, existingUser, existingVhost, type Invocation } from '../command.ts';
import { Exit, Failure } from '../failure.ts';
import { printable } from '../output.ts';
import { type Json, path } from '../remote.ts';

interface Listing {
  /** In both, `VHOST` stands for the vhost's name. */
  readonly banner: string;
  readonly route: string;
  readonly columns: string;
  /** Those that can be asked for besides. With none, the command takes no arguments. */
  readonly more?: string;
  readonly announcesTimeout?: true;
  /** Whether a vhost that does not exist is just empty. Scripts count on RabbitMQ's exit code for that. */
  readonly forgivesVhost?: true;
  /** The columns that the API has under other names, or in other forms. */
  rename?(row: Json): Json;
}

function columnsOf({ columns, more }: Listing, asked: string[]): string[] {
  const known = `${columns} ${more}`.split(' ');
  const wanted = asked.flatMap((column) => column.split(',')).filter(Boolean);
  const unknown = wanted.filter((column) => !known.includes(column));
  if (unknown.length === 0) return wanted.length > 0 ? wanted : columns.split(' ');
  throw new Failure(Exit.usage, `Info key(s) ${unknown.join(', ')} are not supported. There are ${known.join(', ')}`);
}

async function rowsOf({ route, forgivesVhost }: Listing, invocation: Invocation): Promise<Json[]> {
  const { remote, vhost } = invocation;
  if (route.includes('VHOST') && !forgivesVhost) await existingVhost(invocation, Exit.data);
  const rows = await remote.lookUp<Json[]>(route.replace('VHOST', path`${vhost}`));
  if (!rows) console.error(`Note: virtual host ${printable(vhost)} does not exist`);
  return rows ?? [];
}

function listing(list: Listing): Command {
  return {
    usage: list.more ? '[column...]' : '',
    async run(invocation, ...asked) {
      const { announce, vhost, timeoutMs } = invocation;
      const columns = columnsOf(list, asked);
      if (list.announcesTimeout) announce(`Timeout: ${(timeoutMs / 1000).toFixed(1)} seconds ...`);
      announce(list.banner.replace('VHOST', () => vhost));
      const rows = await rowsOf(list, invocation);
      return { columns, rows: rows.map((row) => ({ ...row, ...list.rename?.(row) })) };
    },
  };
}

function ofUser(what: string, route: string, columns: string): Command {
  return {
    usage: '<user>',
    async run(invocation: Invocation, user = '') {
      invocation.announce(`Listing ${what} for user "${user}" ...`);
      await existingUser(invocation, user, Exit.unavailable);
      return { columns: columns.split(' '), rows: await invocation.remote.get<Json[]>(path`/users/${user}/` + route) };
    },
  };
}

const inner = (row: Json, key: string): Json => row[key] as Json;
const POLICY_COLUMNS = 'vhost name pattern apply-to definition priority';

export const listCommands: Commands = {
  list_vhosts: listing({
    banner: 'Listing vhosts ...',
    route: '/vhosts',
    columns: 'name',
    more: 'description tags default_queue_type tracing',
  }),
  list_users: listing({
    banner: 'Listing users ...',
    route: '/users',
    columns: 'user tags',
    rename: ({ name }) => ({ user: name }),
  }),
  list_queues: listing({
    banner: 'Listing queues for vhost VHOST ...',
    announcesTimeout: true,
    forgivesVhost: true,
    route: '/queues/VHOST',
    columns: 'name messages',
    more:
      'type durable auto_delete exclusive arguments state policy operator_policy effective_policy_definition consumers ' +
      'exclusive_consumer_tag messages_ready messages_unacknowledged messages_persistent message_bytes ' +
      'message_bytes_ready message_bytes_unacknowledged message_bytes_persistent leader members online',
  }),
  list_exchanges: listing({
    banner: 'Listing exchanges for vhost VHOST ...',
    forgivesVhost: true,
    route: '/exchanges/VHOST',
    columns: 'name type',
    more: 'durable auto_delete internal arguments policy',
  }),
  list_bindings: listing({
    banner: 'Listing bindings for vhost VHOST...',
    forgivesVhost: true,
    route: '/bindings/VHOST',
    columns: 'source_name source_kind destination_name destination_kind routing_key arguments',
    more: 'vhost',
    rename: (row) => ({
      source_name: row.source,
      source_kind: 'exchange',
      destination_name: row.destination,
      destination_kind: row.destination_type,
    }),
  }),
  list_connections: listing({
    banner: 'Listing connections ...',
    route: '/connections',
    columns: 'user peer_host peer_port state',
    more:
      'name pid host port vhost channels protocol auth_mechanism timeout frame_max channel_max client_properties ' +
      'connected_at recv_oct send_oct ssl ssl_protocol ssl_cipher peer_cert_subject peer_cert_issuer peer_cert_validity',
    rename: ({ name }) => ({ pid: name, protocol: '{0,9,1}' }),
  }),
  list_channels: listing({
    banner: 'Listing channels ...',
    route: '/channels',
    columns: 'pid user consumer_count messages_unacknowledged',
    more: 'name connection number vhost transactional confirm messages_uncommitted acks_uncommitted messages_unconfirmed prefetch_count',
    rename: (row) => ({ pid: row.name, connection: inner(row, 'connection_details').name }),
  }),
  list_consumers: listing({
    banner: 'Listing consumers in vhost VHOST ...',
    forgivesVhost: true,
    route: '/consumers/VHOST',
    columns: 'queue_name channel_pid consumer_tag ack_required prefetch_count active arguments',
    more: 'activity_status',
    rename: (row) => ({ queue_name: inner(row, 'queue').name, channel_pid: inner(row, 'channel_details').name }),
  }),
  list_permissions: listing({
    banner: 'Listing permissions for vhost "VHOST" ...',
    route: '/vhosts/VHOST/permissions',
    columns: 'user configure write read',
  }),
  list_topic_permissions: listing({
    banner: 'Listing topic permissions for vhost "VHOST" ...',
    route: '/vhosts/VHOST/topic-permissions',
    columns: 'user exchange write read',
  }),
  list_user_permissions: ofUser('permissions', 'permissions', 'vhost configure write read'),
  list_user_topic_permissions: ofUser('topic permissions', 'topic-permissions', 'vhost exchange write read'),
  list_policies: listing({
    banner: 'Listing policies for vhost "VHOST" ...',
    route: '/policies/VHOST',
    columns: POLICY_COLUMNS,
  }),
  list_operator_policies: listing({
    banner: 'Listing operator policy overrides for vhost "VHOST" ...',
    route: '/operator-policies/VHOST',
    columns: POLICY_COLUMNS,
  }),
  list_global_parameters: listing({
    banner: 'Listing global runtime parameters ...',
    route: '/global-parameters',
    columns: 'name value',
  }),
  list_feature_flags: listing({
    banner: 'Listing feature flags ...',
    route: '/feature-flags',
    columns: 'name state',
    more: 'stability provided_by',
  }),
};
