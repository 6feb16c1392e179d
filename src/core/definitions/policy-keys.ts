import * as v from 'valibot';
import { MAX_TTL_MS } from '../../message/admission.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { Pattern } from '../../runtime/pattern/pattern.ts';
import { DEAD_LETTER_STRATEGIES, LEADER_LOCATORS, OVERFLOWS, RETRY_TYPES } from '../queue/arguments.ts';
import { isPermitted, refusalOf } from '../version/deprecations.ts';
import type { Version } from '../version/versions.ts';
import type { Policy, PolicyLevel } from '../vhost/policies.ts';
import { checked } from './json.ts';
import { integer, type policyFields, shortText } from './shapes.ts';

const within = (min: number, max = Number.MAX_SAFE_INTEGER) => v.pipe(integer, v.minValue(min), v.maxValue(max));

const OPERATOR_KEYS = {
  expires: within(1, MAX_TTL_MS),
  'message-ttl': within(0, MAX_TTL_MS),
  'max-length': within(0),
  'max-length-bytes': within(0),
  'max-in-memory-length': within(0),
  'max-in-memory-bytes': within(0),
  'delivery-limit': integer,
  overflow: v.picklist(OVERFLOWS),
  'queue-master-locator': v.picklist(['client-local', 'balanced', 'random', 'min-masters']),
  'queue-version': within(1, 2),
  'target-group-size': within(1),
};

/** Each chooses a federated exchange's or queue's upstreams in its own way. */
const FEDERATION_KEYS = {
  'federation-upstream': shortText,
  'federation-upstream-set': shortText,
  'federation-upstream-pattern': v.string(),
};

const KEYS: Record<PolicyLevel, v.ObjectEntries> = {
  operator: OPERATOR_KEYS,
  user: {
    ...OPERATOR_KEYS,
    ...FEDERATION_KEYS,
    'alternate-exchange': shortText,
    'consumer-timeout': within(1),
    'dead-letter-exchange': shortText,
    'dead-letter-routing-key': shortText,
    'dead-letter-strategy': v.picklist(DEAD_LETTER_STRATEGIES),
    'queue-mode': v.picklist(['default', 'lazy']),
    'queue-leader-locator': v.picklist(LEADER_LOCATORS),
    'initial-cluster-size': within(1),
    'max-age': v.pipe(v.string(), v.regex(/^\d+[YMDhms]$/, 'must be an age such as 7D')),
    'stream-max-segment-size-bytes': within(0),
    'stream-filter-size-bytes': within(16, 255),
  },
};

const RETRY_KEYS = {
  'delayed-retry-type': v.picklist(RETRY_TYPES),
  'delayed-retry-min': within(0, MAX_TTL_MS),
  'delayed-retry-max': within(0, MAX_TTL_MS),
};

/** These keys are stored, and have no effect. */
const MIRRORING_KEYS = {
  'ha-mode': v.picklist(['all', 'exactly', 'nodes']),
  'ha-params': v.union([within(1), v.array(v.string())]),
  'ha-sync-mode': v.picklist(['manual', 'automatic']),
  'ha-sync-batch-size': within(1),
  'ha-promote-on-shutdown': v.picklist(['always', 'when-synced']),
  'ha-promote-on-failure': v.picklist(['always', 'when-synced']),
};

const DEPRECATED_KEYS = [
  ['ha-mode', 'classic_queue_mirroring'],
  ['queue-master-locator', 'queue_master_locator'],
] as const;

function keysOf(level: PolicyLevel, version: Version): v.ObjectEntries {
  return {
    ...KEYS[level],
    ...(version.hasDelayedRetry && level === 'user' && RETRY_KEYS),
    ...(version.classic_queue_mirroring !== 'removed' && MIRRORING_KEYS),
  };
}

/** Whether a key is for mirroring, in a version that has dropped it. Exports often have them. */
export function hasNoEffect(key: string, version: Version): boolean {
  return key.startsWith('ha-') && version.classic_queue_mirroring === 'removed';
}

function checkFederation(definition: Policy['definition']): void {
  if (Object.keys(FEDERATION_KEYS).filter((key) => key in definition).length > 1) {
    throw new InvalidInput(
      'cannot specify federation-upstream, federation-upstream-set or federation-upstream-pattern together',
    );
  }
  // This throws for a pattern that is invalid.
  new Pattern((definition['federation-upstream-pattern'] ?? '') as string);
}

/** Throws unless the policy can be applied. */
export function policyOf(
  name: string,
  fields: v.InferOutput<typeof policyFields>,
  level: PolicyLevel,
  version: Version,
): Policy {
  const { pattern, definition, priority, 'apply-to': applyTo } = fields;
  const [keys, known] = [Object.keys(definition), keysOf(level, version)];
  const unknown = keys.filter((key) => !Object.hasOwn(known, key));
  if (keys.length === 0) throw new InvalidInput('the definition is empty');
  if (unknown.length > 0) {
    const all = Object.keys(known).join(', ');
    throw new InvalidInput(`${unknown.join(', ')}: not recognised policy settings. There are ${all}`);
  }
  for (const [key, feature] of DEPRECATED_KEYS) {
    if (key in definition && !isPermitted(version, feature)) throw new InvalidInput(refusalOf(version, feature));
  }
  checked(v.partial(v.object(known)), definition);
  checkFederation(definition);
  return { name, pattern: new Pattern(pattern).source, applyTo, priority, definition };
}
