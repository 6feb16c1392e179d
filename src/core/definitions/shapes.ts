// The JSON schemas that definitions files and the HTTP API share.
import * as v from 'valibot';
import {
  HASHING_ALGORITHMS,
  HASHING_PREFIX,
  type HashingAlgorithm,
  hashPassword,
  type Password,
} from '../../auth/passwords.ts';
import type { PlainTable } from '../../message/plain.ts';
import { MAX_SHORTSTR_BYTES } from '../../message/text.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { QUEUE_TYPE_LABELS, queueTypeNamed } from '../queue/queue-types.ts';
import type { VhostProfile } from '../vhost/context.ts';
import { POLICY_TARGETS } from '../vhost/policies.ts';

export const shortText = v.pipe(
  v.string(),
  v.maxBytes(MAX_SHORTSTR_BYTES, `must have at most ${MAX_SHORTSTR_BYTES} bytes`),
);
export const name = v.pipe(shortText, v.nonEmpty('must not be empty'));
export const integer = v.pipe(v.number(), v.safeInteger('must be a whole number'));

export function isObject(value: unknown): value is PlainTable {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/**
 * More values would not fit in a frame. They are counted before conversion, since a field is far larger than its JSON.
 */
const MAX_TABLE_VALUES = 131_072;

function hasFewValues(table: PlainTable): boolean {
  const containers: object[] = [table];
  let count = 0;
  for (const container of containers) {
    const values = Array.isArray(container) ? container : Object.values(container);
    count += values.length;
    if (count > MAX_TABLE_VALUES) return false;
    for (const value of values)
      if (typeof value === 'object' && value !== null && !ArrayBuffer.isView(value)) containers.push(value);
  }
  return true;
}

/** Erlang writes an empty object as an empty list. Unlike valibot's records, this keeps a key such as `__proto__`. */
export const table = v.pipe(
  v.nullish(v.unknown(), {}),
  v.transform((value) => (Array.isArray(value) && value.length === 0 ? {} : value)),
  v.custom<PlainTable>(isObject, 'must be an object'),
  v.check(hasFewValues, `must hold at most ${MAX_TABLE_VALUES} values`),
);
export const optionalTable = v.nullish(table, {});

const isPair = (item: unknown): boolean => Array.isArray(item) && item.length === 2 && typeof item[0] === 'string';

/** `rabbitmqctl export_definitions` writes some objects as lists of pairs, as in `[["max-queues", 1]]`. */
export const tableOrPairs = v.pipe(
  v.unknown(),
  v.transform((value) => (Array.isArray(value) && value.every(isPair) ? Object.fromEntries(value) : value)),
  table,
);

/** RabbitMQ keeps a flag that it was given as text, and exports it so. */
const flag = v.pipe(
  v.unknown(),
  v.transform((value) => (value === 'true' || value === 'false' ? value === 'true' : value)),
  v.boolean(),
);
export const flagOr = (fallback: boolean) => v.nullish(flag, fallback);

const tags = v.pipe(
  v.union([v.string(), v.array(v.string())]),
  v.transform((given) =>
    (typeof given === 'string' ? given.split(',') : given).map((tag) => tag.trim()).filter(Boolean),
  ),
);

function limitsOf<const Name extends string>(names: readonly Name[]) {
  return v.pipe(tableOrPairs, v.record(v.picklist(names, `is not a limit; there are ${names.join(' and ')}`), integer));
}
export const userLimits = limitsOf(['max-connections', 'max-channels']);
export const vhostLimits = limitsOf(['max-connections', 'max-queues']);

export const userFields = v.object({
  password: v.nullish(v.string()),
  password_hash: v.nullish(v.pipe(v.string(), v.base64('must be Base64'))),
  hashing_algorithm: v.nullish(v.picklist(HASHING_ALGORITHMS.map((algorithm) => HASHING_PREFIX + algorithm))),
  tags,
  limits: v.nullish(userLimits),
});

/** `assumed` is the algorithm of a hash that names none, and `preferred` the one for a plain password. */
export function passwordOf(
  { password, password_hash: hash, hashing_algorithm: named }: v.InferOutput<typeof userFields>,
  assumed: HashingAlgorithm,
  preferred: HashingAlgorithm,
): Password {
  const algorithm = named?.slice(HASHING_PREFIX.length) as HashingAlgorithm | undefined;
  if (typeof password !== 'string') return { algorithm: algorithm ?? assumed, hash: hash ?? '' };
  if (typeof hash === 'string') throw new InvalidInput('give password or password_hash, not both');
  return hashPassword(password, algorithm ?? preferred);
}

/** Some RabbitMQ versions export a missing queue type as "undefined". */
const queueType = v.nullish(v.picklist([...Object.entries(QUEUE_TYPE_LABELS).flat(), 'undefined']));
const metadata = {
  description: v.nullish(v.string()),
  tags: v.nullish(tags),
  default_queue_type: queueType,
  protected_from_deletion: v.nullish(v.boolean()),
};
export const vhostFields = v.object({
  ...metadata,
  tracing: v.nullish(flag),
  metadata: v.nullish(v.pipe(tableOrPairs, v.object(metadata))),
});

/** Returns only the fields that were given, so that the others stay as they are. */
export function profileOf(fields: v.InferOutput<typeof vhostFields>): Partial<VhostProfile> {
  const said = { ...fields, ...fields.metadata };
  const profile = {
    description: said.description,
    tags: said.tags,
    defaultQueueType: queueTypeNamed(said.default_queue_type ?? ''),
    protectedFromDeletion: said.protected_from_deletion,
    tracing: fields.tracing,
  };
  return Object.fromEntries(Object.entries(profile).filter(([, value]) => value !== undefined && value !== null));
}

export const permissionFields = v.object({ configure: v.string(), write: v.string(), read: v.string() });
export const topicPermissionFields = v.object({ exchange: shortText, write: v.string(), read: v.string() });

export const policyFields = v.object({
  pattern: v.string(),
  definition: tableOrPairs,
  priority: v.nullish(integer, 0),
  'apply-to': v.nullish(v.picklist(POLICY_TARGETS), 'all'),
});
