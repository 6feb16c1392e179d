import type { Holder } from '../../core/session/holders.ts';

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
