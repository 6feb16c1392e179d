// Finds the configuration files.
import { lstatSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { isFolder } from '../../runtime/read-bytes.ts';
import { errorCode, errorText } from '../../runtime/startup-error.ts';
import { type Environment, filesAt } from '../../server/config/conf-file.ts';
import type { Entry } from './layers.ts';

export interface ConfigFiles {
  /** A later file overrides an earlier one. */
  readonly paths: string[];
  /** What `enabled_plugins` switches on. Every file overrides it. */
  readonly pluginEntries: Entry[];
  readonly notes: string[];
}

/**
 * The order is the main file, `conf.d/` in `LEVERET_CONFIG_DIR`, `conf.d/` beside an explicitly named file, and then the
 * files in Erlang terms.
 */
export async function findConfigFiles(named: string | undefined, env: Environment): Promise<ConfigFiles> {
  const given = mainFileOf(named, env);
  const found = await finderFor(given, env);
  const namedOrFound = (path: string | undefined, name: string): string[] => (path ? [path] : found(name));

  const main = given ? withExtension(given) : found('rabbitmq.conf');
  const more = namedOrFound(env.RABBITMQ_CONFIG_FILES, 'conf.d');
  const defaults = env.LEVERET_DEFAULTS_FILE ? [env.LEVERET_DEFAULTS_FILE] : [];
  const paths = (await Promise.all([...defaults, ...main, ...more].map(filesAt))).flat();
  const advanced = namedOrFound(env.RABBITMQ_ADVANCED_CONFIG_FILE, 'advanced.config').flatMap(withExtension);
  const isErlang = (path: string): boolean => path.endsWith('.config');
  const erlang = [...advanced, ...found('rabbitmq.config'), ...paths.filter(isErlang)].map((path) => resolve(path));

  const plugins = namedOrFound(env.RABBITMQ_ENABLED_PLUGINS_FILE, 'enabled_plugins').filter(isPresent);
  const read = await Promise.all(
    plugins.map(async (path) => (await import('./plugins-file.ts')).readPluginsFile(path)),
  );
  return {
    paths: [...paths.filter((path) => !isErlang(path)), ...new Set(erlang)],
    pluginEntries: read.flatMap(({ entries }) => entries),
    notes: read.flatMap(({ notes }) => notes),
  };
}

export async function findEnvFiles(named: string | undefined, env: Environment): Promise<string[]> {
  if (env.RABBITMQ_CONF_ENV_FILE) return [env.RABBITMQ_CONF_ENV_FILE].filter(isPresent);
  return (await finderFor(mainFileOf(named, env), env))('rabbitmq-env.conf');
}

const mainFileOf = (named: string | undefined, env: Environment): string | undefined =>
  named || env.LEVERET_CONFIG || env.RABBITMQ_CONFIG_FILE || env.RABBITMQ_CONF_FILE;

/** Returns a function that looks for a file in `LEVERET_CONFIG_DIR` and beside the main file. */
async function finderFor(main: string | undefined, env: Environment): Promise<(name: string) => string[]> {
  const beside = main && ((await isFolder(main)) ? main : dirname(main));
  const folders = new Set([env.LEVERET_CONFIG_DIR, beside].flatMap((folder) => (folder ? resolve(folder) : [])));
  return (name) => [...folders].map((folder) => join(folder, name)).filter(isPresent);
}

/** A broken link counts as present, and an unsearchable folder throws, because skipping either would drop settings. */
function isPresent(path: string): boolean {
  try {
    return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
  } catch (error) {
    if (errorCode(error) === 'ENOTDIR') return false;
    throw new InvalidInput(`${path} cannot be read (${errorText(error)})`);
  }
}

/** RabbitMQ lets the extension be left out. */
function withExtension(path: string): string[] {
  const completed = isPresent(path) ? [] : [`${path}.conf`, `${path}.config`].filter(isPresent);
  return completed.length > 0 ? completed : [path];
}
