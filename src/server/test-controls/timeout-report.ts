// What happened instead, for each kind of wait that has timed out. `unmatched` counts the messages that `match` refused.

import type { Queue } from '../../core/queue/queue.ts';
import { describeEvent, type TraceEvent } from '../../core/trace/event.ts';
import { explain } from '../../core/vhost/explain.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { draftMessage } from '../../message/admission.ts';
import { counted } from '../../runtime/count-words.ts';
import { didYouMean } from '../../runtime/suggestion.ts';

const MAX_EVENTS_SHOWN = 15;
const MAX_QUEUES_SHOWN = 10;

export function noArrivalReport(vhost: VirtualHost, queue: string, timeoutMs: number, unmatched: number): string {
  return [
    `No ${unmatched > 0 ? 'matching ' : ''}message reached queue '${queue}' in ${timeoutMs} ms.`,
    ...(unmatched > 0 ? [`${unmatched} reached it and did not match.`] : []),
    ...absence(vhost, 'queue', queue),
    ...lastEvents(vhost),
  ].join('\n');
}

export function noSettlementReport(vhost: VirtualHost, name: string, timeoutMs: number, unmatched: number): string {
  const queue = vhost.queues.get(name);
  return [
    `No ${unmatched > 0 ? 'matching ' : ''}delivery from queue '${name}' was settled in ${timeoutMs} ms.`,
    ...(unmatched > 0 ? [`${unmatched} ${unmatched === 1 ? 'was' : 'were'} settled and did not match.`] : []),
    ...(queue ? [stateOf(queue)] : absence(vhost, 'queue', name)),
    ...lastEvents(vhost),
  ].join('\n');
}

export function noCaptureReport(
  vhost: VirtualHost,
  { exchange, pattern }: { readonly exchange: string; readonly pattern: string },
  timeoutMs: number,
  unmatched: number,
): string {
  return [
    `No ${unmatched > 0 ? 'matching ' : ''}message reached exchange '${exchange}' with a key that fits '${pattern}' in ${timeoutMs} ms.`,
    ...(unmatched > 0 ? [`${unmatched} reached it and did not match.`] : []),
    ...absence(vhost, 'exchange', exchange),
    ...lastEvents(vhost),
  ].join('\n');
}

export function noConsumerReport(vhost: VirtualHost, queue: string, timeoutMs: number, connections: number): string {
  const consumed = [...vhost.queues.values()].filter(({ consumerCount }) => consumerCount > 0);
  return [
    `Queue '${queue}' got no consumer in ${timeoutMs} ms.`,
    ...absence(vhost, 'queue', queue),
    `Vhost '${vhost.name}' has ${counted(connections, 'connection')}${consumed.length > 0 ? '' : ', and no consumer'}.`,
    ...statesOf(consumed),
  ].join('\n');
}

export function notIdleReport(busy: { vhost: VirtualHost; queues: Queue[] }[], timeoutMs: number): string {
  const [first] = busy;
  return [
    `The broker did not become idle in ${timeoutMs} ms.`,
    ...(first
      ? [...statesOf(busy.flatMap(({ queues }) => queues)), ...lastEvents(first.vhost)]
      : ['Messages were still on their way to a queue or to the store.']),
  ].join('\n');
}

function stateOf({ subject, readyCount, unacked, delayedCount, consumerCount }: Queue): string {
  const delayed = delayedCount > 0 ? ` ${delayedCount} waiting for a retry,` : '';
  return `The ${subject} has ${readyCount} ready, ${unacked.count} unacknowledged,${delayed} and ${counted(consumerCount, 'consumer')}.`;
}

function statesOf(queues: Queue[]): string[] {
  const rest = queues.length - MAX_QUEUES_SHOWN;
  return [
    ...queues.slice(0, MAX_QUEUES_SHOWN).map(stateOf),
    ...(rest > 0 ? [`And ${counted(rest, 'more queue')}.`] : []),
  ];
}

function absence(vhost: VirtualHost, kind: 'queue' | 'exchange', name: string): string[] {
  if (!vhost.isOpen) return [`Vhost '${vhost.name}' is stopped.`];
  const byName = kind === 'queue' ? vhost.queues : vhost.exchanges;
  if (byName.has(name)) return [];
  return [`There is no such ${kind} in vhost '${vhost.name}'.${didYouMean(name, byName.keys())}`];
}

function lastEvents(vhost: VirtualHost): string[] {
  const { trace } = vhost.tap;
  if (!trace?.isRecording) return ['The trace is switched off.'];
  const events = trace.events.slice(-MAX_EVENTS_SHOWN);
  return [
    events.length > 0 ? 'What happened last:' : `Nothing has been published in vhost '${vhost.name}'.`,
    ...events.flatMap((event) => [`  ${describeEvent(event)}`, ...nearestMiss(vhost, event)]),
  ];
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
