// Handles the configuration keys that no code has read.
import leven from 'leven';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Entry, Layers } from '../../server/config/layers.ts';

const words = (text: string): string[] => text.trim().split(/\s+/);

/** RabbitMQ's keys that have no effect here, including all keys under them. */
const IGNORED_KEYS = words(`
  amqp1_0 auth_cache auth_http auth_ldap auth_oauth2 aws background_gc_enabled background_gc_target_interval
  channel_max_per_node classic_queue cluster_exchange_limit cluster_formation cluster_keepalive_interval
  cluster_partition_handling cluster_queue_limit cluster_tags collect_statistics
  default_worker_pool_size definitions.hashing definitions.tls
  delegate_count deprecated_features distribution erlang event_exchange exchange_types federation hipe_compile
  initial_frame_max link_max_per_session log memory_monitor_interval message_interceptors
  message_store_shutdown_timeout metadata_store mirroring_sync_batch_size mirroring_sync_max_throughput
  mnesia_table_loading_retry_limit mnesia_table_loading_retry_timeout motd_file mqtt net_ticktime node_tags
  num_acceptors prevent_startup_if_node_was_reset product queue_index_embed_msgs_below queue_leader_locator
  queue_master_locator queue_types quorum_queue raft ranch_connection_max reverse_dns_lookups runtime_parameters
  session_max_per_connection shovel socket_writer ssl_allow_poodle_attack ssl_cert_login_san_index
  ssl_cert_login_san_type ssl_handshake_timeout stomp stream sysmon_handler tcp_listen_options tracing
  vhost_restart_strategy vm_memory_calculation_strategy vm_memory_high_watermark_paging_ratio web_mqtt web_stomp
  management.cors.max_age management.csp management.db_cache_multiplier management.delegate_count
  management.disable_stats management.enable_queue_totals management.headers management.http_log_dir
  management.listener.server management.rates_mode
  management.require_auth_for_api_reference management.restrictions.quorum_queue_replica_operations
  management.sample_retention_policies management_agent prometheus.filter_aggregated_queue_metrics_pattern
  prometheus.path
`);

const IGNORED_TUNING_KEYS = new RegExp(
  `^(ssl_options|(management|prometheus)\\.(tcp|ssl|listener\\.ssl_opts))\\.(${words(`
    backlog bypass_pem_cache compress dh dhfile honor_cipher_order honor_ecc_order idle_timeout
    inactivity_timeout log_alert log_level max_keepalive request_timeout secure_renegotiate
    shutdown_timeout
  `).join('|')})$|^management\\.oauth_|\\.classic_queues\\.ha_\\w+$`,
);

/** Parts of the names of the Erlang settings that guard access. */
const ERLANG_SECURITY_WORDS = words(`
  anonymous auth cors credential default_limits default_pass default_permissions default_policies default_user
  definitions listener login loopback password proxy restrictions ssl tcp_config trust_store
`);

interface SecuritySetting {
  readonly key: RegExp;
  /** The values with which the setting protects nothing, and so can be ignored. */
  readonly harmless?: RegExp;
  readonly advice: string;
}

/** Ignoring one of these settings would let in someone whom it keeps out. */
const SECURITY_SETTINGS: SecuritySetting[] = [
  {
    key: /^(http_dispatch\.)?auth_backends\./,
    harmless: /^(rabbit_auth_backend_)?internal$/,
    advice: 'Remove it, and create the users in Leveret',
  },
  {
    key: /^management\.(oauth_enabled|(oauth_)?disable_basic_auth)$/,
    harmless: /^false$/,
    advice: 'Remove it, and give management tags only to users who may log in with a password',
  },
  {
    key: /^management\.login_session_timeout$/,
    advice: 'Remove it if a login to the console may last until its tab is closed',
  },
  {
    key: /^credential_validator\./,
    harmless: /^rabbit_credential_validator_accept_everything$/,
    advice: 'Remove it, and check passwords before they are set',
  },
  { key: /^proxy_protocol$/, harmless: /^false$/, advice: 'Turn it off, here and in the proxy' },
  { key: /^tcp_listen_options\.(ip|ifaddr)$/, advice: 'Give the address in listeners.tcp.default = ADDRESS:PORT' },
  { key: /^(ssl_options|management\.listener\.ssl_opts)$/, harmless: /^none$/, advice: 'Remove it' },
  {
    key: /^trust_store\.|^(ssl_options|management\.listener\.ssl_opts)\.(crl_|psk_identity|cert$|key\.)/,
    harmless: /^false$/,
    advice: 'Remove it, and use certfile, keyfile and a cacertfile whose certificates may all log in',
  },
  { key: /^definitions\.https\./, advice: 'Download the definitions, and name the file in load_definitions' },
  {
    key: new RegExp(`^erlang\\..*(${ERLANG_SECURITY_WORDS.join('|')})`),
    advice: 'Move the setting to rabbitmq.conf',
  },
  {
    key: /^erlang\.rabbit\.tcp_listen_options$/,
    harmless: /^(?!.*\b(ip|ifaddr)\b)/s,
    advice: 'Give the address in listeners.tcp.default = ADDRESS:PORT',
  },
];

/** Returns a warning about keys that have no effect. Throws for a security setting or a misspelt key. */
export function checkUnusedKeys(layers: Layers): string[] {
  const ignored = layers.unused.filter((entry) => {
    const { key, value, place } = entry;
    const securitySetting = SECURITY_SETTINGS.find((candidate) => candidate.key.test(key));
    if (securitySetting?.harmless?.test(value)) return false;
    if (securitySetting) {
      throw new InvalidInput(
        `${place}: Leveret does not support ${key}, and will not start with less protection than it asks for. ${securitySetting.advice}`,
      );
    }
    if (IGNORED_TUNING_KEYS.test(key) || IGNORED_KEYS.some((known) => key === known || key.startsWith(`${known}.`)))
      return true;
    throw misspelt(entry, [...layers.knownKeys, ...IGNORED_KEYS]);
  });
  return ignored.length > 0 ? [`These settings have no effect here: ${ignored.map(({ key }) => key).join(', ')}`] : [];
}

function misspelt({ key, place }: Entry, known: string[]): InvalidInput {
  const lastPart = key.split('.').at(-1) as string;
  const ranked = known
    .map((candidate) => candidate.replace(/NAME$/, () => lastPart))
    .filter((candidate) => candidate !== key)
    .map((candidate) => ({ candidate, distance: leven(key.toLowerCase(), candidate) }))
    .sort((a, b) => a.distance - b.distance);
  const [nearest] = ranked;
  const suggestion =
    nearest && nearest.distance <= Math.max(2, key.length / 3) ? ` Did you mean ${nearest.candidate}?` : '';
  return new InvalidInput(`${place}: there is no setting ${key}.${suggestion}`);
}
