// The parameters of upstreams and upstream sets, with RabbitMQ's keys and defaults.

import type { GivenParameter, LinkOwner, LinkParameters } from '../../core/broker/link-parameters.ts';
import type { PolicyDefinition } from '../../core/queue/policy.ts';
import { MAX_TTL_MS } from '../../message/admission.ts';
import type { PlainTable } from '../../message/plain.ts';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import { Pattern } from '../../runtime/pattern/pattern.ts';
import { MAX_PREFETCH } from '../ends/end.ts';
import { ACK_MODES, type AckMode } from '../forwarder.ts';
import { boolean, integer, keys, oneOf, seconds, shortText, table, uris, urisIn } from '../validation.ts';

export const UPSTREAM = 'federation-upstream';
export const UPSTREAM_SET = 'federation-upstream-set';
const UPSTREAM_PATTERN = 'federation-upstream-pattern';

/** `x-bound-from` carries the number in 16 signed bits. */
const MAX_HOPS = 32_767;

/** An upstream as one policy uses it, with what its entry in a set overrides. */
export interface Upstream {
  readonly name: string;
  readonly owner: LinkOwner;
  readonly uris: AmqpUri[];
  /** Each is undefined if it has the same name as here. */
  readonly exchange: string | undefined;
  readonly queue: string | undefined;
  readonly consumerTag: string;
  readonly prefetch: number;
  readonly reconnectDelayMs: number;
  readonly maxHops: number;
  readonly expiresMs: number | undefined;
  readonly messageTtlMs: number | undefined;
  readonly queueType: 'classic' | 'quorum';
  readonly trustsUserId: boolean;
  readonly ackMode: AckMode;
  readonly cleansUp: boolean;
}

const SHARED_KEYS = {
  exchange: shortText,
  queue: shortText,
  'consumer-tag': shortText,
  'prefetch-count': integer(0, Number.MAX_SAFE_INTEGER),
  'reconnect-delay': seconds,
  'max-hops': integer(0, MAX_HOPS),
  expires: integer(1, MAX_TTL_MS),
  'message-ttl': integer(0, MAX_TTL_MS),
  'trust-user-id': boolean,
  'ack-mode': oneOf(...ACK_MODES),
  'resource-cleanup-mode': oneOf('default', 'never'),
  'queue-type': oneOf('classic', 'quorum'),
  // These two change nothing: bindings are always sent in batches, and never wait behind messages.
  'bind-nowait': boolean,
  'channel-use-mode': oneOf('multiple', 'single'),
};
const checkUpstream = keys({ uri: uris, ...SHARED_KEYS }, ['uri']);
const checkSetEntry = keys({ upstream: shortText, ...SHARED_KEYS }, ['upstream']);

export function faultsOfUpstream({ component, name, value }: GivenParameter): string[] {
  if (component === UPSTREAM) return checkUpstream(name, value);
  if (Array.isArray(value)) return value.flatMap((entry) => checkSetEntry(name, entry));
  const isEmpty = table(name, value).length === 0 && Object.keys(value as object).length === 0;
  return isEmpty ? [] : [`${name} should be a list of objects, each with the key "upstream"`];
}

/** As in RabbitMQ, a URI that has no path means the vhost with the same name as the upstream's own. */
export function urisOfUpstream({ component, vhost, value }: GivenParameter): AmqpUri[] {
  if (component !== UPSTREAM) return [];
  const hasPath = ({ shown }: AmqpUri): boolean => shown.split('/').length > 3;
  return urisIn((value as PlainTable).uri).map((uri) => (hasPath(uri) ? uri : { ...uri, vhost }));
}

export function namesUpstreams(policy: PolicyDefinition): boolean {
  return UPSTREAM in policy || UPSTREAM_SET in policy || UPSTREAM_PATTERN in policy;
}

/** The upstreams that a policy names. One that does not exist is left out, since it may be set later. */
export function upstreamsOf(parameters: LinkParameters, vhost: string, policy: PolicyDefinition): Upstream[] {
  return entriesOf(parameters, vhost, policy).flatMap((entry) => {
    const parameter = parameters.find(vhost, UPSTREAM, entry.upstream as string);
    if (!parameter) return [];
    const given: PlainTable = { ...(parameter.value as PlainTable), ...entry };
    const read = <Value>(key: keyof typeof SHARED_KEYS, fallback: Value): Value => (given[key] ?? fallback) as Value;
    return {
      name: parameter.name,
      owner: parameter.owner,
      uris: urisOfUpstream(parameter),
      exchange: read('exchange', undefined),
      queue: read('queue', undefined),
      consumerTag: read('consumer-tag', `federation-link-${parameter.name}`),
      prefetch: Math.min(read('prefetch-count', 1000), MAX_PREFETCH),
      // To the supervisor 0 means never again, and to RabbitMQ's federation it means at once.
      reconnectDelayMs: Math.max(1, 1000 * read('reconnect-delay', 5)),
      maxHops: read('max-hops', 1),
      expiresMs: read('expires', undefined),
      messageTtlMs: read('message-ttl', undefined),
      queueType: read('queue-type', 'classic'),
      trustsUserId: read('trust-user-id', false),
      ackMode: read('ack-mode', 'on-confirm'),
      cleansUp: given['resource-cleanup-mode'] !== 'never',
    };
  });
}

function entriesOf(parameters: LinkParameters, vhost: string, policy: PolicyDefinition): PlainTable[] {
  const { [UPSTREAM]: upstream, [UPSTREAM_SET]: set, [UPSTREAM_PATTERN]: pattern } = policy;
  if (upstream !== undefined) return [{ upstream }];
  if (set !== undefined && set !== 'all') {
    const entries = parameters.find(vhost, UPSTREAM_SET, set as string)?.value;
    return Array.isArray(entries) ? entries : [];
  }
  const matcher = new Pattern((pattern ?? '') as string);
  return parameters.in(vhost, UPSTREAM).flatMap(({ name }) => (matcher.matches(name) ? { upstream: name } : []));
}
