// What becomes of each key of RabbitMQ's that no code reads. Keys are regular expressions, in which a dot is a dot and
// `*` is any one part. Each stands for the keys under it too. docs/configuration-unsupported.md has the same tables.

export interface Refusal {
  readonly keys: string;
  /** The values with which the setting changes nothing. */
  readonly harmless?: RegExp;
  readonly advice: string;
}

const TLS = '(ssl_options|management.listener.ssl_opts|web_(mqtt|stomp).ssl)';
const HTTP = '(management|prometheus|web_mqtt|web_stomp).(tcp|ssl|listener|listener.ssl_opts)';

/** The only keys of the login back ends that may stay unread. They are for a login page, or tune TLS or Erlang. */
export const LOGIN_TUNING = `
  auth_oauth2(.oauth_providers.*)?.(token|authorization|end_session)_endpoint auth_cache.cache_module
  auth_http.ssl_options.(client_renegotiation|dh|dhfile|honor_(cipher|ecc)_order|log_alert|reuse_sessions)
  auth_http.ssl_options.secure_renegotiate`;

/** Ignoring one of these would let in someone whom it keeps out. */
export const GUARDS: Refusal[] = [
  {
    keys: 'auth_backends http_dispatch.auth_backends',
    harmless: /^(rabbit_auth_backend_)?internal$/,
    advice: 'Remove it, and create the users in Leveret',
  },
  { keys: 'auth_cache auth_http auth_oauth2', advice: 'Check its spelling, and that auth_backends names its back end' },
  {
    keys: 'management.(oauth_enabled|oauth_disable_basic_auth|disable_basic_auth)',
    harmless: /^false$/,
    advice: 'Remove it, and give management tags only to users who may log in with a password',
  },
  {
    keys: 'management.login_session_timeout',
    advice: 'Remove it if a login to the console may last until its tab is closed',
  },
  {
    keys: 'credential_validator',
    harmless: /^rabbit_credential_validator_accept_everything$/,
    advice: 'Remove it, and check passwords before they are set',
  },
  {
    keys: 'proxy_protocol (web_)?(mqtt|stomp).proxy_protocol',
    harmless: /^false$/,
    advice: 'Turn it off, here and in the proxy',
  },
  {
    keys: '((mqtt|stomp).)?tcp_listen_options.(ip|ifaddr)',
    advice: 'Give the address in listeners.tcp.default = ADDRESS:PORT',
  },
  { keys: `${TLS}$`, harmless: /^none$/, advice: 'Remove it' },
  {
    keys: `trust_store ${TLS}.(crl_\\w+|psk_identity|cert|key)`,
    harmless: /^false$/,
    advice: 'Remove it, and use certfile, keyfile and a cacertfile whose certificates may all log in',
  },
  { keys: 'erlang.ssl.protocol_version', advice: 'List the versions in ssl_options.versions' },
  { keys: 'definitions.https', advice: 'Download the definitions, and name the file in load_definitions' },
];

/** Ignoring one of these would change what clients or operators get. */
export const UNSUPPORTED: Refusal[] = [
  {
    keys: 'runtime_parameters.limits',
    harmless: /^infinity$/,
    advice: "Remove it. A vhost's max-queues and a user's max-channels set limits",
  },
  { keys: 'default_consumer_prefetch.global', harmless: /^false$/, advice: 'Write {false, COUNT}, for each consumer' },
  { keys: 'prevent_startup_if_node_was_reset', harmless: /^false$/, advice: 'Remove it if an empty store may start' },
  {
    keys: 'message_interceptors.outgoing.timestamp.enabled',
    harmless: /^false$/,
    advice: 'Remove it if no consumer reads x-opt-rabbitmq-sent-time',
  },
  {
    keys: 'erlang.rabbitmq_shovel.shovels',
    advice: 'Static shovels are not read. Put each in the definitions, as a parameter',
  },
  { keys: 'shovel.operating_mode', harmless: /^standard$/, advice: 'Remove it' },
  { keys: 'log.(syslog|journald)$', harmless: /^false$/, advice: 'Collect standard output, or set log.file' },
  { keys: 'log.*.file management.http_log_dir', harmless: /^(false|none)$/, advice: 'There is one log: set log.file' },
  { keys: 'event_exchange.protocol', harmless: /^amqp_0_9_1$/, advice: 'Remove it' },
];

/** These change nothing here, for the reason that each row starts with. */
export const MEANINGLESS: Record<string, string> = {
  'tunes the Erlang runtime': `
    background_gc_\\w+ credentials_obfuscation(_\\w+)? credit_flow_default_credit default_worker_pool_size delegate_count
    distributed_cookie distribution erlang hipe_compile memory_monitor_interval net_ticktime nodename num_acceptors
    socket_writer ssl_apps sysmon_handler vhost_restart_strategy vm_memory_calculation_strategy
    management.(db_cache_multiplier|delegate_count)`,
  'is for clustering, which Leveret does through PostgreSQL': `
    aws cluster_(formation|keepalive_interval|nodes|partition_handling) metadata_store mirroring_sync_\\w+
    mnesia_table_loading_\\w+ queue_(leader|master)_locator quorum_queue raft
    default_policies.operator.*.classic_queues.ha_\\w+
    management.restrictions.quorum_queue_replica_operations`,
  "tunes RabbitMQ's storage": `
    classic_queue definitions.hashing fhc_\\w+ message_store_shutdown_timeout msg_store_\\w+ queue_index_\\w+
    vm_memory_high_watermark_paging_ratio`,
  'is for a protocol or a plugin that Leveret lacks': `
    amqp1_0 auth_ldap
    shovel.local stream tracing`,
  "tunes how RabbitMQ's federation links shut down": 'federation',
  'tunes sockets, TLS or HTTP, which Node does itself': `
    tcp_listen_options ssl_allow_poodle_attack ssl_handshake_timeout management.listener.server
    (ssl_options|${HTTP}).(backlog|bypass_pem_cache|compress|dh|dhfile|eccs|honor_(cipher|ecc)_order|log_alert|log_level)
    (ssl_options|${HTTP}).(max_keepalive|secure_renegotiate|(idle|inactivity|request|shutdown)_timeout)
    mqtt.(retained_message_store_dets_sync_interval|ssl_cert_login_san_(type|index))
    (mqtt|stomp).(num_acceptors|tcp_listen_options)
    web_(mqtt|stomp).(cowboy_opts|num_acceptors|use_file_handle_cache|ws_opts)
    management.cors.max_age`,
  'tunes the collecting of statistics, which here are always kept, with a history of fixed size': `
    collect_statistics management_agent management.(disable_stats|enable_queue_totals|rates_mode)
    management.sample_retention_policies prometheus.filter_aggregated_queue_metrics_pattern track_auth_attempt_source`,
  "is for RabbitMQ's web pages and banner, or only labels what they show": `
    cluster_tags node_tags motd_file product reverse_dns_lookups management.(csp|headers|oauth_\\w+)
    management.require_auth_for_api_reference`,
  "is for the categories or the layout of RabbitMQ's log": `
    log_levels log.(error_logger_format_depth|summarize_process_state) log.(console|file).formatter.*
    log.console.(use_colors|color_esc_seqs) log.(?!console|file)*.*`,
  'matters only beside a setting that is not given, or that stops the start': `
    config_entry_decoder definitions.tls ssl_cert_login_san_(index|type) deprecated_features.permit`,
};

export const patternsIn = (keys: string): string[] => keys.trim().split(/\s+/);

/** The row that stops the start for this key, unless its value is harmless. */
export function refusalFor(key: string): Refusal | undefined {
  return [...GUARDS, ...UNSUPPORTED].find(({ keys }) => isAmong(keys, key));
}

export function isAmong(keys: string, key: string): boolean {
  const source = patternsIn(keys).join('|').replaceAll('.', '\\.').replaceAll('*', '[^.]+');
  return new RegExp(`^(${source})(\\.|$)`).test(key);
}
