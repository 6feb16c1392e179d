// Which configuration files there are.
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { isFolder } from '../runtime/read-bytes.ts';
import { BUILT_IN_PLUGINS } from '../runtime/version.ts';
import { type Environment, filesAt } from './conf-file.ts';

export interface ConfigFiles {
  /** The later over the earlier. */
  readonly paths: string[];
  readonly notes: string[];
}

const PROTECTIVE_TERM =
  /\b(auth_\w+|ssl\w*|\w*listeners?|tcp_config|default_pass|default_user|proxy_protocol)\b|loopback_users\s*,\s*\[\s*</;

/** The main file, then `conf.d/` in `LEVERET_CONFIG_DIR`, then `conf.d/` beside a file that is named. */
export async function findConfigFiles(named: string | undefined, env: Environment): Promise<ConfigFiles> {
  const given = named || env.LEVERET_CONFIG || env.RABBITMQ_CONFIG_FILE;
  const beside = given && ((await isFolder(given)) ? given : dirname(given));
  const folders = new Set([env.LEVERET_CONFIG_DIR, beside].flatMap((folder) => (folder ? resolve(folder) : [])));
  const found = (name: string): string[] => [...folders].map((folder) => join(folder, name)).filter(existsSync);
  // RabbitMQ lets the extension be left out.
  const main = given
    ? [!existsSync(given) && existsSync(`${given}.conf`) ? `${given}.conf` : given]
    : found('rabbitmq.conf');
  const more = env.RABBITMQ_CONFIG_FILES ? [env.RABBITMQ_CONFIG_FILES] : found('conf.d');
  const defaults = env.LEVERET_DEFAULTS_FILE ? [env.LEVERET_DEFAULTS_FILE] : [];
  const paths = (await Promise.all([...defaults, ...main, ...more].map(filesAt))).flat();

  const advanced = env.RABBITMQ_ADVANCED_CONFIG_FILE ? [env.RABBITMQ_ADVANCED_CONFIG_FILE] : found('advanced.config');
  const notes = await Promise.all([
    ...[...advanced, ...found('rabbitmq.config')].map(notesOnErlangTerms),
    ...found('enabled_plugins').map(notesOnPlugins),
  ]);
  return { paths, notes: notes.flat() };
}

async function termsIn(path: string): Promise<string> {
  const { readLooseText } = await import('../runtime/text-file.ts');
  return (await readLooseText(path)).replace(/%.*/g, '');
}

async function notesOnErlangTerms(path: string): Promise<string[]> {
  const terms = await termsIn(path);
  if (PROTECTIVE_TERM.test(terms)) {
    throw new InvalidInput(
      `${path} has settings for listeners or logins in Erlang terms, which Leveret does not read. Move them to rabbitmq.conf`,
    );
  }
  return /\w/.test(terms) ? [`${path} is in Erlang terms, and is not read`] : [];
}

async function notesOnPlugins(path: string): Promise<string[]> {
  const missing = (await termsIn(path)).match(/\w+/g)?.filter((plugin) => !BUILT_IN_PLUGINS.includes(plugin)) ?? [];
  return missing.length > 0 ? [`Leveret does not have these plugins: ${missing.join(', ')}`] : [];
}
