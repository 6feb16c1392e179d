// Finds the configuration files.
import { lstatSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { isFolder } from '../../runtime/read-bytes.ts';
import { errorCode, errorText } from '../../runtime/startup-error.ts';
import { BUILT_IN_PLUGINS } from '../../runtime/version.ts';
import { type Environment, filesAt } from '../../server/config/conf-file.ts';

export interface ConfigFiles {
  /** A later file overrides an earlier one. */
  readonly paths: string[];
  readonly notes: string[];
}

/** A kind of file that RabbitMQ reads and Leveret does not. Any setting in one might guard access. */
interface UnsupportedFormat {
  readonly comment: RegExp;
  /** Matches a file that sets nothing, once comments and white space are removed. */
  readonly empty: RegExp;
  readonly advice: string;
}

const ERLANG_TERMS: UnsupportedFormat = {
  comment: /%.*/g,
  empty: /^(\[(\{\w+,\[\]\},?)*\]\.?)?$/,
  advice: 'has settings in Erlang terms, which Leveret does not read. Move them to rabbitmq.conf, and remove the file',
};

const SHELL_VARIABLES: UnsupportedFormat = {
  comment: /#.*/g,
  empty: /^$/,
  advice:
    'sets variables, and Leveret does not read it. Set them in the environment, each with the prefix RABBITMQ_, and remove the file',
};

/**
 * The order is the main file, then `conf.d/` in `LEVERET_CONFIG_DIR`, then `conf.d/` beside an explicitly named file.
 */
export async function findConfigFiles(named: string | undefined, env: Environment): Promise<ConfigFiles> {
  const given = named || env.LEVERET_CONFIG || env.RABBITMQ_CONFIG_FILE || env.RABBITMQ_CONF_FILE;
  const beside = given && ((await isFolder(given)) ? given : dirname(given));
  const folders = new Set([env.LEVERET_CONFIG_DIR, beside].flatMap((folder) => (folder ? resolve(folder) : [])));
  const found = (name: string): string[] => [...folders].map((folder) => join(folder, name)).filter(isPresent);
  const namedOrFound = (path: string | undefined, name: string): string[] => (path ? [path] : found(name));

  const main = given ? withExtension(given) : found('rabbitmq.conf');
  const more = namedOrFound(env.RABBITMQ_CONFIG_FILES, 'conf.d');
  const defaults = env.LEVERET_DEFAULTS_FILE ? [env.LEVERET_DEFAULTS_FILE] : [];
  const paths = (await Promise.all([...defaults, ...main, ...more].map(filesAt))).flat();

  const isErlang = (path: string): boolean => path.endsWith('.config');
  const advanced = namedOrFound(env.RABBITMQ_ADVANCED_CONFIG_FILE, 'advanced.config');
  for (const path of [...paths.filter(isErlang), ...found('rabbitmq.config'), ...advanced]) {
    await checkSetsNothing(path, ERLANG_TERMS);
  }
  for (const path of namedOrFound(env.RABBITMQ_CONF_ENV_FILE, 'rabbitmq-env.conf').filter(isPresent)) {
    await checkSetsNothing(path, SHELL_VARIABLES);
  }
  const notes = await Promise.all(found('enabled_plugins').map(notesOnPlugins));
  return { paths: paths.filter((path) => !isErlang(path)), notes: notes.flat() };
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

async function withoutComments(path: string, { comment }: UnsupportedFormat): Promise<string> {
  const { readLooseText } = await import('../../runtime/text-file.ts');
  return (await readLooseText(path)).replace(comment, '');
}

async function checkSetsNothing(path: string, format: UnsupportedFormat): Promise<void> {
  const content = (await withoutComments(path, format)).replace(/\s/g, '');
  if (!format.empty.test(content)) throw new InvalidInput(`${path} ${format.advice}`);
}

async function notesOnPlugins(path: string): Promise<string[]> {
  const plugins = (await withoutComments(path, ERLANG_TERMS)).match(/\w+/g) ?? [];
  const missing = plugins.filter((plugin) => !BUILT_IN_PLUGINS.includes(plugin));
  return missing.length > 0 ? [`Leveret does not have these plugins: ${missing.join(', ')}`] : [];
}
