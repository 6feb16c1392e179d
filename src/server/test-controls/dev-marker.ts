// A store that only `--dev` has ever served carries a marker, and only such a store may be reset over HTTP.
import type { Broker } from '../../core/broker/broker.ts';

const KIND = 'dev-marker';

/** Call it before the store is provisioned, which flushes the change. */
export function updateDevMarker({ store, parameters }: Broker, isDev: boolean): void {
  const markers = store.catalog.register<true>(KIND, { put() {}, delete() {} });
  if (isDev && parameters.isFirstStart) markers.put([], true);
  if (!isDev && store.catalog.has(KIND, [])) markers.delete([]);
}

export function hasDevMarker({ store }: Broker): boolean {
  return store.catalog.has(KIND, []);
}
