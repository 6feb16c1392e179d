// RabbitMQ's commands that Leveret does not carry out, and why. docs/ctl-unsupported.md has the same table.

interface Absence {
  readonly names: string;
  readonly reason: string;
  /** Whether what the command asks for is true already, so that a script may go on. */
  readonly succeeds?: true;
}

export const ABSENCES: Record<'ctl' | 'plugins', Absence[]> = {
  ctl: [
    {
      names: 'force_boot force_standalone_khepri_boot reconcile_vhosts',
      reason: 'A node waits for no other when it starts, and opens its vhosts by itself',
      succeeds: true,
    },
    {
      names: 'force_gc reclaim_quorum_memory',
      reason: 'Memory is collected by itself, and before any alarm',
      succeeds: true,
    },
    {
      names: 'rotate_logs rename_cluster_node update_cluster_nodes',
      reason: 'It does nothing in RabbitMQ 4 either',
      succeeds: true,
    },
    {
      names:
        'check_if_node_is_quorum_critical check_if_node_is_mirror_sync_critical ' +
        'check_if_new_quorum_queue_replicas_have_finished_initial_sync check_for_quorum_queues_without_an_elected_leader',
      reason: 'Queues have no replicas and no elections',
      succeeds: true,
    },
    {
      names: 'join_cluster forget_cluster_node change_cluster_node_type discover_peers has_reached_target_cluster_size',
      reason: 'Nodes form a cluster by sharing a PostgreSQL store: start each with --store',
    },
    {
      names: 'quorum_status stream_status coordinator_status metadata_store_status schema_info',
      reason: 'There is no Raft, Khepri or Mnesia',
    },
    {
      names:
        'eval eval_file exec remote_shell observer maybe_stuck runtime_thread_stats erlang_version erlang_cookie_hash ' +
        'erlang_cookie_sources resolve_hostname resolver_info list_unresponsive_queues',
      reason: 'There is no Erlang runtime, and a queue is not a process',
    },
    {
      names:
        'list_policies_with_classic_queue_mirroring list_operator_policies_with_classic_queue_mirroring ' +
        'check_if_cluster_has_classic_queue_mirroring_policy remove_classic_queue_mirroring_from_policies',
      reason: 'Queues are never mirrored. list_policies shows any ha-* keys',
    },
    {
      names: 'reset_stats_db',
      reason: 'There is no statistics database: figures come from the queues, and their history has a fixed size',
    },
    {
      names:
        'environment os_env command_line_arguments certificates cipher_suites tls_versions list_network_interfaces',
      reason: "It is not built. 'leveret config' shows the settings",
    },
    {
      names: 'encode decode encrypt_conf_value decrypt_conf_value list_ciphers list_hashes',
      reason:
        'It is not built. Values that RabbitMQ has encrypted are read. Or keep a secret in a file or a variable, with $(<FILE) or $(NAME)',
    },
    {
      names:
        'log_location log_tail log_tail_stream consume_event_stream list_node_auth_attempt_stats ' +
        'enable_auth_attempt_source_tracking disable_auth_attempt_source_tracking reset_node_auth_attempt_metrics',
      reason:
        'It is not built. The log, on standard output or in log.file, has each refused login with its source. Events go to amq.rabbitmq.event',
    },
    {
      names:
        'report memory_breakdown message_size_stats list_policies_that_match consistent_hash_exchange_ring_state ' +
        'list_deprecated_features check_if_any_deprecated_features_are_used',
      reason: 'It is not built. See status, the lists and the HTTP API, which has /api/nodes/NAME/memory',
    },
    { names: 'autocomplete', reason: "It is not built. 'help' lists the commands" },
  ],
  plugins: [
    { names: 'directories', reason: 'Plugins are built in, and have no folders' },
    { names: 'autocomplete', reason: "It is not built. 'help' lists the commands" },
  ],
};

export function absenceOf(tool: keyof typeof ABSENCES, name: string): Absence | undefined {
  return ABSENCES[tool].find(({ names }) => names.split(' ').includes(name));
}
