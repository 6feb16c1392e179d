import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Environment } from '../../server/config/conf-file.ts';
import type { Entry } from '../../server/config/layers.ts';
import { readBitnamiEntries } from './bitnami.ts';

/** If two variables set one key, the later one here wins. */
const VARIABLES: Record<string, string> = {
  RABBITMQ_DEFAULT_USER: 'default_user',
  RABBITMQ_DEFAULT_PASS: 'default_pass',
  RABBITMQ_DEFAULT_VHOST: 'default_vhost',
  RABBITMQ_NODENAME: 'leveret.node_name',
  RABBITMQ_NODE_IP_ADDRESS: 'leveret.amqp_host',
  RABBITMQ_NODE_PORT: 'leveret.port',
  RABBITMQ_LOG_BASE: 'log.dir',
  LEVERET_HOST: 'leveret.host',
  LEVERET_PORT: 'leveret.port',
  LEVERET_HTTP_PORT: 'leveret.http_port',
  LEVERET_MQTT_PORT: 'leveret.mqtt_port',
  LEVERET_STOMP_PORT: 'leveret.stomp_port',
  LEVERET_WEB_MQTT_PORT: 'leveret.web_mqtt_port',
  LEVERET_WEB_STOMP_PORT: 'leveret.web_stomp_port',
  LEVERET_METRICS_PORT: 'prometheus.tcp.port',
  LEVERET_DATA_DIR: 'leveret.data_dir',
  LEVERET_RABBITMQ_VERSION: 'leveret.rabbitmq_version',
  LEVERET_DEV: 'leveret.dev',
  LEVERET_CLOCK: 'leveret.clock',
  LEVERET_REMOTE_LINKS: 'leveret.remote_links',
  LEVERET_MEMORY: 'leveret.memory',
  LEVERET_STORE: 'leveret.store',
  LEVERET_ADVERTISE: 'leveret.advertise',
  LEVERET_LOG_LEVEL: 'log.console.level',
  LEVERET_DEFINITIONS: 'load_definitions',
  LEVERET_ALLOWED_HOSTS: 'leveret.allowed_hosts',
};

/** The last one holds the Erlang arguments on the command line of `rabbitmq-server`. */
const ERLANG_VARIABLES = [
  'RABBITMQ_SERVER_ERL_ARGS',
  'RABBITMQ_SERVER_START_ARGS',
  'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS',
  'LEVERET_ERLANG_ARGS',
];

/** Variables of older images, each with what to do instead. Ignoring them would leave a broker unprotected. */
const UNSUPPORTED: [name: RegExp, advice: string][] = [
  [/^RABBITMQ_DEFAULT_(USER|PASS)_FILE$/, 'In rabbitmq.conf, write default_user = $(<FILE) or default_pass = $(<FILE)'],
  [
    /^RABBITMQ_(MANAGEMENT_)?SSL_((CACERT|CERT|KEY)_?FILE|DEPTH|VERIFY|FAIL_IF_NO_PEER_CERT)(_FILE)?$/,
    'Put the setting in rabbitmq.conf, under ssl_options or management.ssl',
  ],
  [/^RABBITMQ_(HASHED_PASSWORD|PASSWORD_HASH)(_FILE)?$/, 'Give the user a password_hash in definitions'],
];

export async function readEnvironmentEntries(env: Environment, fileEntries: Entry[]): Promise<Entry[]> {
  for (const [pattern, advice] of UNSUPPORTED) {
    const name = Object.keys(env).find((name) => pattern.test(name) && env[name]);
    if (name) throw new InvalidInput(`${name} is not read. ${advice}`);
  }
  refuseEmptyPasswords(env);
  const plain = Object.entries(VARIABLES).flatMap(([place, key]) => {
    const value = env[place];
    // Kubernetes sets LEVERET_PORT to tcp://… wherever there is a service of that name.
    const isServiceLink = place.endsWith('_PORT') && value?.startsWith('tcp://');
    return value && !isServiceLink ? { key, value, place } : [];
  });
  const erlang = await readErlangEntries(env);
  const bitnami = await readBitnamiEntries(env, [...fileEntries, ...erlang]);
  return [...erlang, ...bitnami, ...logEntriesOf(env.RABBITMQ_LOGS), ...plain];
}

async function readErlangEntries(env: Environment): Promise<Entry[]> {
  const names = ERLANG_VARIABLES.filter((name) => env[name]);
  if (names.length === 0) return [];
  const { erlangEntriesOf } = await import('./erlang-arguments.ts');
  return names.flatMap((name) =>
    erlangEntriesOf(env[name] ?? '', name.startsWith('LEVERET') ? 'the command line' : name),
  );
}

/** `-` is standard output, and anything else a file. */
function logEntriesOf(target: string | undefined): Entry[] {
  const place = 'RABBITMQ_LOGS';
  if (!target) return [];
  if (/^(syslog|exchange):/.test(target)) throw new InvalidInput(`${place} must be - or the path of a file`);
  const settings = target.startsWith('-')
    ? { 'log.console': 'true', 'log.console.stdio': target === '-stderr' ? 'stderr' : 'stdout', 'log.file': 'false' }
    : { 'log.file': target };
  return Object.entries(settings).map(([key, value]) => ({ key, value, place }));
}

/** An empty variable usually counts as unset, but for a password that would mean `guest`. */
function refuseEmptyPasswords(env: Environment): void {
  for (const variable of ['RABBITMQ_DEFAULT_PASS', 'RABBITMQ_PASSWORD']) {
    const names = [variable, `${variable}_FILE`];
    const empty = names.find((name) => env[name] === '');
    if (empty && !names.some((name) => env[name])) {
      throw new InvalidInput(`${empty} is empty. Give it a value, or unset it`);
    }
  }
}
