// Reads the trace, which the broker filters.
import { useRef } from 'preact/hooks';
import { path, request } from '../api/http.ts';
import { type Polled, usePolling } from '../api/polling.ts';
import type { Trace } from '../api/types.ts';

export interface TraceFilter {
  readonly text: string;
  readonly isTroubled: boolean;
}

/** With the filter that the events passed, which lags behind one that is being typed. */
export type FilteredTrace = Trace & TraceFilter;

/**
 * Reads all the events again whenever they have changed. Continuing from the last one read would miss the earlier events
 * of a message that has only now come to pass the filter. While paused, only a change of filter reads them.
 */
export function useTrace(vhost: string, filter: TraceFilter, isPaused: boolean): Polled<FilteredTrace> {
  const target = path`trace/${vhost}?text=${filter.text}&troubled=${String(filter.isTroubled)}`;
  const latest = useRef<{ target: string; trace: Trace }>(undefined);
  return usePolling(JSON.stringify([target, isPaused]), async () => {
    const { enabled, last, matched, limits } = await request<Trace>('GET', `${target}&limit=1`);
    let trace = latest.current?.target === target ? latest.current.trace : undefined;
    if (!trace || (!isPaused && (trace.last !== last || trace.matched !== matched))) {
      trace = await request<Trace>('GET', `${target}&limit=${limits.events}`);
      latest.current = { target, trace };
    }
    return { ...trace, ...filter, enabled };
  });
}
