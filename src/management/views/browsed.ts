import type { Queue } from '../../core/queue/queue.ts';
import type { BrowsedMessage } from '../../core/queue/scan.ts';
import { holderFinder } from '../../core/session/holders.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { holderView } from './holders.ts';
import { messageView, type ViewOptions } from './messages.ts';

/** Returns the view for the messages of one page. */
export function browsedViewer(vhost: VirtualHost, queue: Queue | undefined, options: ViewOptions) {
  const findHolder = queue && holderFinder(vhost, queue);
  return ({ id, state, redelivered, deliveryCount, expiresAtMs, message }: BrowsedMessage) => {
    return {
      id,
      state,
      redelivered,
      delivery_count: deliveryCount,
      held_by: holderView(state === 'unacked' ? findHolder?.(id) : undefined),
      expires_at: expiresAtMs ?? null,
      arrived_at: message.arrivedAtMs,
      ...messageView(message, options),
    };
  };
}
