// The names that rabbitmq.conf has for the settings of RabbitMQ's Erlang applications.

/** An application that is not here gets the prefix `erlang.APPLICATION.`. */
const PREFIXES = new Map([
  ['rabbit', ''],
  ['rabbitmq_management', 'management.'],
  ['rabbitmq_management_agent', 'management_agent.'],
  ['rabbitmq_prometheus', 'prometheus.'],
  ['rabbitmq_web_dispatch', 'http_dispatch.'],
  ['rabbitmq_event_exchange', 'event_exchange.'],
  ['rabbitmq_mqtt', 'mqtt.'],
  ['rabbitmq_stomp', 'stomp.'],
  ['rabbitmq_web_mqtt', 'web_mqtt.'],
  ['rabbitmq_web_stomp', 'web_stomp.'],
  ['rabbitmq_trust_store', 'trust_store.'],
  ['rabbitmq_auth_backend_cache', 'auth_cache.'],
  ['rabbitmq_auth_backend_http', 'auth_http.'],
  ['rabbitmq_auth_backend_oauth2', 'auth_oauth2.'],
]);

/** Each is tried in turn on a setting's path. A path that none matches is already the key. */
const RENAMES: [path: RegExp, key: string][] = [
  [/^(mqtt\.|stomp\.|)(tcp|ssl)_listeners/, '$1listeners.$2'],
  [/^(\w+\.|)num_(tcp|ssl)_acceptors$/, '$1num_acceptors.$2'],
  [/^stomp\.default_user\.login$/, 'stomp.default_user'],
  [/^stomp\.default_user\.passcode$/, 'stomp.default_pass'],
  [/^definitions\.local_path$/, 'definitions.local.path'],
  [/^definitions\.url$/, 'definitions.https.url'],
  [/^definitions\.hashing_algorithm$/, 'definitions.hashing.algorithm'],
  [/^definitions\.ssl_options/, 'definitions.tls'],
  [/^permit_deprecated_features/, 'deprecated_features.permit'],
  [/^product_(name|version)$/, 'product.$1'],
  [/^(classic|quorum|stream)_queues_enabled$/, 'queue_types.$1.enabled'],
  [/^local_random_exchange_enabled$/, 'exchange_types.local_random.enabled'],
  [/^quorum_(relaxed_checks_on_redeclaration)$/, 'quorum_queue.property_equivalence.$1'],
  [/^erlang\.rabbitmq_shovel\.(?=topology|operating_mode)/, 'shovel.'],
  [/^log_root$/, 'log.dir'],
  [/^log\.(\w+)\.enabled$/, 'log.$1'],
  [/^log\.file\.file$/, 'log.file'],
  [/^log\.file\.(date|size|count|compress)$/, 'log.file.rotation.$1'],
  [/^log\.categories\./, 'log.'],
  [/^(management|prometheus|web_mqtt|web_stomp)\.(tcp|ssl)_config(\.cowboy_opts|\.ssl_opts)?/, '$1.$2'],
  [/^management\.listener\.cowboy_opts/, 'management.listener.server'],
  [/^management\.max_http_body_size$/, 'management.http.max_body_size'],
  [/^management\.cors_/, 'management.cors.'],
  [/^management\.content_security_policy$/, 'management.csp.policy'],
  [/^management\.strict_transport_security$/, 'management.hsts.policy'],
  [/^management\.disable_management_stats$/, 'management.disable_stats'],
  [/^(default_(?:limits|policies)\..*\.(?:max|message|delivery|apply))-(\w+)$/, '$1_$2'],
  [/^auth_cache\.cache_module_args\.1$/, 'auth_cache.cache_ttl'],
  [/^auth_http\.ssl_hostname_verification$/, 'auth_http.ssl_options.hostname_verification'],
  [/^auth_http\.ssl_options\.server_name_indication$/, 'auth_http.ssl_options.sni'],
  [/^(auth_oauth2\.(?:.*\.)?)extra_scopes_source$/, '$1additional_scopes_key'],
  [/^auth_oauth2\.key_config\.(?=default_key|signing_keys|jwks_ur[li]|algorithms)/, 'auth_oauth2.'],
  [/^auth_oauth2\.key_config\./, 'auth_oauth2.https.'],
];

export const APPLICATIONS = [...PREFIXES.keys()];

export const hasKeys = (application: string): boolean => PREFIXES.has(application);

export const pathOf = (application: string, name: string): string =>
  (PREFIXES.get(application) ?? `erlang.${application}.`) + name;

export const keyOf = (path: string): string => RENAMES.reduce((key, [from, to]) => key.replace(from, to), path);
