import type { LinkStatus } from '../../links/kind.ts';
import { linkTimestampOf } from './links.ts';

const STATUSES: Record<LinkStatus['state'], string> = {
  starting: 'starting',
  running: 'running',
  down: 'error',
  idle: 'shutdown',
};

export const federationStatusOf = ({ state }: LinkStatus): string => STATUSES[state];

/** With RabbitMQ's fields. */
export function federationView(node: string, { vhost, state, reason, sinceMs, details }: LinkStatus): object {
  const { type, upstream, id, consumer_tag, src_uri: uri, local_connection } = details;
  return {
    node,
    [`${type}`]: details[`dest_${type}`],
    [`upstream_${type}`]: details[`src_${type}`],
    consumer_tag,
    type,
    vhost,
    upstream,
    id,
    status: STATUSES[state],
    ...(state === 'running' ? { local_connection } : { error: reason }),
    uri,
    timestamp: linkTimestampOf(sinceMs),
  };
}
