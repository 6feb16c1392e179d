import leven from 'leven';
import { describeEvent, type TraceEvent } from '../../core/trace/event.ts';
import { explain } from '../../core/vhost/explain.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { draftMessage } from '../../message/admission.ts';

const MAX_EVENTS_SHOWN = 15;

/**
 * Describes what happened instead, for a wait that has timed out. `unmatched` counts the messages that `match` refused.
 */
export function timeoutReport(vhost: VirtualHost, queue: string, timeoutMs: number, unmatched: number): string {
  const events = vhost.tap.trace?.events.slice(-MAX_EVENTS_SHOWN) ?? [];
  const nearest = [...vhost.queues.keys()].find((name) => leven(name, queue) <= 2);
  return [
    `No ${unmatched > 0 ? 'matching ' : ''}message reached queue '${queue}' in ${timeoutMs} ms.`,
    ...(unmatched > 0 ? [`${unmatched} reached it and did not match.`] : []),
    ...(vhost.queues.has(queue)
      ? []
      : [`There is no such queue in vhost '${vhost.name}'.${nearest ? ` Did you mean '${nearest}'?` : ''}`]),
    events.length > 0 ? 'What happened last:' : `Nothing has been published in vhost '${vhost.name}'.`,
    ...events.flatMap((event) => [`  ${describeEvent(event)}`, ...nearestMiss(vhost, event)]),
  ].join('\n');
}

/** The trace keeps no headers, so this explains only routing keys. */
function nearestMiss(vhost: VirtualHost, { kind, exchange: name, routingKey }: TraceEvent): string[] {
  const exchange = vhost.exchanges.get(name);
  if (kind !== 'unroutable' || !exchange) return [];
  const [miss] = explain(vhost, exchange, draftMessage(name, routingKey, {})).misses.filter(
    ({ binding }) => binding.arguments.size === 0,
  );
  return miss ? [`    The nearest binding leads to '${miss.binding.destination}', but ${miss.why}`] : [];
}
