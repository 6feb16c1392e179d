// Runs the RabbitMQ that Leveret is compared with: conda-forge's build, on free loopback ports and a fresh data folder.
import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { constants, homedir, tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { DEFAULT_VERSION_NAME, type VersionName, versionOf } from '../src/core/version/versions.ts';

export const RABBITMQ_VERSION = versionOf(DEFAULT_VERSION_NAME).release;

export interface RabbitMQOptions {
  version?: VersionName;
  /** Plugins to enable, such as `rabbitmq_management`. None by default. */
  plugins?: string[];
  /** Further lines of rabbitmq.conf. */
  config?: string[];
  /** Called as the first process is spawned, with the URL that it will serve. */
  onSpawn?: (url: string) => void;
}

export interface RabbitMQ {
  url: string;
  /** Answers only when `rabbitmq_management` is among the plugins. */
  managementUrl: string;
  /** Those of MQTT and STOMP answer only with their plugins. */
  ports: Ports;
  nodeName: string;
  /** With these variables, the tools that `toolPath` finds act on this node. */
  env: NodeJS.ProcessEnv;
  /** The process id of the Erlang VM itself. */
  readonly pid: number;
  /** Shuts down, by default gracefully, and starts again with the same data and ports. */
  restart(signal?: NodeJS.Signals): Promise<void>;
  stop(): Promise<void>;
}

type Ports = Record<'amqp' | 'management' | 'distribution' | 'epmd' | 'mqtt' | 'stomp', number>;

const LOOPBACK = '127.0.0.1';
const CACHE = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
const prefixOf = (release: string): string => join(CACHE, `rabbitmq-${release}`);
export const toolPath = (name: string, release = RABBITMQ_VERSION): string =>
  join(prefixOf(release), 'lib/rabbitmq/sbin', name);
export const RABBITMQADMIN = join(
  prefixOf(RABBITMQ_VERSION),
  `lib/rabbitmq/plugins/rabbitmq_management-${RABBITMQ_VERSION}/priv/www/cli/rabbitmqadmin`,
);
const READY_BANNER = /completed with \d+ plugins/;
const START_TIMEOUT_MS = 180_000;
const KEPT_OUTPUT_CHARS = 8192;

export async function startRabbitMQ(options: RabbitMQOptions = {}): Promise<RabbitMQ> {
  const { version = DEFAULT_VERSION_NAME, plugins = [], config = [], onSpawn } = options;
  const { release } = versionOf(version);
  const [prefix, program] = [prefixOf(release), toolPath('rabbitmq-server', release)];
  if (!existsSync(program)) install(release);
  const ports = await freePorts();
  const folder = mkdtempSync(join(tmpdir(), 'leveret-rabbitmq-'));
  writeFileSync(join(folder, 'rabbitmq.conf'), [...settings(ports, plugins), ...config, ''].join('\n'));
  writeFileSync(join(folder, 'enabled_plugins'), `[${plugins.join(',')}].\n`);

  // Erlang would start its port mapper as a daemon that outlives it, so one is started here that can be stopped.
  const env = environment(prefix, ports, folder);
  const epmd = spawn(join(prefix, 'bin', 'epmd'), [], { env, stdio: 'ignore' });
  const spawnServer = (): ChildProcess => spawn(program, [], { env, cwd: folder, stdio: ['ignore', 'pipe', 'pipe'] });
  const url = `amqp://guest:guest@${LOOPBACK}:${ports.amqp}`;
  let server = spawnServer();
  onSpawn?.(url);

  // The data is thrown away, so an orderly shutdown would only cost seconds.
  const kill = (): void => {
    for (const child of [server, epmd]) child.kill('SIGKILL');
  };
  const removeFolder = (): void => rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  const forgetExit = onExit(() => {
    kill();
    removeFolder();
  });
  const stop = async (): Promise<void> => {
    kill();
    await Promise.all([server, epmd].filter(isRunning).map((child) => once(child, 'exit')));
    removeFolder();
    forgetExit();
  };

  try {
    await Promise.all([once(epmd, 'spawn'), ready(server)]);
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    url,
    managementUrl: `http://${LOOPBACK}:${ports.management}`,
    ports,
    nodeName: env.RABBITMQ_NODENAME as string,
    env,
    get pid() {
      return server.pid as number;
    },
    async restart(signal = 'SIGTERM') {
      server.kill(signal);
      await once(server, 'exit', { signal: AbortSignal.timeout(START_TIMEOUT_MS) });
      server = spawnServer();
      await ready(server);
    },
    stop,
  };
}

function install(release: string): void {
  const prefix = prefixOf(release);
  const args = ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', `rabbitmq-server=${release}`];
  console.error(`Installing RabbitMQ ${release} into ${prefix}`);
  const { error, status } = spawnSync('micromamba', args, { stdio: ['ignore', process.stderr, process.stderr] });
  if (error) {
    throw new Error(
      `RabbitMQ ${release} is installed with micromamba, which could not be run. Install micromamba ` +
        `and put it on the PATH, or do its job with conda or mamba: conda ${args.join(' ')}`,
      { cause: error },
    );
  }
  if (status !== 0 || !existsSync(toolPath('rabbitmq-server', release)))
    throw new Error(`This did not install RabbitMQ: micromamba ${args.join(' ')}`);
}

async function freePorts(): Promise<Ports> {
  // All the ports are held at once, so that no two are the same.
  const holders = Array.from({ length: 6 }, () => createServer().listen(0, LOOPBACK));
  await Promise.all(holders.map((holder) => once(holder, 'listening')));
  const [amqp = 0, management = 0, distribution = 0, epmd = 0, mqtt = 0, stomp = 0] = holders.map(
    (holder) => (holder.address() as AddressInfo).port,
  );
  await Promise.all(holders.map((holder) => once(holder.close(), 'close')));
  return { amqp, management, distribution, epmd, mqtt, stomp };
}

function settings(ports: Ports, plugins: string[]): string[] {
  // RabbitMQ refuses to start with the settings of a plugin that is off.
  const management = plugins.includes('rabbitmq_management')
    ? [`management.tcp.ip = ${LOOPBACK}`, `management.tcp.port = ${ports.management}`]
    : [];
  return [
    `listeners.tcp.default = ${LOOPBACK}:${ports.amqp}`,
    `distribution.listener.interface = ${LOOPBACK}`,
    'log.console = true',
    'log.console.level = warning',
    'log.file = false',
    ...management,
    ...(['mqtt', 'stomp'] as const)
      .filter((name) => plugins.includes(`rabbitmq_${name}`))
      .map((name) => `${name}.listeners.tcp.default = ${LOOPBACK}:${ports[name]}`),
  ];
}

function environment(prefix: string, ports: Ports, folder: string): NodeJS.ProcessEnv {
  return {
    PATH: [join(prefix, 'bin'), process.env.PATH].join(delimiter),
    HOME: folder,
    LANG: 'C.UTF-8',
    ERL_EPMD_ADDRESS: LOOPBACK,
    ERL_EPMD_PORT: String(ports.epmd),
    // Unlike rabbitmq.conf, these also reach the short-lived node that RabbitMQ runs while it boots.
    ERL_AFLAGS: `-start_epmd false -kernel inet_dist_use_interface {${LOOPBACK.replaceAll('.', ',')}}`,
    RABBITMQ_NODENAME: `rabbit${ports.amqp}@localhost`,
    RABBITMQ_DIST_PORT: String(ports.distribution),
    RABBITMQ_CONFIG_FILE: join(folder, 'rabbitmq.conf'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(folder, 'enabled_plugins'),
    RABBITMQ_MNESIA_BASE: join(folder, 'data'),
    RABBITMQ_LOG_BASE: join(folder, 'log'),
    // The start script then replaces itself with the VM, whose pid is therefore the child's.
    RABBITMQ_ALLOW_INPUT: 'true',
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '-noinput',
  };
}

function ready(server: ChildProcess): Promise<void> {
  return new Promise((resolve, reject) => {
    let output = '';
    const fail = (what: string): void => {
      clearTimeout(timer);
      reject(new Error(`RabbitMQ ${what}. It printed:\n${output}`));
    };
    const timer = setTimeout(() => fail(`did not start in ${START_TIMEOUT_MS / 1000} s`), START_TIMEOUT_MS);
    const read = (chunk: Buffer): void => {
      output = (output + chunk).slice(-KEPT_OUTPUT_CHARS);
      if (!READY_BANNER.test(output)) return;
      clearTimeout(timer);
      resolve();
    };
    server.stdout?.on('data', read);
    server.stderr?.on('data', read);
    server.on('error', (error) => fail(`could not be run (${error.message})`));
    server.on('close', () => fail('stopped while starting'));
  });
}

function isRunning(child: ChildProcess): boolean {
  return child.pid !== undefined && child.exitCode === null && child.signalCode === null;
}

/** Runs `cleanUp` even if this process crashes or is interrupted. Returns a function that cancels it. */
export function onExit(cleanUp: () => void): () => void {
  const exit = (signal: NodeJS.Signals): never => process.exit(128 + constants.signals[signal]);
  process.on('exit', cleanUp).on('SIGINT', exit).on('SIGTERM', exit);
  return () => process.off('exit', cleanUp).off('SIGINT', exit).off('SIGTERM', exit);
}
