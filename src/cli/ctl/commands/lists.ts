import { type Json, path } from '../api-client.ts';
import { type Command, type Commands, existingUser, existingVhost, type Invocation } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';
import { printable } from '../output.ts';

interface Listing {
  readonly description: string;
  /** In the banner and the route, `VHOST` stands for the vhost's name. */
  readonly banner: string;
  readonly route: string;
  readonly columns: string;
  /** The columns that are shown only on request. A listing without any takes no arguments. */
  readonly extraColumns?: string;
  /** RabbitMQ's columns that have no value here. They are empty, so that a script still gets its other columns. */
  readonly emptyColumns?: string;
  readonly announcesTimeout?: true;
  /** Whether a missing vhost gives an empty list and exit code 0, as in RabbitMQ. Scripts rely on that. */
  readonly toleratesMissingVhost?: true;
  /** Whether a row of the API's answer is listed. */
  includes?(row: Json): boolean;
  /** The columns that the API has under other names, or in other forms. */
  derivedColumns?(row: Json): Json;
  /** Adds those of the wanted columns that need another request. */
  addColumns?(rows: Json[], columns: string[], invocation: Invocation): Promise<void>;
}

function columnsOf({ columns, extraColumns, emptyColumns }: Listing, asked: string[]): string[] {
  const known = [columns, extraColumns, emptyColumns].flatMap((names) => names?.split(' ') ?? []);
  const wanted = asked.flatMap((column) => column.split(',')).filter(Boolean);
  const unknown = wanted.filter((column) => !known.includes(column));
  if (unknown.length === 0) return wanted.length > 0 ? wanted : columns.split(' ');
  throw new CommandError(
    ExitCode.usage,
    `Info key(s) ${unknown.join(', ')} are not supported. There are ${known.join(', ')}`,
  );
}

async function rowsOf({ route, toleratesMissingVhost }: Listing, invocation: Invocation): Promise<Json[]> {
  const { api, vhost } = invocation;
  if (route.includes('VHOST') && !toleratesMissingVhost) await existingVhost(invocation, ExitCode.data);
  const rows = await api.getIfExists<Json[]>(route.replace('VHOST', path`${vhost}`));
  if (!rows) console.error(`Note: virtual host ${printable(vhost)} does not exist`);
  return rows ?? [];
}

function listing(list: Listing): Command {
  return {
    description: list.description,
    usage: list.extraColumns && '[column...]',
    helpNote: list.extraColumns && `Default columns: ${list.columns}\nOther columns: ${list.extraColumns}`,
    async run(invocation, ...asked) {
      const { announce, vhost, timeoutMs } = invocation;
      const columns = columnsOf(list, asked);
      if (list.announcesTimeout) announce(`Timeout: ${(timeoutMs / 1000).toFixed(1)} seconds ...`);
      announce(list.banner.replace('VHOST', () => vhost));
      const empty = columns.filter((column) => list.emptyColumns?.split(' ').includes(column));
      if (empty.length > 0) console.error(`Note: Leveret has no value for ${empty.join(', ')}`);
      const rows = (await rowsOf(list, invocation)).filter((row) => list.includes?.(row) ?? true);
      await list.addColumns?.(rows, columns, invocation);
      return { columns, rows: rows.map((row) => ({ ...row, ...list.derivedColumns?.(row) })) };
    },
  };
}

function userListing(what: string, route: string, columns: string): Command {
  return {
    description: `list a user's ${what} in every vhost`,
    usage: '<user>',
    async run(invocation: Invocation, user = '') {
      invocation.announce(`Listing ${what} for user "${user}" ...`);
      await existingUser(invocation, user, ExitCode.unavailable);
      return { columns: columns.split(' '), rows: await invocation.api.get<Json[]>(path`/users/${user}/` + route) };
    },
  };
}

/** The API's name of a protocol, such as `MQTT 3-1-1`, as the Erlang term that rabbitmqctl prints. */
function protocolTermOf(protocol: string): string {
  const [, name = '', version = ''] = /^(.*) (\S+)$/.exec(protocol) ?? [];
  const term = version.includes('.') ? `"${version}"` : `{${version.replaceAll('-', ',')}}`;
  return name.endsWith('AMQP') ? term : `{'${name}',${term}}`;
}

const inner = (row: Json, key: string): Json => row[key] as Json;

async function addExclusiveConsumers(queues: Json[], columns: string[], { api, vhost }: Invocation): Promise<void> {
  if (!columns.includes('exclusive_consumer_pid')) return;
  const consumers = ((await api.getIfExists<Json[]>(path`/consumers/${vhost}`)) ?? []).filter((row) => row.exclusive);
  const channels = new Map(consumers.map((row) => [inner(row, 'queue').name, inner(row, 'channel_details').name]));
  for (const queue of queues) if (queue.exclusive_consumer_tag) queue.exclusive_consumer_pid = channels.get(queue.name);
}

const POLICY_COLUMNS = 'vhost name pattern apply-to definition priority';

export const listCommands: Commands = {
  list_vhosts: listing({
    description: 'list the vhosts',
    banner: 'Listing vhosts ...',
    route: '/vhosts',
    columns: 'name',
    extraColumns: 'description tags default_queue_type tracing protected_from_deletion metadata cluster_state',
  }),
  list_users: listing({
    description: 'list the users and their tags',
    banner: 'Listing users ...',
    route: '/users',
    columns: 'user tags',
    derivedColumns: ({ name }) => ({ user: name }),
  }),
  list_queues: listing({
    description: "list a vhost's queues",
    banner: 'Listing queues for vhost VHOST ...',
    announcesTimeout: true,
    toleratesMissingVhost: true,
    route: '/queues/VHOST',
    columns: 'name messages',
    extraColumns:
      'type durable auto_delete exclusive arguments state policy operator_policy effective_policy_definition consumers ' +
      'exclusive_consumer_tag messages_ready messages_unacknowledged messages_persistent message_bytes ' +
      'message_bytes_ready message_bytes_unacknowledged message_bytes_persistent leader members online ' +
      'consumer_capacity consumer_utilisation head_message_timestamp oldest_ready_age_ms oldest_unacked_age_ms ' +
      'memory messages_ram messages_ready_ram messages_unacknowledged_ram message_bytes_ram ' +
      'pid owner_pid exclusive_consumer_pid',
    emptyColumns: 'disk_reads disk_writes slave_pids synchronised_slave_pids mirror_pids synchronised_mirror_pids',
    derivedColumns: (row) => ({ pid: row.name, owner_pid: (row.owner_pid_details as Json | undefined)?.name }),
    addColumns: addExclusiveConsumers,
  }),
  list_exchanges: listing({
    description: "list a vhost's exchanges",
    banner: 'Listing exchanges for vhost VHOST ...',
    toleratesMissingVhost: true,
    route: '/exchanges/VHOST',
    columns: 'name type',
    extraColumns: 'durable auto_delete internal arguments policy',
  }),
  list_bindings: listing({
    description: "list a vhost's bindings",
    banner: 'Listing bindings for vhost VHOST...',
    toleratesMissingVhost: true,
    route: '/bindings/VHOST',
    columns: 'source_name source_kind destination_name destination_kind routing_key arguments',
    extraColumns: 'vhost',
    derivedColumns: (row) => ({
      source_name: row.source,
      source_kind: 'exchange',
      destination_name: row.destination,
      destination_kind: row.destination_type,
    }),
  }),
  list_connections: listing({
    description: 'list the connections',
    banner: 'Listing connections ...',
    route: '/connections',
    columns: 'user peer_host peer_port state',
    extraColumns:
      'name pid host port vhost channels protocol auth_mechanism timeout frame_max channel_max client_properties container_id ' +
      'connected_at recv_oct send_oct ssl ssl_protocol ssl_cipher peer_cert_subject peer_cert_issuer peer_cert_validity',
    emptyColumns: 'recv_cnt send_cnt send_pend ssl_hash ssl_key_exchange',
    derivedColumns: ({ name, protocol }) => ({ pid: name, protocol: protocolTermOf(String(protocol)) }),
  }),
  list_mqtt_connections: listing({
    description: 'list the MQTT connections',
    banner: 'Listing MQTT connections ...',
    route: '/connections',
    columns: 'client_id conn_name',
    extraColumns: 'connection_state user vhost host port peer_host peer_port protocol ssl ssl_protocol ssl_cipher',
    includes: ({ protocol }) => String(protocol).includes('MQTT'),
    derivedColumns: (row) => ({
      client_id: inner(row, 'client_properties').client_id,
      conn_name: row.name,
      connection_state: row.state,
      protocol: protocolTermOf(String(row.protocol)),
    }),
  }),
  list_stomp_connections: listing({
    description: 'list the STOMP connections',
    banner: 'Listing STOMP connections ...',
    route: '/connections',
    columns: 'conn_name auth_login version',
    extraColumns:
      'connection_state auth_mechanism host port peer_host peer_port protocol channels ssl ssl_protocol ssl_cipher',
    emptyColumns: 'session_id',
    includes: ({ protocol }) => String(protocol).includes('STOMP'),
    derivedColumns: ({ name, user, state, protocol }) => ({
      conn_name: name,
      auth_login: user,
      connection_state: state,
      version: String(protocol).split(' ').at(-1),
      protocol: protocolTermOf(String(protocol)),
    }),
  }),
  list_channels: listing({
    description: 'list the channels',
    banner: 'Listing channels ...',
    route: '/channels',
    columns: 'pid user consumer_count messages_unacknowledged',
    extraColumns:
      'name connection number vhost transactional confirm messages_uncommitted acks_uncommitted messages_unconfirmed prefetch_count',
    derivedColumns: (row) => ({ pid: row.name, connection: inner(row, 'connection_details').name }),
  }),
  list_consumers: listing({
    description: "list a vhost's consumers",
    banner: 'Listing consumers in vhost VHOST ...',
    toleratesMissingVhost: true,
    route: '/consumers/VHOST',
    columns: 'queue_name channel_pid consumer_tag ack_required prefetch_count active arguments',
    extraColumns: 'activity_status',
    derivedColumns: (row) => ({
      queue_name: inner(row, 'queue').name,
      channel_pid: inner(row, 'channel_details').name,
    }),
  }),
  list_permissions: listing({
    description: 'list the permissions in a vhost',
    banner: 'Listing permissions for vhost "VHOST" ...',
    route: '/vhosts/VHOST/permissions',
    columns: 'user configure write read',
  }),
  list_topic_permissions: listing({
    description: 'list the topic permissions in a vhost',
    banner: 'Listing topic permissions for vhost "VHOST" ...',
    route: '/vhosts/VHOST/topic-permissions',
    columns: 'user exchange write read',
  }),
  list_user_permissions: userListing('permissions', 'permissions', 'vhost configure write read'),
  list_user_topic_permissions: userListing('topic permissions', 'topic-permissions', 'vhost exchange write read'),
  list_policies: listing({
    description: "list a vhost's policies",
    banner: 'Listing policies for vhost "VHOST" ...',
    route: '/policies/VHOST',
    columns: POLICY_COLUMNS,
  }),
  list_operator_policies: listing({
    description: "list a vhost's operator policies",
    banner: 'Listing operator policy overrides for vhost "VHOST" ...',
    route: '/operator-policies/VHOST',
    columns: POLICY_COLUMNS,
  }),
  list_global_parameters: listing({
    description: 'list the global parameters',
    banner: 'Listing global runtime parameters ...',
    route: '/global-parameters',
    columns: 'name value',
  }),
  list_feature_flags: listing({
    description: 'list the feature flags',
    banner: 'Listing feature flags ...',
    route: '/feature-flags',
    columns: 'name state',
    extraColumns: 'stability provided_by desc doc_url',
  }),
};
