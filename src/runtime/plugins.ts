// The RabbitMQ plugins that Leveret knows by name.
import { OPTIONAL_PROTOCOL_NAMES, pluginOf, switchOf } from './protocols.ts';

export const EVENT_PLUGIN = 'rabbitmq_event_exchange';

/** The plugins that are off by default, each with the setting that it stands for. */
export const PLUGIN_SWITCHES: ReadonlyMap<string, string> = new Map([
  [EVENT_PLUGIN, 'leveret.event_exchange'],
  ...OPTIONAL_PROTOCOL_NAMES.map((protocol) => [pluginOf(protocol), switchOf(protocol)] as const),
]);

/** The RabbitMQ plugins whose features Leveret has built in, apart from the protocols. */
export const BUILT_IN_PLUGINS: readonly string[] = [
  'rabbitmq_auth_backend_cache',
  'rabbitmq_auth_backend_http',
  'rabbitmq_auth_backend_oauth2',
  'rabbitmq_auth_mechanism_ssl',
  'rabbitmq_consistent_hash_exchange',
  'rabbitmq_delayed_message_exchange',
  EVENT_PLUGIN,
  'rabbitmq_exchange_federation',
  'rabbitmq_federation',
  'rabbitmq_federation_common',
  'rabbitmq_federation_management',
  'rabbitmq_federation_prometheus',
  'rabbitmq_management',
  'rabbitmq_management_agent',
  'rabbitmq_prometheus',
  'rabbitmq_queue_federation',
  'rabbitmq_shovel',
  'rabbitmq_shovel_management',
  'rabbitmq_shovel_prometheus',
  'rabbitmq_web_dispatch',
];
