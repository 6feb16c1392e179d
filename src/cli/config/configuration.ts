import { resolve } from 'node:path';
import { DEFAULT_SETTINGS } from '../../core/broker/settings.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { EVENT_PLUGIN } from '../../runtime/plugins.ts';
import { pluginOf } from '../../runtime/protocols.ts';
import { configuredOptionsOf, DEFINITIONS_KEYS } from '../../server/config/broker-options.ts';
import { type Environment, readConfFiles } from '../../server/config/conf-file.ts';
import { checkDefaultPassword } from '../../server/config/default-password.ts';
import { findConfigFiles, findEnvFiles } from '../../server/config/files.ts';
import { type Entry, Layers, type ShownEntry } from '../../server/config/layers.ts';
import { protocolsIn } from '../../server/config/protocols.ts';
import { versionIn } from '../../server/config/settings.ts';
import { systemExchangesOf } from '../../server/config/system-exchanges.ts';
import { checkUnusedKeys } from '../../server/config/unused-keys.ts';
import { flag, oneOf, text } from '../../server/config/values.ts';
import type { LaunchOptions } from '../../server/launch.ts';
import type { ListenerOptions } from '../../server/listeners.ts';
import { clusterOptionsOf, nodeNameFor } from './cluster.ts';
import { readEnvironmentEntries } from './environment.ts';
import { listenersOf, notesOnClosedPorts, notesOnOpenPorts } from './listeners.ts';
import { type LogSettings, logSettingsOf } from './log-settings.ts';

export const DEFAULT_DATA_DIR = './.leveret';

/** A cluster's vhosts are limited, because each has a lease that is renewed every second. */
const MAX_SHARED_VHOSTS = 1000;

export interface Flags {
  readonly config?: string;
  readonly host?: string;
  readonly port?: number;
  readonly httpPort?: number;
  readonly mqttPort?: number;
  readonly stompPort?: number;
  readonly webMqttPort?: number;
  readonly webStompPort?: number;
  readonly dataDir?: string;
  readonly memory?: boolean;
  readonly store?: string;
  readonly advertise?: string;
  readonly definitions?: string;
  readonly logLevel?: string;
  readonly dev?: boolean;
  readonly clock?: string;
  readonly remoteLinks?: boolean;
  readonly rabbitmqVersion?: string;
}

export interface Configuration {
  readonly options: LaunchOptions & { readonly listeners: ListenerOptions[] };
  /** A folder from which an existing store is to be moved into `options.dataDir`. */
  readonly previousDataDir: string | undefined;
  readonly log: LogSettings;
  readonly pidFile: string | undefined;
  readonly files: string[];
  /** The user's own settings, from the lowest precedence to the highest, without secrets. */
  readonly entries: ShownEntry[];
  /** Warnings about settings that have no effect, or probably not the intended one. */
  readonly notes: string[];
}

const FLAG_KEYS: Record<Exclude<keyof Flags, 'config'>, string> = {
  host: 'leveret.host',
  port: 'leveret.port',
  httpPort: 'leveret.http_port',
  mqttPort: 'leveret.mqtt_port',
  stompPort: 'leveret.stomp_port',
  webMqttPort: 'leveret.web_mqtt_port',
  webStompPort: 'leveret.web_stomp_port',
  dataDir: 'leveret.data_dir',
  memory: 'leveret.memory',
  store: 'leveret.store',
  advertise: 'leveret.advertise',
  definitions: 'load_definitions',
  logLevel: 'log.console.level',
  dev: 'leveret.dev',
  clock: 'leveret.clock',
  remoteLinks: 'leveret.remote_links',
  rabbitmqVersion: 'leveret.rabbitmq_version',
};

/** Flags override variables, which override files. An unusable setting throws `InvalidInput`, which says where it is. */
export async function loadConfiguration(flags: Flags, variables: Environment): Promise<Configuration> {
  const { layers, paths, notes, env } = await readLayers(flags, variables);

  // This key is read only to refuse other back ends.
  layers.get(
    'definitions.import_backend',
    oneOf(['local_filesystem', 'local', 'rabbit_definitions_import_local_filesystem']),
  );
  const listeners = await listenersOf(layers);
  const [cluster, dataDirs] = [clusterOptionsOf(layers, listeners), dataDirsOf(layers, env)];
  const nodeDefaults = cluster && {
    nodeName: nodeNameFor(listeners, DEFAULT_SETTINGS.nodeName),
    maxVhosts: MAX_SHARED_VHOSTS,
  };
  const configured = configuredOptionsOf(layers);
  const options = {
    ...configured,
    listeners,
    cluster,
    dataDir: cluster ? undefined : dataDirs?.current,
    definitions: layers.get(DEFINITIONS_KEYS, text),
    skipsUnchangedDefinitions: layers.get('definitions.skip_if_unchanged', flag),
    keepsDefaultUser: false,
    isEmbedded: false,
    settings: { ...nodeDefaults, ...configured.settings },
    ...devOptionsOf(layers),
  };
  if (cluster && options.dev)
    throw new InvalidInput('--dev cannot be used with --store: its reset and clock are for one broker');
  if (cluster) refuseBrokerLimits(layers);
  const notesOnPassword = await checkDefaultPassword(layers, options.definitions);
  const log = logSettingsOf(layers, env.LEVERET_DEFAULT_LOG_BASE || '.');
  const previousDataDir = cluster ? undefined : dataDirs?.previous;
  return {
    options,
    previousDataDir,
    log,
    pidFile: env.RABBITMQ_PID_FILE || undefined,
    files: paths,
    entries: layers.shown,
    notes: [
      ...notes,
      ...notesOnPassword,
      ...notesOnOpenPorts(listeners),
      ...notesOnClosedPorts(layers, listeners),
      ...checkUnusedKeys(layers),
    ],
  };
}

/** A node knows the queues and exchanges of its own vhosts only, so it could not keep these limits. */
function refuseBrokerLimits(layers: Layers): void {
  for (const key of ['cluster_queue_limit', 'cluster_exchange_limit']) {
    layers.get(key, (given) => {
      if (given !== 'infinity')
        throw new InvalidInput("cannot be used with --store. Remove it. A vhost's max-queues sets a limit");
    });
  }
}

/** The release that a broker would report, if it were started here without flags. */
export async function configuredRelease(variables: Environment): Promise<string> {
  const { env, entries } = await readFilesAlone(variables);
  // Other variables are left unread, so that one which would stop a start does not also hide the version.
  const variable = { LEVERET_RABBITMQ_VERSION: env.LEVERET_RABBITMQ_VERSION };
  return versionIn(new Layers([...entries, ...(await readEnvironmentEntries(variable, []))])).release;
}

/** Which of the plugins that have a switch would be on, if a broker were started here without flags. */
export async function switchedOnPlugins(variables: Environment): Promise<string[]> {
  const layers = new Layers((await readFilesAlone(variables)).entries);
  const hasEvents = systemExchangesOf(layers, DEFAULT_SETTINGS.defaultVhost).eventVhost !== undefined;
  return [...(hasEvents ? [EVENT_PLUGIN] : []), ...protocolsIn(layers).map(pluginOf)];
}

async function readFilesAlone(variables: Environment) {
  const { env } = await readEnvFiles(undefined, variables);
  const { paths, pluginEntries } = await findConfigFiles(undefined, env);
  return { env, entries: [...pluginEntries, ...(await readConfFiles(paths, env)).entries] };
}

async function readEnvFiles(config: string | undefined, variables: Environment) {
  const envFiles = await findEnvFiles(config, variables);
  let env = variables;
  for (const path of envFiles.toReversed()) env = await (await import('./env-file.ts')).withEnvFile(path, env);
  return { env, envFiles };
}

async function readLayers(flags: Flags, variables: Environment) {
  const { env, envFiles } = await readEnvFiles(flags.config, variables);
  const { paths, pluginEntries, notes } = await findConfigFiles(flags.config, env);
  const { entries: fileEntries, notes: notesOnValues } = await readConfFiles(paths, env);
  const layers = new Layers([
    ...pluginEntries,
    ...fileEntries,
    ...(await readEnvironmentEntries(env, fileEntries)),
    ...entriesOfFlags(flags),
  ]);
  return { layers, env, paths: [...envFiles, ...paths], notes: [...notes, ...notesOnValues] };
}

/** Returns undefined for a broker in memory. If both memory and a folder are set, the higher layer wins. */
function dataDirsOf(layers: Layers, env: Environment): { current: string; previous?: string } | undefined {
  const [inMemory, folder] = [layers.get('leveret.memory', flag), layers.get('leveret.data_dir', text)];
  const latest = layers.latestOf(['leveret.memory', 'leveret.data_dir']);
  if (inMemory && latest?.key === 'leveret.memory') return undefined;
  const mnesiaDir = env.RABBITMQ_MNESIA_DIR || env.RABBITMQ_MNESIA_BASE || env.LEVERET_DEFAULT_MNESIA_BASE;
  if (folder !== undefined || !mnesiaDir) return { current: resolve(folder ?? DEFAULT_DATA_DIR) };
  // People mount a volume on RabbitMQ's data folder, so the store goes inside it.
  return {
    current: resolve(mnesiaDir, 'leveret'),
    previous: resolve(env.LEVERET_PREVIOUS_DATA_DIR || DEFAULT_DATA_DIR),
  };
}

function devOptionsOf(layers: Layers): Pick<LaunchOptions, 'dev' | 'testControls' | 'remoteLinks'> {
  const [dev, clock] = [layers.get('leveret.dev', flag), layers.get('leveret.clock', oneOf(['real', 'manual']))];
  if (clock === 'manual' && !dev)
    throw new InvalidInput('A manual clock needs --dev, without which nothing could advance it');
  const remoteLinks = layers.get('leveret.remote_links', flag);
  if (remoteLinks === false && !dev)
    throw new InvalidInput('leveret.remote_links = false needs --dev: any other broker runs all of its links');
  return dev ? { dev, testControls: clock ?? 'real', remoteLinks } : {};
}

function entriesOfFlags(flags: Flags): Entry[] {
  return Object.entries(FLAG_KEYS).flatMap(([flag, key]) => {
    const value = flags[flag as keyof Flags];
    return value === undefined ? [] : { key, value: String(value), place: 'the command line' };
  });
}
