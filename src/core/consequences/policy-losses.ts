import { inTurns, type TurnClock } from '../../runtime/turns.ts';
import { exceeds } from '../queue/length-limit.ts';
import type { Queue } from '../queue/queue.ts';
import type { QueueSettings } from '../queue/settings.ts';
import { Stream } from '../stream/stream.ts';
import type { Policies } from '../vhost/policies.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { Drop, PolicyLosses } from './answers.ts';
import { sampleOf } from './samples.ts';

/** The messages that a vhost's queues would lose under other policies. A new TTL costs none: it is for later messages. */
export async function policyLosses(vhost: VirtualHost, draft: Policies, clock: TurnClock): Promise<PolicyLosses> {
  const drops: Drop[] = [];
  const expiring: PolicyLosses['expiring']['items'] = [];
  const aging: [Stream, QueueSettings][] = [];
  const noteDrop = (queue: Queue, settings: QueueSettings, tooOld = 0): void => {
    const drop = dropOf(vhost, queue, settings, tooOld);
    if (drop.messages > 0) drops.push(drop);
  };
  await inTurns(clock, vhost.queues.values(), (queue) => {
    const settings = queue.settingsUnder(draft.forQueue(queue.name, queue.type));
    const { expiresMs = Infinity, maxAgeMs } = settings;
    if (queue.consumerCount === 0 && expiresMs < (queue.settings.expiresMs ?? Infinity))
      expiring.push({ name: queue.name, messages: queue.messageCount, after_ms: expiresMs });
    if (queue instanceof Stream && maxAgeMs < queue.settings.maxAgeMs) aging.push([queue, settings]);
    else noteDrop(queue, settings);
  });
  for (const [stream, settings] of aging) noteDrop(stream, settings, await countOlderThan(stream, settings.maxAgeMs));

  const mostFirst = (a: { messages: number }, b: { messages: number }): number => b.messages - a.messages;
  return {
    drops: {
      ...sampleOf(drops.sort(mostFirst)),
      messages: drops.reduce((sum, { messages }) => sum + messages, 0),
      estimated: drops.some(({ estimated }) => estimated),
    },
    expiring: sampleOf(expiring.sort(mostFirst)),
  };
}

function dropOf(vhost: VirtualHost, queue: Queue, settings: QueueSettings, tooOld: number): Drop {
  const ready = { count: queue.readyCount, bytes: queue.readyBytes };
  const { dropHeadAbove: limit, deadLetterRoute: route } = settings;
  // A stream may be over its present limit for good, since its newest segment always stays.
  const isTighter = !(queue instanceof Stream) || limit?.bytes !== queue.settings.dropHeadAbove?.bytes;
  const isOver = limit && isTighter && exceeds(ready, limit);
  const overCount = isOver ? Math.max(0, ready.count - limit.count) : 0;
  const overBytes = isOver && ready.bytes > limit.bytes ? (ready.count * (ready.bytes - limit.bytes)) / ready.bytes : 0;
  return {
    name: queue.name,
    messages: Math.max(overCount, Math.ceil(overBytes), tooOld),
    ready: ready.count,
    estimated: overCount < ready.count && (overBytes > 0 || tooOld > 0),
    dead_letter_exchange: route && leadsAnywhere(vhost, route.exchange) ? route.exchange : null,
  };
}

function leadsAnywhere({ exchanges, bindings }: VirtualHost, name: string): boolean {
  const exchange = exchanges.get(name);
  return exchange !== undefined && (name === '' || bindings.hasSource(exchange) || exchange.alternate !== undefined);
}

async function countOlderThan(stream: Stream, ageMs: number): Promise<number> {
  let count = 0;
  for (const partition of stream.log.partitions)
    count += Math.max(0, (await partition.storedOffsetAt(stream.clock.nowMs() - ageMs)) - partition.first);
  return count;
}
