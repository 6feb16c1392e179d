import { Broker } from './broker/broker.ts';
import { diskGauge, type Gauge, memoryGauge } from './broker/gauges.ts';
import { DEFAULT_SETTINGS, type Settings } from './broker/settings.ts';
import { GUEST } from './broker/users.ts';
import { AmqpServer } from './connection/amqp-server.ts';
import type { HttpServer } from './management/http-server.ts';
import type { BrokerOptions, RunningBroker } from './options.ts';
import { type Clocks, systemClocks } from './runtime/clock.ts';
import { type Listening, listen } from './runtime/listening.ts';
import { silentLogger } from './runtime/logger.ts';
import type { Engine } from './store/engines/engine.ts';

export const DEFAULT_PORT = 5672;

/** What tests may hand in besides. */
export interface LaunchOptions extends BrokerOptions {
  readonly clocks?: Clocks;
  readonly engine?: Engine;
  readonly gauges?: Gauge[];
  readonly settings?: Partial<Settings>;
}

export interface Launched extends RunningBroker {
  readonly broker: Broker;
  /** Those that AMQP listens on. */
  readonly addresses: string[];
}

/** Puts a broker together: its store, then its front doors. If any part fails, none is left open. */
export async function launch(options: LaunchOptions): Promise<Launched> {
  const {
    dataDir,
    host,
    port = DEFAULT_PORT,
    httpPort,
    vhosts = [],
    logger = silentLogger,
    clocks = systemClocks,
  } = options;
  const engine = options.engine ?? (await openEngine(dataDir));
  const settings = { ...DEFAULT_SETTINGS, ...options.settings };
  const diskGauges = dataDir === undefined ? [] : [diskGauge(dataDir, settings.minFreeDiskBytes)];
  const gauges = options.gauges ?? [memoryGauge(), ...diskGauges];
  const broker = await Broker.open({ engine, clocks, logger, settings, gauges }, ['/', ...vhosts]);

  const amqp = new AmqpServer(broker);
  let http: HttpServer | undefined;
  const listeners: Listening[] = [];
  const shutDown = async (): Promise<void> => {
    for (const listener of listeners) listener.stop();
    http?.dismissAll();
    broker.freeze();
    // Publishers get the confirms that are under way. Should the store be failing, closing it reports that.
    await broker.store.journal.flush().catch(() => {});
    await amqp.dismissAll();
    await broker.close();
  };

  try {
    listeners.push(await listen({ host, port, protocol: 'AMQP' }, () => amqp.createServer()));
    if (httpPort !== undefined) {
      const server = new (await import('./management/http-server.ts')).HttpServer(broker);
      http = server;
      listeners.push(await listen({ host, port: httpPort, protocol: 'HTTP' }, () => server.createServer()));
    }
  } catch (error) {
    await shutDown();
    throw error;
  }

  const [amqpListener, httpListener] = listeners as [Listening, Listening?];
  let closing: Promise<void> | undefined;
  return {
    broker,
    addresses: amqpListener.addresses,
    port: amqpListener.port,
    url: `amqp://${GUEST.username}:${GUEST.password}@${amqpListener.authority}`,
    httpUrl: httpListener && `http://${httpListener.authority}`,
    close: () => (closing ??= shutDown()),
  };
}

/** Only the engine in use is loaded, because start-up time matters. */
async function openEngine(dataDir: string | undefined): Promise<Engine> {
  if (dataDir === undefined) return new (await import('./store/engines/memory-engine.ts')).MemoryEngine();
  return (await import('./store/engines/level-engine.ts')).LevelEngine.open(dataDir);
}
