// What federation writes into messages and bindings, with RabbitMQ's names and types.
import { hasVisited, RECEIVED_FROM, type Site } from '../../core/exchange/federation-upstream.ts';
import { EMPTY_TABLE, type Field, type FieldTable, field, integerOf, stringOf, tableOf } from '../../message/field.ts';
import type { LinkMessage } from '../ends/end.ts';
import { withHop } from '../headers.ts';

const BOUND_FROM = 'x-bound-from';

const elementsOf = (given: Field | undefined): Field[] => (given?.type === 'A' ? given.value : []);
const fieldsOf = (given: Field | undefined): FieldTable => (given?.type === 'F' ? given.value : EMPTY_TABLE);

/** `uri` has no credentials. As in RabbitMQ, `name` is that of the downstream's exchange or queue. */
export interface Hop {
  readonly uri: string;
  readonly name: string;
  readonly upstream: Site;
}

export function headersAfterExchangeHop(
  headers: FieldTable,
  { uri, name, upstream: { clusterName, vhost } }: Hop,
  redelivered: boolean,
): FieldTable {
  const hop = tableOf({
    uri: field.string(uri),
    exchange: field.string(name),
    redelivered: field.boolean(redelivered),
    ...(clusterName !== undefined && { 'cluster-name': field.string(clusterName) }),
    ...(vhost !== undefined && { vhost: field.string(vhost) }),
  });
  return withHop(headers, RECEIVED_FROM, hop);
}

/** A message may move between queues any number of times, so each link has one entry, which counts its visits. */
export function headersAfterQueueHop(
  given: FieldTable,
  { uri, name }: Pick<Hop, 'uri' | 'name'>,
  delivery: LinkMessage,
  redelivered: boolean,
): FieldTable {
  const headers = new Map(given);
  const hops = headers.get(RECEIVED_FROM);
  const isThisLink = (hop: Field): boolean =>
    stringOf(fieldsOf(hop).get('uri')) === uri && stringOf(fieldsOf(hop).get('queue')) === name;
  const visits = integerOf(fieldsOf(elementsOf(hops).find(isThisLink)).get('visit-count')) ?? 0;
  if (hops?.type === 'A') {
    headers.set(RECEIVED_FROM, field.array(hops.value.filter((hop) => !isThisLink(hop))));
  } else {
    headers.set('x-original-exchange', field.string(delivery.exchange));
    headers.set('x-original-routing-key', field.string(delivery.routingKey));
  }
  // The link publishes to the default exchange, where `CC` would name further queues.
  const copyKeys = headers.get('CC');
  if (copyKeys) headers.set('x-original-cc', copyKeys).delete('CC');
  const hop = tableOf({
    uri: field.string(uri),
    queue: field.string(name),
    redelivered: field.boolean(redelivered),
    'visit-count': field.long(Math.min(visits + 1, Number.MAX_SAFE_INTEGER)),
  });
  return withHop(headers, RECEIVED_FROM, hop);
}

export interface BindingHop {
  readonly upstream: Site;
  readonly clusterName: string;
  readonly vhost: string;
  /** Such as `/:orders A`. */
  readonly exchange: string;
  readonly maxHops: number;
}

/** Returns a binding's arguments for the upstream, or undefined if it has no hop left or has come from there. */
export function argumentsAfterHop(given: FieldTable, link: BindingHop): FieldTable | undefined {
  const earlier = elementsOf(given.get(BOUND_FROM));
  const hops = Math.min(link.maxHops, (integerOf(fieldsOf(earlier[0]).get('hops')) ?? Infinity) - 1);
  if (hops <= 0 || hasVisited(earlier, link.upstream)) return undefined;
  const hop = tableOf({
    'cluster-name': field.string(link.clusterName),
    vhost: field.string(link.vhost),
    exchange: field.string(link.exchange),
    hops: { type: 's', value: hops },
  });
  const table = withHop(given, BOUND_FROM, hop);
  // `all-with-x` would require `x-bound-from` of each message, and match none. The downstream still tests the rest.
  if (stringOf(given.get('x-match')) === 'all-with-x') table.set('x-match', field.string('all'));
  return table;
}
