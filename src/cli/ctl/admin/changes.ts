// `declare`, `delete`, `purge` and `close`.
import { isDeepStrictEqual } from 'node:util';
import { HASHING_PREFIX } from '../../../auth/passwords.ts';
import { isObject } from '../../../core/definitions/shapes.ts';
import { parseExactJson } from '../../../message/exact-json.ts';
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import { type Json, path } from '../api-client.ts';
import {
  type AdminCall,
  type AdminCommand,
  type AdminCommands,
  flagField,
  jsonField,
  Refused,
  request,
} from './command.ts';

interface Kind {
  /** The fields that name one. */
  readonly key: string;
  /** The further fields that a declaration needs, and those that it may have. */
  readonly required?: string;
  readonly optional?: string;
  route(call: AdminCall): string;
  body(call: AdminCall): object;
}

const inVhost =
  (collection: string) =>
  ({ vhost, fields }: AdminCall): string =>
    path`/${collection}/${vhost}/${fields.name}`;

const valueBody = (call: AdminCall): object => ({ value: jsonField(call, 'value') });

function lifetimeOf(call: AdminCall, moreArguments: Json = {}): object {
  const given = jsonField(call, 'arguments') ?? {};
  if (!isObject(given)) throw new InvalidInput('arguments must be a JSON object');
  const more = Object.entries(moreArguments).filter(([, value]) => value !== undefined);
  return {
    durable: flagField(call, 'durable') ?? true,
    auto_delete: flagField(call, 'auto_delete') ?? false,
    arguments: { ...given, ...Object.fromEntries(more) },
  };
}

const policyKind = (collection: string): Kind => ({
  key: 'name',
  required: 'pattern definition',
  optional: 'priority apply_to',
  route: inVhost(collection),
  body: (call) => ({
    pattern: call.fields.pattern,
    definition: jsonField(call, 'definition'),
    priority: jsonField(call, 'priority'),
    'apply-to': call.fields.apply_to,
  }),
});

const KINDS: Record<string, Kind> = {
  vhost: {
    key: 'name',
    optional: 'description default_queue_type tracing',
    route: ({ fields }) => path`/vhosts/${fields.name}`,
    body: (call) => ({ ...call.fields, name: undefined, vhost: undefined, tracing: flagField(call, 'tracing') }),
  },
  user: {
    key: 'name',
    optional: 'password password_hash hashing_algorithm tags',
    route: ({ fields }) => path`/users/${fields.name}`,
    body({ fields: { password, password_hash, hashing_algorithm: algorithm, tags = '' } }) {
      if (password === undefined && password_hash === undefined) {
        throw new InvalidInput('one of the arguments "password" and "password_hash" is required');
      }
      const hashing_algorithm = algorithm && HASHING_PREFIX + algorithm.replace(HASHING_PREFIX, '').toLowerCase();
      return { password, password_hash, hashing_algorithm, tags };
    },
  },
  permission: {
    key: 'user',
    required: 'configure write read',
    route: ({ vhost, fields }) => path`/permissions/${vhost}/${fields.user}`,
    body: ({ fields: { configure, write, read } }) => ({ configure, write, read }),
  },
  exchange: {
    key: 'name',
    optional: 'type durable auto_delete internal arguments',
    route: inVhost('exchanges'),
    body: (call) => ({
      ...lifetimeOf(call),
      type: call.fields.type ?? 'direct',
      internal: flagField(call, 'internal'),
    }),
  },
  // A queue's `node` means nothing here, because a queue runs where its vhost does.
  queue: {
    key: 'name',
    optional: 'queue_type type durable auto_delete arguments node',
    route: inVhost('queues'),
    body: (call) => lifetimeOf(call, { 'x-queue-type': call.fields.queue_type ?? call.fields.type }),
  },
  stream: {
    key: 'name',
    optional: 'expiration max_length_bytes stream_max_segment_size_bytes arguments',
    route: inVhost('queues'),
    body: (call) =>
      lifetimeOf(call, {
        'x-queue-type': 'stream',
        'x-max-age': call.fields.expiration,
        'x-max-length-bytes': jsonField(call, 'max_length_bytes'),
        'x-stream-max-segment-size-bytes': jsonField(call, 'stream_max_segment_size_bytes'),
      }),
  },
  policy: policyKind('policies'),
  operator_policy: policyKind('operator-policies'),
  vhost_limit: { key: 'name', required: 'value', route: inVhost('vhost-limits'), body: valueBody },
  user_limit: {
    key: 'user name',
    required: 'value',
    route: ({ fields }) => path`/user-limits/${fields.user}/${fields.name}`,
    body: valueBody,
  },
  parameter: {
    key: 'component name',
    required: 'value',
    route: ({ vhost, fields }) => path`/parameters/${fields.component}/${vhost}/${fields.name}`,
    body: valueBody,
  },
};

function removal(required: string, route: Kind['route'], done: string): AdminCommand {
  return {
    required,
    optional: 'vhost',
    async run(call) {
      await request(call, 'DELETE', route(call));
      call.announce(done);
    },
  };
}

function commandsOf([noun, { key, required = '', optional = '', route, body }]: [string, Kind]): AdminCommands {
  return {
    [`declare ${noun}`]: {
      required: `${key} ${required}`.trim(),
      optional: `${optional} vhost`.trim(),
      async run(call) {
        await request(call, 'PUT', route(call), body(call));
        call.announce(`${noun} declared`);
      },
    },
    [`delete ${noun}`]: removal(key, route, `${noun} deleted`),
  };
}

function bindingsRoute({
  vhost,
  fields: { source, destination, destination_type: kind = 'queue' },
}: AdminCall): string {
  if (kind !== 'queue' && kind !== 'exchange') throw new InvalidInput('destination_type must be queue or exchange');
  return path`/bindings/${vhost}/e/${source}/${kind[0]}/${destination}`;
}

/** Version 1 names a binding by its `properties_key`, and version 2 by its routing key and arguments. */
async function unbind(call: AdminCall): Promise<void> {
  const { properties_key: givenKey, routing_key: routingKey = '' } = call.fields;
  const route = bindingsRoute(call);
  const wanted = jsonField(call, 'arguments') ?? {};
  const bindings = givenKey === undefined ? (parseExactJson((await request(call, 'GET', route)).body) as Json[]) : [];
  const binding = bindings.find((one) => one.routing_key === routingKey && isDeepStrictEqual(one.arguments, wanted));
  const key = givenKey ?? binding?.properties_key;
  if (key !== undefined) await request(call, 'DELETE', route + path`/${key}`);
  else if (call.options.idempotently !== 'true') throw new Refused(`Not found: /api${route}`);
  call.announce('binding deleted');
}

export const changeCommands: AdminCommands = {
  ...Object.assign({}, ...Object.entries(KINDS).map(commandsOf)),
  'declare binding': {
    required: 'source destination',
    optional: 'destination_type routing_key arguments vhost',
    async run(call) {
      const binding = { routing_key: call.fields.routing_key, arguments: jsonField(call, 'arguments') };
      await request(call, 'POST', bindingsRoute(call), binding);
      call.announce('binding declared');
    },
  },
  'delete binding': {
    required: 'source destination',
    optional: 'destination_type properties_key routing_key arguments vhost',
    run: unbind,
  },
  'purge queue': removal('name', (call) => `${inVhost('queues')(call)}/contents`, 'queue purged'),
  'close connection': removal('name', ({ fields }) => path`/connections/${fields.name}`, 'connection closed'),
};
