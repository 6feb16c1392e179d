import type { Broker } from '../../core/broker/broker.ts';
import type { LinkStatus } from '../../links/kind.ts';
import { shovelFieldsOf, shovelStateOf } from '../../links/status-fields.ts';

/** As RabbitMQ writes the time of a link's last change: in UTC, and without a leading zero in the hour. */
export function linkTimestampOf(ms: number): string {
  return new Date(ms).toISOString().replace(/T0?(\d+:\d+:\d+).*/, ' $1');
}

/** With RabbitMQ's fields. */
export function shovelView({ settings }: Broker, link: LinkStatus): object {
  const timestamp = linkTimestampOf(link.sinceMs);
  return { node: settings.nodeName, timestamp, type: 'dynamic', state: shovelStateOf(link), ...shovelFieldsOf(link) };
}

/** Any kind of link, with its ends even while it is down. */
export function linkView({ settings }: Broker, { sinceMs, reason, owner, details, ...link }: LinkStatus): object {
  const since = new Date(sinceMs).toISOString();
  return { ...details, ...link, node: settings.nodeName, since, reason: reason ?? null, owner: owner ?? null };
}
