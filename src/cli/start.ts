import { randomBytes } from 'node:crypto';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { isLoopback } from '../runtime/listening.ts';
import type { Logger } from '../runtime/logger.ts';
import { Sequence } from '../runtime/one-at-a-time.ts';
import { errorText } from '../runtime/startup-error.ts';
import { type Launched, launch } from '../server/launch.ts';
import type { ProcessControls } from '../server/node-control.ts';
import { type Configuration, type Flags, loadConfiguration } from './config/configuration.ts';
import { removeNodeFile, writeNodeFile } from './ctl/node-file.ts';
import { LogOutput } from './log-output.ts';
import { createLogger } from './logging.ts';
import type { Signals } from './signals.ts';
import { tuneV8 } from './tuning.ts';

export async function start(flags: Flags, signals: Signals): Promise<void> {
  const configuration = await loadConfiguration(flags, process.env);
  const { options, log, notes, pidFile } = configuration;
  const output = new LogOutput(process[log.stream]);
  const logger = await createLogger(log.level, output, log);
  for (const note of notes) logger.warn({ note }, 'Configuration read, with a note');
  const dataDir = await prepareDataDir(configuration, logger);
  const token = randomBytes(32).toString('base64url');
  const controls: ProcessControls = {
    shutDown: () => signals.requestStop('leveret ctl'),
    setLogLevel: logger.setLevel,
  };
  const running = await launch({ ...options, dataDir, logger, process: controls, http: { ...options.http, token } });
  tuneV8();

  await publishToken(running, token, logger);
  if (pidFile) await writePidFile(pidFile, logger);
  logReady(running, { ...configuration, options: { ...options, dataDir } }, logger);
  const nodeFileWrites = new Sequence();
  // `leveret ctl` trusts only the certificate in the node file.
  running.listeners.onCertificatesChanged = () => nodeFileWrites.run(() => publishToken(running, token, logger));
  signals.onHangUp(() => {
    logger.info({ signal: 'SIGHUP' }, 'Going on, and reading any certificates again');
    void running.listeners.reloadCertificates();
  });

  logger.info({ signal: await signals.stop }, 'Stopping');
  signals.onHangUp(undefined);
  running.listeners.onCertificatesChanged = () => {};
  await nodeFileWrites.settled();
  try {
    await removeNodeFile(process.pid, process.env);
    await running.close();
    if (pidFile) await rm(pidFile, { force: true }).catch(() => {});
    logger.info({}, 'Stopped');
  } catch (error) {
    logger.error({ cause: errorText(error) }, 'Stopped, but the last changes could not be stored');
    process.exitCode = 1;
  }
  output.exitSoon();
}

async function prepareDataDir(
  { options, previousDataDir }: Configuration,
  logger: Logger,
): Promise<string | undefined> {
  if (options.dataDir === undefined || previousDataDir === undefined) return options.dataDir;
  return (await import('./move-store.ts')).moveStoreIfNeeded(previousDataDir, options.dataDir, logger);
}

async function writePidFile(path: string, logger: Logger): Promise<void> {
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, String(process.pid));
  } catch (error) {
    logger.error({ cause: errorText(error) }, 'RABBITMQ_PID_FILE cannot be written');
  }
}

export async function publishToken(
  { broker, listeners, httpUrl = '' }: Launched,
  token: string,
  logger: Logger,
  env = process.env,
): Promise<void> {
  const certificate = listeners.all.find(({ protocol, tls }) => protocol === 'http' && tls)?.tls?.cert.toString();
  const amqpPorts = listeners.all.filter(({ protocol }) => protocol === 'amqp').map(({ port }) => port);
  try {
    await writeNodeFile({ node: broker.settings.nodeName, url: httpUrl, amqpPorts, token, certificate }, env);
  } catch (error) {
    logger.warn(
      { cause: errorText(error) },
      'leveret ctl will need --url, because its token cannot be written. Set LEVERET_RUN_DIR',
    );
  }
}

function logReady(
  { broker, listeners, cluster, httpUrl }: Launched,
  { options, files }: Configuration,
  logger: Logger,
): void {
  const { dataDir } = options;
  const addresses = [
    ...new Set(listeners.all.flatMap((listener) => (listener.protocol === 'amqp' ? listener.addresses : []))),
  ];
  const allowsRemoteLogin = broker.users.all.some(({ name }) => broker.settings.loopbackUsers[name] !== 'loopback');
  if (!addresses.every(isLoopback) && !allowsRemoteLogin && !options.loginBackends) {
    logger.warn({ addresses }, 'Clients on other machines cannot log in: guest is loopback-only. Add a user');
  }
  if (options.dev) logger.warn({}, 'This is --dev: any administrator can move the clock, and bring on faults');
  const open = listeners.all.map(({ protocol, tls, authority }) => `${protocol}${tls ? '+tls' : ''} ${authority}`);
  // Testcontainers waits for this text.
  logger.info(
    { listeners: open, ...(files.length > 0 && { files }) },
    'Server startup complete; all listeners are open',
  );
  const store = cluster?.node.data.location.shown ?? dataDir ?? 'memory';
  logger.info(
    { url: listeners.urlOf('amqp'), addresses, health: `${httpUrl}/health`, dataDir },
    `Leveret is ready, with its console at ${httpUrl}/ and its data in ${store}`,
  );
}
