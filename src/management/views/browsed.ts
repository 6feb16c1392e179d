import type { Queue } from '../../core/queue/queue.ts';
import type { BrowsedMessage } from '../../core/queue/scan.ts';
import { type Holder, holdersOf } from '../../core/session/holders.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { holderView } from './holders.ts';
import { messageView, type ViewOptions } from './messages.ts';

/** Returns the view for the messages of one page. Their holders are looked up once, and only if one is held. */
export function browsedViewer(vhost: VirtualHost, queue: Queue | undefined, options: ViewOptions) {
  let holders: Map<number, Holder> | undefined;
  return ({ id, state, redelivered, deliveryCount, expiresAtMs, message }: BrowsedMessage) => {
    if (state === 'unacked' && queue) holders ??= holdersOf(vhost, queue);
    return {
      id,
      state,
      redelivered,
      delivery_count: deliveryCount,
      held_by: holderView(state === 'unacked' ? holders?.get(id) : undefined),
      expires_at: expiresAtMs ?? null,
      arrived_at: message.arrivedAtMs,
      ...messageView(message, options),
    };
  };
}
