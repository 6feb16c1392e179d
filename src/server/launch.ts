import { channel } from 'node:diagnostics_channel';
import type { Authenticator } from '../auth/authenticator.ts';
import type { BackendChain } from '../auth/backends/chain.ts';
import type { BackendSettings } from '../auth/backends/settings.ts';
import type { Cluster } from '../cluster/cluster.ts';
import type { ClusterOptions } from '../cluster/node.ts';
import { Broker, SHUTDOWN } from '../core/broker/broker.ts';
import { diskGauge, type Gauge, memoryGauge } from '../core/broker/gauges.ts';
import { CLUSTER_NAME } from '../core/broker/parameters.ts';
import { defaultSettingsOf, type Settings } from '../core/broker/settings.ts';
import { embeddedLogin, type Provisions, provision } from '../core/definitions/provision.ts';
import { DEFAULT_VERSION, versionOf } from '../core/version/versions.ts';
import { Links } from '../links/links.ts';
import { DEFAULT_HTTP_SETTINGS, type HttpSettings } from '../management/settings.ts';
import { AmqpServer } from '../protocols/amqp091/amqp-server.ts';
import { type Clocks, systemClocks } from '../runtime/clock.ts';
import { type Logger, silentLogger } from '../runtime/logger.ts';
import { OPTIONAL_PROTOCOL_NAMES, OPTIONAL_PROTOCOLS } from '../runtime/protocols.ts';
import { STARTED_CHANNEL } from '../runtime/started.ts';
import type { Engine } from '../storage/engine.ts';
import { type AdapterSettings, handoffReceiversOf, loadAdapters } from './adapters.ts';
import { Amqp10Loader } from './amqp10-loader.ts';
import { readDocuments } from './definitions.ts';
import { type ListenerOptions, Listeners, type WebSocketPorts } from './listeners.ts';
import { NodeControl, type ProcessControls } from './node-control.ts';
import type { BrokerOptions, ProtocolAddresses, RunningBroker } from './options.ts';
import { updateDevMarker } from './test-controls/dev-marker.ts';
import type { TestControls } from './test-controls/test-controls.ts';

export const DEFAULT_PORT = 5672;
/** Nodes may start together, and each loads its definitions in turn. */
const PROVISION_TIMEOUT_MS = 300_000;

/** The public options, and those that only the command and the tests use. */
export interface LaunchOptions extends BrokerOptions, AdapterSettings, Omit<Provisions, 'documents'> {
  /** Replaces `host` and the ports. At least one listener must be for AMQP. */
  readonly listeners?: ListenerOptions[];
  /** For the HTTP port that `httpPort` opens. */
  readonly refusesWebSocket?: boolean;
  readonly webSocketPorts?: WebSocketPorts;
  /** Gives the broker test controls, warnings and a trace, with a clock of this kind. */
  readonly testControls?: 'real' | 'manual' | undefined;
  /** The path of an export for the test controls to load. */
  readonly messages?: string | undefined;
  /** Serves the test controls over HTTP. */
  readonly dev?: boolean | undefined;
  /** Lets a broker with test controls dial the remote ends of its links, as any other does. */
  readonly remoteLinks?: boolean | undefined;
  /** Makes the broker a node of a cluster. It replaces `dataDir`. */
  readonly cluster?: ClusterOptions | undefined;
  /** For the commands `shutdown` and `set_log_level`. */
  readonly process?: ProcessControls;
  readonly platform?: NodeJS.Platform;
  readonly clocks?: Partial<Clocks>;
  readonly engine?: Engine;
  readonly gauges?: Gauge[];
  readonly authenticators?: Authenticator[];
  /** Replaces the built-in back end and `authenticators`. */
  readonly loginBackends?: BackendSettings | undefined;
  readonly settings?: Partial<Settings>;
  readonly http?: Partial<HttpSettings>;
}

export interface Launched extends Pick<RunningBroker, 'url' | 'port' | 'httpUrl' | 'close'>, ProtocolAddresses {
  readonly testControls: TestControls | undefined;
  readonly broker: Broker;
  readonly listeners: Listeners;
  readonly links: Links;
  readonly cluster: Cluster | undefined;
}

/** Puts a broker together: first its store, then its listeners. If any part fails, none is left open. */
export async function launch(options: LaunchOptions): Promise<Launched> {
  const { dataDir, dev } = options;
  const settings = settingsOf(options);
  const { events, logExchange } = await systemExchangesOf(settings, options.logger ?? silentLogger);
  const logger = logExchange ?? options.logger ?? silentLogger;
  const provisions = { isEmbedded: true, ...options, documents: await readDocuments(options.definitions) };
  const shared = options.cluster && (await (await import('../cluster/connect.ts')).connect(options.cluster, logger));
  const engine = shared?.engine ?? options.engine ?? (await openEngine(dataDir));
  const clocks = { ...systemClocks, ...options.clocks };
  const testing = options.testControls && (await import('./test-controls/test-controls.ts'));
  const driven = options.testControls && testing?.drivenParts(engine, clocks, logger, options.testControls);
  const diskGauges = dataDir === undefined ? [] : [diskGauge(dataDir, settings.minFreeDiskBytes)];
  const gauges = options.gauges ?? [memoryGauge(settings.memoryWatermark), ...diskGauges];
  const broker = await Broker.open({
    ...(driven ?? { engine, clocks }),
    logger,
    settings,
    gauges,
    events,
    authenticators: options.authenticators,
    isShared: shared !== undefined,
  });

  events?.attach(broker);
  logExchange?.attach(broker);

  const amqp10 = new Amqp10Loader(broker);
  const amqp = new AmqpServer(broker, amqp10);
  const wanted = options.listeners ?? defaultListeners(options);
  const adapters = await loadAdapters(broker, wanted, options);
  const cluster = shared?.clusterOf(broker, [amqp, amqp10, ...handoffReceiversOf(broker, adapters, options)]);
  const links = new Links(broker, {
    dialsRemotes: !options.testControls || options.remoteLinks === true,
    isInMemory: dataDir === undefined && !cluster,
    changeCatalog: (work) => (cluster ? cluster.changeCatalog(work) : work()),
  });
  const testControls =
    testing && driven && new testing.TestControls(broker, driven, (): Listeners => listeners, provisions, links);
  const http = { ...DEFAULT_HTTP_SETTINGS, ...options.http };
  const nodeControls =
    http.token === undefined
      ? undefined
      : new NodeControl({
          broker,
          listeners: (): Listeners => listeners,
          provision: async () =>
            provision(broker, { ...provisions, documents: await readDocuments(options.definitions) }),
          isClustered: cluster !== undefined,
          testControls,
          process: options.process,
        });
  const listeners = new Listeners(
    {
      nodeControls,
      broker,
      amqp,
      cluster,
      links,
      dataDir,
      settings: http,
      testControls: dev ? testControls : undefined,
    },
    adapters,
    options.webSocketPorts,
  );
  let backends: BackendChain | undefined;
  const shutDown = async (): Promise<void> => {
    if (nodeControls) await nodeControls.close();
    // The test controls go first, since a start that is under way would open the ports again.
    if (testControls) await testControls.close();
    await listeners.stopAccepting();
    await links.close();
    const handedOver = cluster?.handOver(SHUTDOWN);
    await handedOver?.catch(() => {});
    await broker.stop();
    backends?.close();
    listeners.cutHandshakes();
    await cluster?.close();
    await broker.close();
    await handedOver;
  };

  try {
    if (options.loginBackends) backends = await useBackends(broker, options.loginBackends, provisions.isEmbedded);
    updateDevMarker(broker, dev === true);
    await (cluster ? join(cluster, listeners, provisions, options) : provision(broker, provisions));
    if (options.messages !== undefined) await testControls?.loadMessages(options.messages);
    for (const listener of wanted) await listeners.open(listener, options.platform);
    await links.start();
  } catch (error) {
    await shutDown().catch(() => {});
    throw error;
  }

  const url = new URL(listeners.urlOf('amqp') as string);
  if (provisions.isEmbedded) {
    // Trying the default user's password would send it to a login server, which a test may not be able to reach.
    const { username, password } = backends ? broker.logins.addTemporary() : await embeddedLogin(broker, provisions);
    url.username = encodeURIComponent(username);
    url.password = encodeURIComponent(password);
    if (settings.defaultVhost !== '/') url.pathname = `/${encodeURIComponent(settings.defaultVhost)}`;
  }
  channel(STARTED_CHANNEL).publish({});
  let closing: Promise<void> | undefined;
  return {
    broker,
    listeners,
    links,
    cluster,
    testControls,
    port: Number(url.port),
    url: url.href,
    httpUrl: listeners.urlOf('http'),
    ...protocolAddressesOf(listeners, url),
    close: () => (closing ??= shutDown()),
  };
}

function settingsOf({ settings, rabbitmqVersion }: LaunchOptions): Settings {
  const { name, permits } = settings?.version ?? DEFAULT_VERSION;
  const version = versionOf(rabbitmqVersion ?? name, permits);
  return { ...defaultSettingsOf(version), ...settings, version };
}

function defaultListeners(options: LaunchOptions): ListenerOptions[] {
  const { host, port = DEFAULT_PORT, httpPort, refusesWebSocket } = options;
  const http: ListenerOptions[] =
    httpPort === undefined ? [] : [{ protocol: 'http', host, port: httpPort, refusesWebSocket }];
  const optional = OPTIONAL_PROTOCOL_NAMES.flatMap((protocol) => {
    const port = options[OPTIONAL_PROTOCOLS[protocol].option];
    return port === undefined ? [] : { protocol, host, port };
  });
  return [{ protocol: 'amqp', host, port }, ...http, ...optional];
}

function protocolAddressesOf(listeners: Listeners, { username, password }: URL): ProtocolAddresses {
  const [mqtt, stomp] = (['mqtt', 'stomp'] as const).map((protocol) => {
    const url = listeners.urlOf(protocol);
    return url === undefined ? undefined : Object.assign(new URL(url), { username, password });
  });
  return {
    mqttUrl: mqtt?.href,
    mqttPort: mqtt && Number(mqtt.port),
    stompUrl: stomp?.href,
    stompPort: stomp && Number(stomp.port),
    webMqttUrl: listeners.urlOf('web-mqtt'),
    webStompUrl: listeners.urlOf('web-stomp'),
  };
}

// The functions below load their modules only when they are used, because start-up time matters.

async function join(
  cluster: Cluster,
  listeners: Listeners,
  provisions: Provisions,
  { mqtt = {}, stomp = {} }: AdapterSettings,
): Promise<void> {
  const { broker, name } = cluster.node;
  const { version } = broker.settings;
  const { importAcross } = await import('../management/cluster/definitions.ts');
  await cluster.join((await listeners.httpServer()).listenerFor('nodes'), {
    'leveret.rabbitmq_version': version.name,
    'deprecated_features.*': version.permits,
    'mqtt.*': mqtt,
    'stomp.*': stomp,
  });
  await cluster.changeCatalog(() => {
    broker.store.writeFormat();
    // By default each node would name the cluster after itself, so the first node's name is stored.
    const clusterName = provisions.clusterName ?? (broker.parameters.find(CLUSTER_NAME) ? undefined : name);
    return provision(broker, { ...provisions, clusterName, importer: importAcross.bind(undefined, cluster) });
  }, PROVISION_TIMEOUT_MS);
}

async function systemExchangesOf({ eventVhost, logExchangeLevel }: Settings, logger: Logger) {
  return {
    events:
      eventVhost === undefined
        ? undefined
        : new (await import('../core/events/event-exchange.ts')).EventExchange(eventVhost),
    logExchange:
      logExchangeLevel && new (await import('../core/events/log-exchange.ts')).LogExchange(logger, logExchangeLevel),
  };
}

async function useBackends(broker: Broker, settings: BackendSettings, isEmbedded: boolean): Promise<BackendChain> {
  const { clocks, logger, users } = broker;
  const context = { clocks, logger, findUser: (name: string) => users.find(name), toleratesMissingFiles: isEmbedded };
  const backends = await (await import('../auth/backends/chain.ts')).BackendChain.open(settings, context);
  broker.logins.use(backends);
  return backends;
}

async function openEngine(dataDir: string | undefined): Promise<Engine> {
  if (dataDir === undefined) return new (await import('../storage/engines/memory-engine.ts')).MemoryEngine();
  return (await import('../storage/engines/level-engine.ts')).LevelEngine.open(dataDir, { keepsReserve: true });
}
