import type { Queue } from '../../core/queue/queue.ts';
import type { Channel } from '../../core/session/channel.ts';
import type { Delivery } from '../../core/session/deliveries.ts';
import { type Holder, holderOf } from '../../core/session/holders.ts';
import type { Session } from '../../core/session/session.ts';
import { type Row, rowsOf } from '../listing.ts';

/** `connection` and `channel` are the names that `/api/connections` and `/api/channels` use. */
export function holderView(holder: Holder | undefined): object | null {
  if (!holder) return null;
  return {
    consumer_tag: holder.consumerTag ?? null,
    cancelled: holder.isCancelled,
    awaits_commit: holder.awaitsCommit,
    connection: holder.connection,
    connection_name: holder.connectionName ?? null,
    channel: `${holder.connection} (${holder.channel})`,
    user: holder.user,
    since: holder.sinceMs,
  };
}

/** A row for each consumer, and for each channel's gets, that holds messages of `only` or of any queue. */
export function holderRows(sessions: Iterable<Session>, only?: Queue): Row[] {
  const channels = [...sessions].flatMap(({ channels }) => [...channels]);
  return rowsOf(
    channels.flatMap((channel) => [
      ...totalsOf(channel, channel.deliveries.unanswered, false, only),
      ...totalsOf(
        channel,
        [...channel.uncommitted].flatMap(({ answered }) => answered),
        true,
        only,
      ),
    ]),
  );
}

function totalsOf(channel: Channel, deliveries: readonly Delivery[], awaitsCommit: boolean, only?: Queue): object[] {
  const byHolder = new Map<object, { oldest: Delivery; count: number }>();
  for (const delivery of deliveries) {
    if (only && delivery.queue !== only) continue;
    const key = delivery.recipient ?? delivery.queue;
    const held = byHolder.get(key) ?? { oldest: delivery, count: 0 };
    if (delivery.tag < held.oldest.tag) held.oldest = delivery;
    held.count++;
    byHolder.set(key, held);
  }
  return [...byHolder.values()].map(({ oldest, count }) => ({
    ...holderView(holderOf(channel, oldest, awaitsCommit)),
    vhost: channel.session.access.vhost,
    queue: oldest.queue.name,
    channel_number: channel.number,
    messages: count,
    age_ms: Math.max(0, Math.round(oldest.queue.clock.nowMs() - oldest.deliveredAtMs)),
  }));
}
