import type { Broker } from '../core/broker/broker.ts';
import type { MqttSettings } from '../protocols/mqtt/settings.ts';
import type { ProtocolServer } from '../protocols/shared/protocol-server.ts';
import type { StompSettings } from '../protocols/stomp/settings.ts';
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
