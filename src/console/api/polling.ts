import { useEffect, useState } from 'preact/hooks';
import { errorOf, onApiEvent, request } from './http.ts';

const INTERVAL_MS = 2000;
/** After a slow answer the console waits this many times as long, so that watching a broker does not load it. */
const BACKOFF_FACTOR = 10;
const MAX_BACKOFF_MS = 30_000;

/** After a failure, `data` is the last successful answer. */
export interface Polled<Data> {
  readonly data?: Data;
  readonly error?: Error;
  /** When `data` arrived. */
  readonly atMs?: number;
  /** Whether this still answers an earlier key. It is kept so that a list does not flicker while a filter is typed. */
  readonly isOutdated?: boolean;
}

/** Polls while the tab is visible, and reloads at once when `key` changes or the console changes anything. */
export function usePolling<Data>(key: string | undefined, load: () => Promise<Data>): Polled<Data> {
  const [polled, setPolled] = useState<Polled<Data> & { key?: string }>({});

  useEffect(() => {
    if (key === undefined) return;
    let timer: number | undefined;
    let latestTurn = 0;
    const poll = async (): Promise<void> => {
      clearTimeout(timer);
      const [turn, startMs] = [++latestTurn, performance.now()];
      const outcome: Polled<Data> = await load().then(
        (data) => ({ data, atMs: Date.now() }),
        (thrown) => ({ error: errorOf(thrown) }),
      );
      if (turn !== latestTurn) return;
      setPolled((before) => ({ ...(before.key === key && { data: before.data, atMs: before.atMs }), ...outcome, key }));
      const restMs = outcome.error ? 0 : Math.min(BACKOFF_FACTOR * (performance.now() - startMs), MAX_BACKOFF_MS);
      timer = setTimeout(pollIfInView, Math.max(INTERVAL_MS, restMs));
    };
    const pollIfInView = () => document.hidden || poll();

    poll();
    const stopListening = onApiEvent('changed', poll);
    document.addEventListener('visibilitychange', pollIfInView);
    return () => {
      latestTurn++;
      clearTimeout(timer);
      stopListening();
      document.removeEventListener('visibilitychange', pollIfInView);
    };
  }, [key]);

  return key === undefined ? {} : { ...polled, isOutdated: polled.key !== key };
}

export function useApi<Data>(target: string | undefined): Polled<Data> {
  return usePolling(target, () => request<Data>('GET', target ?? ''));
}
