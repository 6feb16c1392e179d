// Every way in which Leveret is known to differ from RabbitMQ here, and why. Anything else fails the comparison.

/**
 * Each pattern is matched against a path such as `queues.message_stats.publish`: the route's first word, then the keys.
 */
export type FieldRules = readonly (readonly [place: RegExp, reason: string])[];

export const OWN_FIELDS: FieldRules = [
  [/\.leveret_version$/, "Leveret's own version"],
  [/^nodes\.vhosts$/, 'in Leveret a vhost runs on one node'],
  [/^nodes\.mem_(counted|heap_used|heap_limit)$/, "the figures that Leveret's memory alarm uses"],
  [/^queues\.oldest_(ready|unacked)_age_ms$/, 'RabbitMQ does not tell the ages of messages'],
];

/** RabbitMQ must return each of these fields at least once in the run. */
export const SOMETIMES_ABSENT: FieldRules = [
  [/\.message_stats|^vhosts\.(messages|recv_oct|send_oct)/, 'RabbitMQ leaves out a figure until it has moved'],
  [/\.idle_since$/, 'RabbitMQ shows it only once the process has hibernated'],
  [/^queues\.owner_pid_details$/, 'RabbitMQ keeps it out of its lists'],
  [/^connections\./, "RabbitMQ's list by user has only a few fields of each connection"],
];

export const OTHER_TYPES: FieldRules = [
  [/\.reason$/, 'RabbitMQ sometimes gives an Erlang term, and Leveret always a sentence'],
  [/^queues\.properties$/, 'for a message that has none, RabbitMQ gives [] and Leveret {}'],
  [/^connections\.(ssl_|peer_cert_)/, "without TLS they are null, which RabbitMQ turns into '' on one route"],
];

/** Fields whose values may differ. Their names and types are still compared. */
export const OTHER_VALUES: FieldRules = [
  [/\.reason$|^feature-flags\.|\.exchange_types\.description$/, 'Leveret has its own words'],
  [/\.(rate|uptime|idle_since|connected_at|os_pid|db_dir|port|peer_port|recv_oct|send_oct)$/, 'no two runs agree'],
  [/^nodes\.(mem_|disk_|sockets_|processors)/, 'no two processes agree'],
  [/_details\.(avg|avg_rate)$|\.samples\.(sample|timestamp)$/, 'the brokers take their samples at other moments'],
  [/^nodes\.(fd_|memory\.(?!strategy))|\.crypto_lib_version$/, 'they describe the process'],
  [/^queues\.(memory|messages?_.*ram)$/, 'each broker keeps other messages in memory'],
  [/^queues\.consumer_(capacity|utilisation)$/, 'each broker averages over another span'],
  [/\.password_hash$|^auth\.ok$/, 'the salt is random'],
  [/^overview\.object_totals\.exchanges$/, 'see amq.rabbitmq.log, below'],
  [/^global-parameters\.value$/, "the cluster's id is random"],
  [/\.erlang_(full_)?version$/, 'there is no Erlang'],
  [/\.(connection|channel)_(created|closed)$/, 'RabbitMQ counts the connections that its API makes for itself'],
];

/** List items that only one broker has. Each pattern is matched against the path, a space, and the item's identity. */
export const OTHER_ITEMS: FieldRules = [
  [/^exchanges .* amq\.rabbitmq\.log$/, 'Leveret has it in every vhost, and RabbitMQ only in the default one'],
  [/\.exchange_types x-|^nodes\.enabled_plugins /, 'Leveret has its plugins built in'],
  [/clustering|^health\.ports |^global-parameters cluster_tags/, 'there is no cluster'],
  [/\.samples /, "RabbitMQ gives zeros for the time before its start, and Leveret's history begins there"],
  [/^overview\.sample_retention_policies\.detailed /, 'Leveret counts nothing by pairs of objects'],
  [/^feature-flags /, "Leveret leaves out those that are about RabbitMQ's insides"],
  [/^deprecated-features /, 'Leveret deprecates nothing'],
  [/^(extensions|overview\.contexts) /, "they describe RabbitMQ's own web pages"],
  [/^queues .* missing missing$/, 'RabbitMQ lists a default binding even for a queue that does not exist'],
];

/** For each named check, the status that Leveret returns, and why. */
export const OTHER_STATUSES: Record<string, readonly [status: number, reason: string]> = {
  'PUT /vhosts/bad': [400, 'RabbitMQ crashes on an unknown default_queue_type'],
};

/** For these commands, only the exit code and the output that matches the pattern are compared. */
export const OTHER_OUTPUT: Record<string, readonly [compared: RegExp, reason: string]> = {
  'diagnostics ping': [/^Will ping \S+|^Ping.*/gm, 'there is no epmd'],
  'diagnostics check_running --formatter json': [/"message":".*?"/g, 'Leveret adds result and node'],
  'diagnostics check_port_connectivity': [/^Testing.*|^Successfully connected to ports/gm, 'the ports differ'],
  'diagnostics -q listeners': [
    /^Interface: \S+ port: AMQP_PORT, protocol: amqp|protocol: http.*/gm,
    'the ports differ',
  ],
  'ctl status': [
    /^(Status of|Node name|RabbitMQ version|Is under|Connection count|Queue count).*/gm,
    'there is no Erlang',
  ],
  'ctl cluster_status': [
    /^(Cluster status of.*|Running Nodes|Network Partitions|\S+@localhost)$/gm,
    'there is no Erlang',
  ],
  'ctl add_user eve <secret': [/^(Adding|Done).*/gm, 'Leveret prints no prompt into a pipe'],
  'ctl import_definitions FILE': [/^Importing.*|^Successfully/gm, "Leveret's import is over when the command ends"],
};

/** For these commands only the exit code is compared, because Leveret's plugins are built in and its output differs. */
export const EXIT_CODE_ONLY = /^plugins /;
