// The variables of Bitnami's RabbitMQ image.
import { GUEST } from '../../auth/users.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { type Environment, readValueFile } from '../../server/config/conf-file.ts';
import type { Entry } from '../../server/config/layers.ts';

/** The user that Bitnami's image creates when it is given only a password. */
const DEFAULT_USERNAME = 'user';
const DEFAULT_DEFINITIONS_FILE = '/app/load_definition.json';

const KEYS: Record<string, string> = {
  RABBITMQ_USERNAME: 'default_user',
  RABBITMQ_PASSWORD: 'default_pass',
  RABBITMQ_VHOST: 'default_vhost',
  RABBITMQ_VHOSTS: 'leveret.vhosts',
  RABBITMQ_NODE_PORT_NUMBER: 'leveret.port',
  RABBITMQ_MANAGER_BIND_IP: 'management.tcp.ip',
  RABBITMQ_MANAGEMENT_BIND_IP: 'management.tcp.ip',
  RABBITMQ_MANAGER_PORT_NUMBER: 'management.tcp.port',
  RABBITMQ_MANAGEMENT_PORT_NUMBER: 'management.tcp.port',
};

const OFFICIAL_NAMES: Record<string, string> = {
  RABBITMQ_USERNAME: 'RABBITMQ_DEFAULT_USER',
  RABBITMQ_PASSWORD: 'RABBITMQ_DEFAULT_PASS',
};

/** `fileEntries` are the settings of the configuration files, which may hold the other half of a login. */
export async function readBitnamiEntries(env: Environment, fileEntries: Entry[]): Promise<Entry[]> {
  const entries: Entry[] = [];
  const add = (key: string, value: string, place: string): void => void entries.push({ key, value, place });
  const latest = (key: string): string | undefined =>
    [...fileEntries, ...entries].findLast((entry) => entry.key === key)?.value;

  for (const [name, key] of Object.entries(KEYS)) {
    const value = await variable(env, name);
    if (value === undefined) continue;
    checkAgreement(env, name, value);
    add(key, value, name);
  }

  const isGiven = (name: string): boolean => entries.some(({ place }) => place === name);
  const namesOtherThanGuest = isGiven('RABBITMQ_USERNAME') && latest('default_user') !== GUEST.username;
  if (namesOtherThanGuest && !(env.RABBITMQ_DEFAULT_PASS || latest('default_pass'))) {
    throw new InvalidInput("RABBITMQ_USERNAME needs RABBITMQ_PASSWORD, or that user's password would be 'guest'");
  }
  if (isGiven('RABBITMQ_PASSWORD') && !latest('default_user'))
    add('default_user', DEFAULT_USERNAME, 'RABBITMQ_PASSWORD');

  if ((await booleanVariable(env, 'RABBITMQ_MANAGEMENT_ALLOW_WEB_ACCESS')) === false) {
    const restricted = env.RABBITMQ_DEFAULT_USER || (latest('default_user') ?? GUEST.username);
    add(`loopback_users.${restricted}`, 'true', 'RABBITMQ_MANAGEMENT_ALLOW_WEB_ACCESS');
  }
  if (await booleanVariable(env, 'RABBITMQ_ENABLE_LDAP')) add('auth_backends.1', 'ldap', 'RABBITMQ_ENABLE_LDAP');
  if (await booleanVariable(env, 'RABBITMQ_LOAD_DEFINITIONS')) {
    add('load_definitions', env.RABBITMQ_DEFINITIONS_FILE || DEFAULT_DEFINITIONS_FILE, 'RABBITMQ_LOAD_DEFINITIONS');
  }
  return entries;
}

/** The content of the file that `NAME_FILE` names, or else the value of `NAME`. */
async function variable(env: Environment, name: string): Promise<string | undefined> {
  const file = env[`${name}_FILE`];
  if (!file) return env[name] || undefined;
  const value = await readValueFile(file, `${name}_FILE`);
  if (value === '') throw new InvalidInput(`${name}_FILE names an empty file`);
  return value;
}

async function booleanVariable(env: Environment, name: string): Promise<boolean | undefined> {
  const value = await variable(env, name);
  if (value === undefined) return undefined;
  if (!/^(yes|true|1|no|false|0)$/i.test(value)) throw new InvalidInput(`${name} must be yes or no, not '${value}'`);
  return /^(yes|true|1)$/i.test(value);
}

/** The official image and Bitnami's each read their own variable, so differing values leave the login ambiguous. */
function checkAgreement(env: Environment, name: string, value: string): void {
  const official = OFFICIAL_NAMES[name];
  if (official && env[official] && env[official] !== value) {
    throw new InvalidInput(`${name} and ${official} differ, and both describe the first user. Unset one of them`);
  }
}
