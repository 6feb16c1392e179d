import type { Broker } from '../core/broker/broker.ts';
import type { HandoffReceiver } from '../core/session/handoff.ts';
import type { MqttSettings } from '../protocols/mqtt/settings.ts';
import type { ProtocolServer } from '../protocols/shared/protocol-server.ts';
import type { StompSettings } from '../protocols/stomp/settings.ts';
import { inBackground } from '../runtime/error-boundary.ts';
import { type AdapterName, isOptional, OPTIONAL_PROTOCOLS } from '../runtime/protocols.ts';

/** What the configuration says of each optional protocol, apart from its listeners. */
export interface AdapterSettings {
  readonly mqtt?: Partial<MqttSettings>;
  readonly stomp?: Partial<StompSettings>;
}

export type Adapters = ReadonlyMap<AdapterName, ProtocolServer>;

type Load = (broker: Broker, settings: AdapterSettings) => Promise<ProtocolServer>;

const LOADERS: Record<AdapterName, Load> = {
  mqtt: async (broker, { mqtt }) => new (await import('../protocols/mqtt/server.ts')).MqttServer(broker, mqtt),
  stomp: async (broker, { stomp }) => new (await import('../protocols/stomp/server.ts')).StompServer(broker, stomp),
};

/** Loads only the adapters that have a listener, because start-up time and idle memory matter. */
export async function loadAdapters(
  broker: Broker,
  listeners: readonly { readonly protocol: string }[],
  settings: AdapterSettings,
): Promise<Adapters> {
  const adapters = new Map<AdapterName, ProtocolServer>();
  for (const { protocol } of listeners) {
    const name = isOptional(protocol) ? OPTIONAL_PROTOCOLS[protocol].adapter : undefined;
    if (name && !adapters.has(name)) adapters.set(name, await LOADERS[name](broker, settings));
  }
  return adapters;
}

/** A node may own the vhost of a client that came to another node's port, so it loads a missing adapter for that client. */
export function handoffReceiversOf(broker: Broker, adapters: Adapters, settings: AdapterSettings): HandoffReceiver[] {
  return Object.entries(LOADERS).map(([protocol, load]) => {
    let loading: Promise<ProtocolServer> | undefined;
    const adopt: HandoffReceiver['adopt'] = (client, connectionsElsewhere) => {
      loading ??= load(broker, settings);
      inBackground(
        broker.logger,
        loading.then((server) => server.adopt(client, connectionsElsewhere)),
      );
    };
    return adapters.get(protocol as AdapterName) ?? { protocol, adopt };
  });
}
