import * as v from 'valibot';
import { MAX_TTL_MS } from '../../message/admission.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { Pattern } from '../../runtime/pattern/pattern.ts';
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
  overflow: v.picklist(['drop-head', 'reject-publish', 'reject-publish-dlx']),
  'queue-master-locator': v.picklist(['client-local', 'balanced', 'random', 'min-masters']),
  'queue-version': within(1, 2),
  'target-group-size': within(1),
};

const KEYS: Record<PolicyLevel, v.ObjectEntries> = {
  operator: OPERATOR_KEYS,
  user: {
    ...OPERATOR_KEYS,
    'alternate-exchange': shortText,
    'consumer-timeout': within(1),
    'dead-letter-exchange': shortText,
    'dead-letter-routing-key': shortText,
    'dead-letter-strategy': v.picklist(['at-most-once', 'at-least-once']),
    'queue-mode': v.picklist(['default', 'lazy']),
    'queue-leader-locator': v.picklist(['client-local', 'balanced', 'random', 'least-leaders']),
    'initial-cluster-size': within(1),
    'max-age': v.pipe(v.string(), v.regex(/^\d+[YMDhms]$/, 'must be an age such as 7D')),
    'stream-max-segment-size-bytes': within(0),
    'stream-filter-size-bytes': within(16, 255),
  },
};

/** Whether a key is for mirroring, which RabbitMQ 4 has dropped, or for federation. Exports often have them. */
export function hasNoEffect(key: string): boolean {
  return /^(ha|federation)-/.test(key);
}

/** Throws unless the policy can be applied. */
export function policyOf(name: string, fields: v.InferOutput<typeof policyFields>, level: PolicyLevel): Policy {
  const { pattern, definition, priority, 'apply-to': applyTo } = fields;
  const keys = Object.keys(definition);
  const unknown = keys.filter((key) => !Object.hasOwn(KEYS[level], key));
  if (keys.length === 0) throw new InvalidInput('the definition is empty');
  if (unknown.length > 0) {
    const known = Object.keys(KEYS[level]).join(', ');
    throw new InvalidInput(`${unknown.join(', ')}: not recognised policy settings. There are ${known}`);
  }
  checked(v.partial(v.object(KEYS[level])), definition);
  return { name, pattern: new Pattern(pattern).source, applyTo, priority, definition };
}
