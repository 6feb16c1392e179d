// A link's status under RabbitMQ's names, for the API, the metrics and the events.
import type { LinkStatus } from './kind.ts';

const FEDERATION_STATUSES: Record<LinkStatus['state'], string> = {
  starting: 'starting',
  running: 'running',
  down: 'error',
  idle: 'shutdown',
};

export const federationStatusOf = ({ state }: LinkStatus): string => FEDERATION_STATUSES[state];

export const shovelStateOf = ({ state }: LinkStatus): string =>
  state === 'down' || state === 'idle' ? 'terminated' : state;

export function shovelFieldsOf({ name, vhost, state, reason, details }: LinkStatus): object {
  const { src_vhost, dest_vhost, obstacle, ...shown } = details;
  return { name, vhost, ...(state === 'running' ? shown : { reason }) };
}

export function federationFieldsOf({ vhost, state, reason, details }: LinkStatus): object {
  const { type, upstream, id, consumer_tag, src_uri: uri, local_connection } = details;
  return {
    [`${type}`]: details[`dest_${type}`],
    [`upstream_${type}`]: details[`src_${type}`],
    consumer_tag,
    type,
    vhost,
    upstream,
    id,
    ...(state === 'running' ? { local_connection } : { error: reason }),
    uri,
  };
}
