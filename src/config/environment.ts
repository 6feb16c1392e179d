import { InvalidInput } from '../runtime/invalid-input.ts';
import type { Environment } from './conf-file.ts';
import type { Entry } from './layers.ts';

/** The later over the earlier. */
const VARIABLES: Record<string, string> = {
  RABBITMQ_DEFAULT_USER: 'default_user',
  RABBITMQ_DEFAULT_PASS: 'default_pass',
  RABBITMQ_DEFAULT_VHOST: 'default_vhost',
  RABBITMQ_NODENAME: 'leveret.node_name',
  RABBITMQ_NODE_IP_ADDRESS: 'leveret.amqp_host',
  RABBITMQ_NODE_PORT: 'leveret.port',
  LEVERET_HOST: 'leveret.host',
  LEVERET_PORT: 'leveret.port',
  LEVERET_HTTP_PORT: 'leveret.http_port',
  LEVERET_METRICS_PORT: 'prometheus.tcp.port',
  LEVERET_DATA_DIR: 'leveret.data_dir',
  LEVERET_DEV: 'leveret.dev',
  LEVERET_CLOCK: 'leveret.clock',
  LEVERET_MEMORY: 'leveret.memory',
  LEVERET_STORE: 'leveret.store',
  LEVERET_ADVERTISE: 'leveret.advertise',
  LEVERET_LOG_LEVEL: 'log.console.level',
  LEVERET_DEFINITIONS: 'load_definitions',
  LEVERET_ALLOWED_HOSTS: 'leveret.allowed_hosts',
};

/** RabbitMQ's image once took these, and now refuses them too. Ignored, they would leave a broker open. */
const WITHDRAWN =
  /^RABBITMQ_(DEFAULT_(USER|PASS)_FILE|(MANAGEMENT_)?SSL_(CACERTFILE|CERTFILE|KEYFILE|VERIFY|FAIL_IF_NO_PEER_CERT))$/;
const ERLANG_FLAGS = ['RABBITMQ_SERVER_START_ARGS', 'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS'];
const ERLANG_SETTING = /(?:^|\s)-(rabbit\w*)\s+(\w+)\s+(.*?)(?=\s+[-+]\w|\s*$)/gs;
const SAME_AS_KEYS = [
  'load_definitions',
  'heartbeat',
  'channel_max',
  'frame_max',
  'max_message_size',
  'consumer_timeout',
];

export function entriesOf(env: Environment): Entry[] {
  const withdrawn = Object.keys(env).find((name) => WITHDRAWN.test(name) && env[name]);
  if (withdrawn) {
    throw new InvalidInput(`${withdrawn} is not read, here or by RabbitMQ 4. Put the setting in rabbitmq.conf`);
  }
  const plain = Object.entries(VARIABLES).flatMap(([place, key]) => {
    const value = env[place];
    // Kubernetes sets LEVERET_PORT to tcp://… wherever there is a service of that name.
    return value && !value.startsWith('tcp://') ? { key, value, place } : [];
  });
  return [...ERLANG_FLAGS.flatMap((place) => erlangEntries(env[place] ?? '', place)), ...plain];
}

function erlangEntries(flags: string, place: string): Entry[] {
  return [...flags.matchAll(ERLANG_SETTING)].map(([, application, name = '', term = '']) => {
    const value = term.replace(/^[\\'"]+|[\\'"]+$/g, '');
    if (name === 'loopback_users' && value === '[]') return { key: name, value: 'none', place };
    return { key: SAME_AS_KEYS.includes(name) ? name : `erlang.${application}.${name}`, value, place };
  });
}
