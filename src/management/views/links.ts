import type { Broker } from '../../core/broker/broker.ts';
import type { LinkStatus } from '../../links/kind.ts';

/** As RabbitMQ writes the time of a link's last change: in UTC, and without a leading zero in the hour. */
export function linkTimestampOf(ms: number): string {
  return new Date(ms).toISOString().replace(/T0?(\d+:\d+:\d+).*/, ' $1');
}

export function shovelStateOf({ state }: LinkStatus): string {
  return state === 'down' || state === 'idle' ? 'terminated' : state;
}

/** With RabbitMQ's fields. */
export function shovelView({ settings }: Broker, link: LinkStatus): object {
  const { name, vhost, state, reason, sinceMs } = link;
  const { src_vhost, dest_vhost, obstacle, ...details } = link.details;
  return {
    node: settings.nodeName,
    timestamp: linkTimestampOf(sinceMs),
    name,
    vhost,
    type: 'dynamic',
    state: shovelStateOf(link),
    ...(state === 'running' ? details : { reason }),
  };
}

/** Any kind of link, with its ends even while it is down. */
export function linkView({ settings }: Broker, { sinceMs, reason, owner, details, ...link }: LinkStatus): object {
  const since = new Date(sinceMs).toISOString();
  return { ...details, ...link, node: settings.nodeName, since, reason: reason ?? null, owner: owner ?? null };
}
