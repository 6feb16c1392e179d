import { Broker } from './broker/broker.ts';
import { diskGauge, type Gauge, memoryGauge } from './broker/gauges.ts';
import { DEFAULT_SETTINGS, type Settings } from './broker/settings.ts';
import { GUEST } from './broker/users.ts';
import type { Document } from './definitions/document.ts';
import { type Provisions, provision } from './definitions/provision.ts';
import { type Door, Doors } from './doors.ts';
import { DEFAULT_HTTP_SETTINGS, type HttpSettings } from './management/settings.ts';
import type { BrokerOptions, RunningBroker } from './options.ts';
import { type Clocks, systemClocks } from './runtime/clock.ts';
import { silentLogger } from './runtime/logger.ts';
import type { Engine } from './store/engines/engine.ts';

export const DEFAULT_PORT = 5672;

/** What the command and tests may hand in besides. */
export interface LaunchOptions extends BrokerOptions, Omit<Provisions, 'documents'> {
  /** In place of `host`, `port` and `httpPort`. At least one is for AMQP. */
  readonly doors?: Door[];
  readonly clocks?: Clocks;
  readonly engine?: Engine;
  readonly gauges?: Gauge[];
  readonly settings?: Partial<Settings>;
  readonly http?: Partial<HttpSettings>;
}

export interface Launched extends Omit<RunningBroker, 'publish' | 'consume'> {
  readonly broker: Broker;
  readonly doors: Doors;
}

/** Puts a broker together: its store, then its front doors. If any part fails, none is left open. */
export async function launch(options: LaunchOptions): Promise<Launched> {
  const { dataDir, logger = silentLogger, clocks = systemClocks } = options;
  const documents = await readDocuments(options.definitions);
  const engine = options.engine ?? (await openEngine(dataDir));
  const settings = { ...DEFAULT_SETTINGS, ...options.settings };
  const diskGauges = dataDir === undefined ? [] : [diskGauge(dataDir, settings.minFreeDiskBytes)];
  const gauges = options.gauges ?? [memoryGauge(settings.memoryWatermark), ...diskGauges];
  const broker = await Broker.open({ engine, clocks, logger, settings, gauges });

  const doors = new Doors(broker, { ...DEFAULT_HTTP_SETTINGS, ...options.http }, dataDir);
  const shutDown = async (): Promise<void> => {
    doors.shut();
    broker.freeze();
    // Publishers get the confirms that are under way. Should the store be failing, closing it reports that.
    await broker.store.journal.flush().catch(() => {});
    await doors.dismissAll();
    await broker.close();
  };

  try {
    await provision(broker, { keepsDefaultUser: true, ...options, documents });
    for (const door of options.doors ?? plainDoors(options)) await doors.open(door);
  } catch (error) {
    await shutDown().catch(() => {});
    throw error;
  }

  const url = new URL(doors.urlOf('amqp') as string);
  Object.assign(url, GUEST);
  let closing: Promise<void> | undefined;
  return {
    broker,
    doors,
    port: Number(url.port),
    url: url.href,
    httpUrl: doors.urlOf('http'),
    close: () => (closing ??= shutDown()),
  };
}

function plainDoors({ host, port = DEFAULT_PORT, httpPort }: BrokerOptions): Door[] {
  const http: Door[] = httpPort === undefined ? [] : [{ protocol: 'http', host, port: httpPort }];
  return [{ protocol: 'amqp', host, port }, ...http];
}

// What follows is loaded only when it is used, because start-up time matters.

export async function readDocuments(definitions: BrokerOptions['definitions']): Promise<Document[]> {
  if (definitions === undefined) return [];
  const [{ documentOf }, { readSources }] = await Promise.all([
    import('./definitions/document.ts'),
    import('./definitions/files.ts'),
  ]);
  return (typeof definitions === 'string' ? await readSources(definitions) : [{ json: definitions }]).map(documentOf);
}

async function openEngine(dataDir: string | undefined): Promise<Engine> {
  if (dataDir === undefined) return new (await import('./store/engines/memory-engine.ts')).MemoryEngine();
  return (await import('./store/engines/level-engine.ts')).LevelEngine.open(dataDir);
}
