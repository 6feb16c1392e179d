import type { Broker } from '../core/broker/broker.ts';
import type { ProtocolServer } from '../protocols/shared/protocol-server.ts';
import type { StompSettings } from '../protocols/stomp/settings.ts';
import { type AdapterName, isOptional, OPTIONAL_PROTOCOLS } from '../runtime/protocols.ts';

/** What the configuration says of each optional protocol, apart from its listeners. */
export interface AdapterSettings {
  readonly stomp?: Partial<StompSettings>;
}

export type Adapters = ReadonlyMap<AdapterName, ProtocolServer>;

type Load = (broker: Broker, settings: AdapterSettings) => Promise<ProtocolServer>;

const LOADERS: Partial<Record<AdapterName, Load>> = {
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
    const load = name && !adapters.has(name) && LOADERS[name];
    if (load) adapters.set(name, await load(broker, settings));
  }
  return adapters;
}
