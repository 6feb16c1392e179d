import type { LinkStatus } from '../../links/kind.ts';
import { federationFieldsOf, federationStatusOf } from '../../links/status-fields.ts';
import { linkTimestampOf } from './links.ts';

/** With RabbitMQ's fields. */
export function federationView(node: string, link: LinkStatus): object {
  const timestamp = linkTimestampOf(link.sinceMs);
  return { node, ...federationFieldsOf(link), status: federationStatusOf(link), timestamp };
}
