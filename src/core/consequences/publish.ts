// What would become of a message if it were published now.
import type { Access } from '../../auth/access.ts';
import type { Broker } from '../broker/broker.ts';
import { exceeds } from '../queue/length-limit.ts';
import type { Queue } from '../queue/queue.ts';
import { WorkQueue } from '../queue/work-queue.ts';
import type { Exchange } from '../vhost/exchange.ts';

type Refusal = 'permission' | 'internal' | 'topic_permission' | 'too_large' | 'alarm';

/** This asks `allows` and not `check`, which would count as a refused attempt. */
export function publishRefusalOf(
  broker: Broker,
  access: Access,
  { name, definition }: Exchange,
  routingKey: string,
  bodyBytes: number,
): Refusal | null {
  if (!access.user.mayEnter(access.vhost) || !access.allows('write', 'exchange', name)) return 'permission';
  if (definition.internal) return 'internal';
  if (definition.type === 'topic' && !access.allowsTopic('write', name, routingKey)) return 'topic_permission';
  if (bodyBytes > broker.settings.maxBodyBytes) return 'too_large';
  return broker.checkPublishing() ? 'alarm' : null;
}

export function overflowOf(queue: Queue, bodyBytes: number): 'refuses' | 'drops_head' | null {
  if (!(queue instanceof WorkQueue)) return null;
  const { refuseAbove, dropHeadAbove } = queue.settings;
  const { readyCount, readyBytes, deadLetters } = queue;
  const after = { count: readyCount + 1, bytes: readyBytes + bodyBytes };
  // A quorum queue refuses only once it is over its limit, and counts its waiting dead letters.
  const held = { count: readyCount + deadLetters.count, bytes: readyBytes + deadLetters.bytes };
  if (refuseAbove && exceeds(queue.type.name === 'quorum' ? held : after, refuseAbove)) return 'refuses';
  return dropHeadAbove && exceeds(after, dropHeadAbove) ? 'drops_head' : null;
}
