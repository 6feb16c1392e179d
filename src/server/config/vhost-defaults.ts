// Reads `default_limits`, `default_policies` and `default_users`, which apply to each new vhost.
import type { VhostDefaults } from '../../core/broker/vhost-defaults.ts';
import { POLICY_TARGETS } from '../../core/vhost/policies.ts';
import { MAX_TTL_MS } from '../../message/admission.ts';
import { checkShortString } from '../../message/text.ts';
import { type Layers, withoutUndefined } from '../../server/config/layers.ts';
import {
  binarySize,
  commaList,
  duration,
  integer,
  oneOf,
  type Parse,
  pattern,
  secret,
} from '../../server/config/values.ts';

const ANY = '.*';

const POLICY_KEYS: Record<string, Parse<number>> = {
  expires: duration(1, MAX_TTL_MS),
  message_ttl: duration(0, MAX_TTL_MS),
  max_length: integer(1),
  max_length_bytes: binarySize,
  max_in_memory_bytes: binarySize,
  max_in_memory_length: integer(1),
  delivery_limit: integer(1),
  'classic_queues.queue_version': integer(1, 2),
};

export function vhostDefaultsOf(layers: Layers): VhostDefaults {
  return { limits: limitsOf(layers), policies: policiesOf(layers), users: usersOf(layers) };
}

function limitsOf(layers: Layers): VhostDefaults['limits'] {
  return sectionsOf(layers, 'default_limits.vhosts').map(({ get }) => ({
    vhostPattern: get('pattern', pattern) ?? ANY,
    limits: withoutUndefined<Record<'max-connections' | 'max-queues', number>>({
      'max-connections': get('max_connections', integer(0)),
      'max-queues': get('max_queues', integer(0)),
    }),
  }));
}

function policiesOf(layers: Layers): VhostDefaults['policies'] {
  return sectionsOf(layers, 'default_policies.operator').flatMap(({ id, get }) => {
    const settings = Object.entries(POLICY_KEYS).flatMap(([key, parse]) => {
      const value = get(key, parse);
      return value === undefined ? [] : [[key.replace('classic_queues.', '').replaceAll('_', '-'), value] as const];
    });
    const vhostPattern = get('vhost_pattern', pattern) ?? ANY;
    const policy = {
      name: id,
      pattern: get('queue_pattern', pattern) ?? ANY,
      applyTo: get('apply_to', oneOf(POLICY_TARGETS)) ?? 'all',
      priority: 0,
      definition: Object.fromEntries(settings),
    };
    // An empty policy is dropped, because it would displace one that sets something.
    return settings.length > 0 ? { vhostPattern, policy } : [];
  });
}

function usersOf(layers: Layers): VhostDefaults['users'] {
  return sectionsOf(layers, 'default_users').map(({ id, get }) => ({
    vhostPattern: get('vhost_pattern', pattern) ?? ANY,
    username: id,
    password: get('password', secret),
    tags: get('tags', commaList) ?? [],
    rights: {
      configure: get('configure', pattern) ?? ANY,
      write: get('write', pattern) ?? ANY,
      read: get('read', pattern) ?? ANY,
    },
  }));
}

/** Returns the groups of keys `PREFIX.ID.FIELD`, sorted by id as text, as in RabbitMQ. */
function sectionsOf(layers: Layers, prefix: string) {
  const ids = layers.namesUnder(prefix).flatMap((rest) => /^(.+?)\.(?:classic_queues\.)?\w+$/.exec(rest)?.[1] ?? []);
  return [...new Set(ids)].sort().map((id) => ({
    id: checkShortString(id, `A name under ${prefix}`),
    get: <Value>(field: string, parse: Parse<Value>) => layers.get(`${prefix}.${id}.${field}`, parse),
  }));
}
