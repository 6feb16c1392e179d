import { useRef, useState } from 'preact/hooks';
import { path, request } from '../api/http.ts';
import { usePolling } from '../api/polling.ts';
import type { Binding, Exchange, Policy } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { type Link, maySeeLinks } from '../links/link.ts';
import { type Definitions, QUEUE_FIELDS } from './vhost-graph.ts';

/** Reading a larger vhost at every poll would keep both the broker and the browser busy. */
const MAX_POLLED_ITEMS = 20_000;

/** Polls all of the vhost's definitions. A large vhost is read only once, which `snapshotAtMs` dates. */
export function useDefinitions() {
  const { user, vhost } = useScope();
  const [turn, setTurn] = useState(0);
  const snapshot = useRef<{ definitions: Definitions; atMs: number }>(undefined);
  const polled = usePolling(String(turn), async () => {
    if (snapshot.current) return snapshot.current.definitions;
    const definitions = await loadDefinitions(vhost, maySeeLinks(user));
    const { queues, exchanges, bindings } = definitions;
    if (queues.length + exchanges.length + bindings.length > MAX_POLLED_ITEMS)
      snapshot.current = { definitions, atMs: Date.now() };
    return definitions;
  });
  const readAgain = (): void => {
    snapshot.current = undefined;
    setTurn(turn + 1);
  };
  return { polled, snapshotAtMs: snapshot.current?.atMs, readAgain };
}

async function loadDefinitions(vhost: string, seesLinks: boolean): Promise<Definitions> {
  const [queues, exchanges, bindings, policies, links] = await Promise.all([
    request<Definitions['queues']>('GET', path`queues/${vhost}?columns=${QUEUE_FIELDS.join()}`),
    request<Exchange[]>('GET', path`exchanges/${vhost}`),
    request<Binding[]>('GET', path`bindings/${vhost}`),
    request<Policy[]>('GET', path`policies/${vhost}`),
    seesLinks ? request<Link[]>('GET', 'links') : [],
  ]);
  // Every queue is bound to the default exchange, so drawing those bindings would say nothing.
  return { queues, exchanges, bindings: bindings.filter(({ source }) => source !== ''), policies, vhost, links };
}
