import { type Command, type Commands, existingUser, existingVhost, type Invocation } from '../command.ts';
import { Exit, Failure } from '../failure.ts';
import { type Json, path } from '../remote.ts';

interface Listing {
  /** In it, `VHOST` stands for the vhost's name. */
  readonly banner: string;
  readonly route: string;
  readonly columns: string;
  /** Those that can be asked for besides. With none, the command takes no arguments. */
  readonly more?: string;
  /** The columns that the API has under other names. */
  rename?(row: Json): Json;
}

function listing({ banner, route, columns, more, rename }: Listing): Command {
  return {
    usage: more ? '[column...]' : '',
    async run(invocation, ...asked) {
      const known = `${columns} ${more}`.split(' ');
      const wanted = asked.flatMap((column) => column.split(',')).filter(Boolean);
      const unknown = wanted.filter((column) => !known.includes(column));
      if (unknown.length > 0)
        throw new Failure(
          Exit.usage,
          `Info key(s) ${unknown.join(', ')} are not supported. There are ${known.join(', ')}`,
        );
      for (const line of banner.split('\n')) invocation.announce(line.replace('VHOST', () => invocation.vhost));
      const vhost = route.includes('VHOST') ? path`${await existingVhost(invocation)}` : '';
      const rows = await invocation.remote.get<Json[]>(route.replace('VHOST', vhost));
      return {
        columns: wanted.length > 0 ? wanted : columns.split(' '),
        rows: rows.map((row) => ({ ...row, ...rename?.(row) })),
      };
    },
  };
}

function ofUser(what: string, route: string, columns: string): Command {
  return {
    usage: '<user>',
    async run(invocation: Invocation, user = '') {
      invocation.announce(`Listing ${what} for user "${user}" ...`);
      await existingUser(invocation, user);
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
    banner: 'Timeout: 60.0 seconds ...\nListing queues for vhost VHOST ...',
    route: '/queues/VHOST',
    columns: 'name messages',
    more:
      'type durable auto_delete exclusive arguments state policy operator_policy effective_policy_definition consumers ' +
      'exclusive_consumer_tag messages_ready messages_unacknowledged messages_persistent message_bytes ' +
      'message_bytes_ready message_bytes_unacknowledged message_bytes_persistent leader members online',
  }),
  list_exchanges: listing({
    banner: 'Listing exchanges for vhost VHOST ...',
    route: '/exchanges/VHOST',
    columns: 'name type',
    more: 'durable auto_delete internal arguments policy',
  }),
  list_bindings: listing({
    banner: 'Listing bindings for vhost VHOST...',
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
    rename: ({ name }) => ({ pid: name }),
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
