import * as v from 'valibot';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { checked } from './json.ts';
import { mistakesIn } from './mistakes.ts';
import {
  flagOr,
  isObject,
  name,
  optionalTable,
  permissionFields,
  policyFields,
  shortText,
  topicPermissionFields,
  userFields,
  vhostFields,
  vhostLimits,
} from './shapes.ts';

/** Definitions as they came: parsed, but not yet checked. */
export interface Source {
  /** A file's path, for errors. */
  readonly origin?: string;
  readonly json: unknown;
}

const section = <const Entries extends v.ObjectEntries>(entries: Entries) => v.nullish(v.array(v.object(entries)), []);
/** The vhost is optional, because an export of a single vhost does not name it. */
const vhost = v.nullish(name);
const lifetime = {
  durable: flagOr(true),
  auto_delete: flagOr(false),
  arguments: optionalTable,
};

const SECTIONS = {
  users: section({ name, ...userFields.entries }),
  vhosts: section({ name, ...vhostFields.entries, limits: v.nullish(vhostLimits) }),
  permissions: section({ user: name, vhost, ...permissionFields.entries }),
  topic_permissions: section({ user: name, vhost, ...topicPermissionFields.entries }),
  global_parameters: section({ name, value: v.unknown() }),
  parameters: section({ vhost, component: v.string(), name: v.string(), value: v.unknown() }),
  policies: section({ vhost, name, ...policyFields.entries }),
  queues: section({ vhost, name, ...lifetime }),
  exchanges: section({
    vhost,
    name: shortText,
    type: v.string(),
    internal: flagOr(false),
    ...lifetime,
  }),
  bindings: section({
    vhost,
    source: shortText,
    destination: shortText,
    destination_type: v.picklist(['queue', 'exchange']),
    routing_key: v.nullish(shortText, ''),
    arguments: optionalTable,
  }),
};
const SCHEMA = v.object({ rabbit_version: v.nullish(v.string()), ...SECTIONS });
const FIELDS = new Map(
  Object.entries(SECTIONS).map(([name, { wrapped }]) => [name, Object.keys(wrapped.item.entries)]),
);

export type SectionName = keyof typeof SECTIONS;
export type Item<Name extends SectionName> = v.InferOutput<typeof SCHEMA>[Name][number];

export interface Document extends v.InferOutput<typeof SCHEMA> {
  /** The text that starts each error about this document. */
  readonly prefix: string;
  /** A note on each section and field that Leveret does not know, and leaves out. */
  readonly mistakes: string[];
  /**
   * True for a document that lists what another node has already. Its items count in the checks, and are not declared.
   */
  readonly isPresent?: boolean;
}

export function documentOf({ origin, json }: Source): Document {
  const prefix = origin === undefined ? '' : `${origin}: `;
  if (!isObject(json)) throw new InvalidInput(`${prefix}definitions must be a JSON object`);
  try {
    const content = checked(SCHEMA, json);
    return { ...content, prefix, mistakes: mistakesIn(json, FIELDS).map((mistake) => prefix + mistake) };
  } catch (error) {
    throw error instanceof InvalidInput ? new InvalidInput(prefix + error.message) : error;
  }
}
