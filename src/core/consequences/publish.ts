// What would become of a message if it were published now. `draft` is that message without its body.
import type { Access } from '../../auth/access.ts';
import type { Guard, Kind, Right } from '../../auth/rights.ts';
import { passes } from '../../auth/undecided.ts';
import { checkBodySize } from '../../message/admission.ts';
import { accessRefused } from '../../message/errors.ts';
import type { Message } from '../../message/message.ts';
import type { Broker } from '../broker/broker.ts';
import type { Queue } from '../queue/queue.ts';
import { WorkQueue } from '../queue/work-queue.ts';
import type { VirtualHost } from '../vhost/vhost.ts';

type Refusal = 'permission' | 'internal' | 'topic_permission' | 'too_large' | 'alarm';

/** Refuses what `Access` does, without counting that as a refused attempt. */
class DryRunGuard implements Guard {
  hasRefused = false;

  constructor(private readonly access: Access) {}

  check(right: Right, kind: Kind, name: string): void {
    this.refuseUnless(this.access.allows(right, kind, name));
  }

  checkTopic(right: 'write' | 'read', exchange: string, routingKey: string): void {
    this.refuseUnless(this.access.allowsTopic(right, exchange, routingKey));
  }

  private refuseUnless(isAllowed: boolean): void {
    this.hasRefused = !isAllowed;
    if (!isAllowed) throw accessRefused('refused in a dry run');
  }
}

/** Runs the checks of a real publish, and names the first that fails. The draft's exchange must exist. */
export function publishRefusalOf(
  broker: Broker,
  vhost: VirtualHost,
  access: Access,
  draft: Message,
  bodyBytes: number,
): Refusal | null {
  const guard = new DryRunGuard(access);
  if (!access.user.mayEnter(vhost.name)) return 'permission';
  if (!passes(() => checkBodySize(bodyBytes, broker.settings.maxBodyBytes))) return 'too_large';
  if (!passes(() => vhost.exchangeForPublishing(draft.exchange, guard)))
    return guard.hasRefused ? 'permission' : 'internal';
  if (!passes(() => vhost.exchange(draft.exchange).checkTopics(draft, guard))) return 'topic_permission';
  return broker.checkPublishing() ? 'alarm' : null;
}

export function overflowOf(queue: Queue, draft: Message, bodyBytes: number): 'refuses' | 'drops_head' | null {
  if (!(queue instanceof WorkQueue)) return null;
  if (queue.limiter) return queue.limiter.wouldRefuse(bodyBytes) ? 'refuses' : null;
  return queue.hasRoomFor({ count: 1, bytes: queue.sizeOf(draft).bytes + bodyBytes }) ? null : 'drops_head';
}
