// Who may use each route, written from RabbitMQ's rules and not from our own table. A new route needs a row here.

export const TAGS = ['none', 'management', 'policymaker', 'monitoring', 'administrator'] as const;
export type Tag = (typeof TAGS)[number];
export type Right = 'configure' | 'write' | 'read';

interface Details {
  readonly body?: object;
  readonly query?: string;
  /** Values for the path, where those of `EXAMPLES` do not fit. */
  readonly with?: Record<string, string>;
  /** The permissions in the vhost without which even an administrator is refused. */
  readonly needs?: Right[];
  /** The status of that refusal, if it is not 401. */
  readonly refusal?: number;
  /** The status for one who is allowed, if it is not a success. */
  readonly answer?: number;
  /** In a vhost that is not theirs, `monitoring` may still use it. */
  readonly overseen?: true;
}

export type Row = readonly [route: string, tags: readonly Tag[], details?: Details];

/** What the stage of access.test.ts holds. `CONNECTION`, `NODE` and `PORT` are filled in there. */
export const EXAMPLES: Record<string, string> = {
  vhost: 'shop',
  queue: 'jobs',
  exchange: 'orders',
  destination: 'jobs',
  key: 'new',
  user: 'other',
  name: 'thing',
  limit: 'max-connections',
  component: 'vhost-limits',
  password: 'secret',
  port: 'PORT',
  protocols: 'amqp',
  within: '1',
  unit: 'days',
  group: 'billing',
  job: 'unknown',
};

const ANY_TAG: Tag[] = ['management', 'policymaker', 'monitoring', 'administrator'];
const POLICYMAKERS: Tag[] = ['policymaker', 'administrator'];
const MONITORS: Tag[] = ['monitoring', 'administrator'];
const ADMINISTRATORS: Tag[] = ['administrator'];

const reads = (tags: Tag[], ...paths: string[]): Row[] => paths.map((path) => [`GET ${path}`, tags]);
const deletes = (tags: Tag[], ...paths: string[]): Row[] => paths.map((path) => [`DELETE ${path}`, tags]);

const CONNECTION = { with: { name: 'CONNECTION' } };
const OWN = { with: { user: 'caller' } };
const TO_EXCHANGE = { with: { destination: 'amq.fanout' } };
const STREAM = { with: { queue: 'events' } };
const POLICY = { body: { pattern: '^x', definition: { 'max-length': 1 } } };
const SHOVEL = { with: { component: 'shovel', kind: 'shovel' } };
/** Its queue never comes, so it changes nothing. */
export const WAITING_SHOVEL = {
  ...{ 'src-uri': 'amqp:///shop', 'src-queue': 'never', 'src-predeclared': true },
  'dest-uri': 'amqp:///shop',
};
const LIMIT = { body: { value: 100 } };
const MESSAGE = { routing_key: 'new', payload: '', payload_encoding: 'string', properties: {} };
const GET = { count: 1, ackmode: 'ack_requeue_true', encoding: 'auto' };

export const ROWS: Row[] = [
  ...reads(
    ANY_TAG,
    '/overview',
    '/whoami',
    '/alarms',
    '/cluster-name',
    '/feature-flags',
    '/deprecated-features/used',
    '/extensions',
  ),
  ['GET /nodes', MONITORS],
  ['GET /nodes/:name', MONITORS, { with: { name: 'NODE' } }],
  ['GET /nodes/:name/memory', MONITORS, { with: { name: 'NODE' } }],
  ['GET /nodes/:name/memory/relative', MONITORS, { with: { name: 'NODE' } }],
  ['POST /rebalance/queues', ADMINISTRATORS],
  ['PUT /cluster-name', ADMINISTRATORS, { body: { name: 'ours' } }],
  ['PUT /feature-flags/:name/enable', ADMINISTRATORS, { with: { name: 'quorum_queue' } }],
  ...reads(POLICYMAKERS, '/global-parameters', '/global-parameters/:name'),
  ['PUT /global-parameters/:name', POLICYMAKERS, { body: { value: 1 } }],
  ['DELETE /global-parameters/:name', POLICYMAKERS],

  ['GET /aliveness-test/:vhost', ANY_TAG, { needs: ['configure', 'write', 'read'] }],
  ['GET /healthchecks/node', ANY_TAG],
  ...[
    'alarms',
    'local-alarms',
    'virtual-hosts',
    'is-in-service',
    'node-is-quorum-critical',
    'metadata-store/initialized',
    'below-node-connection-limit',
    'ready-to-serve-clients',
    'port-listener/:port',
    'protocol-listener/:protocols',
    'certificate-expiration/:within/:unit',
  ].flatMap((check) => reads(ANY_TAG, `/health/checks/${check}`)),

  ...reads(ANY_TAG, '/connections', '/channels', '/consumers', '/vhosts/:vhost/connections', '/vhosts/:vhost/channels'),
  ['GET /consumers/:vhost', ANY_TAG, { overseen: true }],
  ['GET /connections/:name', ANY_TAG, CONNECTION],
  ['GET /connections/:name/channels', ANY_TAG, CONNECTION],
  ['GET /connections/:name/unacked', ANY_TAG, CONNECTION],
  ['GET /channels/:name', ANY_TAG, { with: { name: 'CONNECTION (1)' } }],
  ['GET /connections/username/:user', ANY_TAG, OWN],
  ['DELETE /connections/:name', ANY_TAG, CONNECTION],
  ['DELETE /connections/username/:user', ANY_TAG, OWN],

  ...reads(ANY_TAG, '/vhosts', '/vhost-limits'),
  ['GET /vhost-limits/:vhost', ANY_TAG, { overseen: true }],
  ['GET /vhosts/:vhost', ADMINISTRATORS],
  ['PUT /vhosts/:vhost', ADMINISTRATORS],
  ['POST /vhosts/:vhost/deletion/protection', ADMINISTRATORS],
  ['PUT /vhost-limits/:vhost/:limit', ADMINISTRATORS, LIMIT],
  ...deletes(ADMINISTRATORS, '/vhosts/:vhost/deletion/protection', '/vhost-limits/:vhost/:limit', '/vhosts/:vhost'),

  ...reads(ADMINISTRATORS, '/users', '/users/without-permissions', '/users/:user', '/auth/hash_password/:password'),
  ['GET /user-limits', ANY_TAG],
  ['GET /user-limits/:user', ANY_TAG, OWN],
  ['PUT /users/:user', ADMINISTRATORS, { body: { password: 'new', tags: '' } }],
  ['PUT /user-limits/:user/:limit', ADMINISTRATORS, LIMIT],
  ['POST /users/bulk-delete', ADMINISTRATORS, { body: { users: ['other'] } }],
  ...deletes(ADMINISTRATORS, '/user-limits/:user/:limit', '/users/:user'),

  ...reads(ADMINISTRATORS, '/permissions', '/vhosts/:vhost/permissions', '/users/:user/permissions'),
  ...reads(ADMINISTRATORS, '/topic-permissions', '/vhosts/:vhost/topic-permissions', '/users/:user/topic-permissions'),
  ...reads(ADMINISTRATORS, '/permissions/:vhost/:user', '/topic-permissions/:vhost/:user'),
  ['PUT /permissions/:vhost/:user', ADMINISTRATORS, { body: { configure: '', write: '', read: '' } }],
  ['PUT /topic-permissions/:vhost/:user', ADMINISTRATORS, { body: { exchange: 'orders', write: '', read: '' } }],
  ...deletes(ADMINISTRATORS, '/permissions/:vhost/:user', '/topic-permissions/:vhost/:user'),
  ['DELETE /topic-permissions/:vhost/:user/:exchange', ADMINISTRATORS],

  ...reads(ANY_TAG, '/policies', '/policies/:vhost', '/operator-policies', '/operator-policies/:vhost'),
  ...reads(ANY_TAG, '/policy-coverage', '/policy-coverage/:vhost'),
  ['GET /policies/:vhost/:name', POLICYMAKERS],
  ['PUT /policies/:vhost/:name', POLICYMAKERS, POLICY],
  ['DELETE /policies/:vhost/:name', POLICYMAKERS],
  ['GET /operator-policies/:vhost/:name', ADMINISTRATORS],
  ['PUT /operator-policies/:vhost/:name', ADMINISTRATORS, POLICY],
  ['DELETE /operator-policies/:vhost/:name', ADMINISTRATORS],
  ...reads(POLICYMAKERS, '/parameters', '/parameters/:component', '/parameters/:component/:vhost'),
  ['GET /parameters/:component/:vhost/:name', POLICYMAKERS, SHOVEL],
  ['PUT /parameters/:component/:vhost/:name', POLICYMAKERS, { ...SHOVEL, body: { value: WAITING_SHOVEL } }],
  ['DELETE /parameters/:component/:vhost/:name', POLICYMAKERS, SHOVEL],
  ...reads(MONITORS, '/shovels', '/shovels/:vhost', '/shovels/vhost/:vhost/:name'),
  // RabbitMQ lets `monitoring` do these two, though that tag changes nothing else.
  ...deletes(POLICYMAKERS, '/shovels/vhost/:vhost/:name', '/shovels/vhost/:vhost/:name/restart'),
  ...reads(MONITORS, '/federation-links', '/federation-links/state/down'),
  ...reads(MONITORS, '/federation-links/:vhost', '/federation-links/:vhost/state/down'),
  [
    'DELETE /federation-links/vhost/:vhost/:id/:node/restart',
    POLICYMAKERS,
    { with: { id: 'none', node: 'any' }, answer: 404 },
  ],
  ...reads(['policymaker', ...MONITORS], '/links', '/links/:vhost', '/link-parameters', '/link-parameters/:vhost'),
  ['POST /links/:vhost/:kind/:name/restart', POLICYMAKERS, SHOVEL],

  ...reads(ANY_TAG, '/exchanges', '/exchanges/:vhost', '/exchanges/:vhost/:exchange'),
  ['PUT /exchanges/:vhost/:exchange', ANY_TAG, { with: { exchange: 'fresh' }, needs: ['configure'] }],
  ['DELETE /exchanges/:vhost/:exchange', ANY_TAG, { needs: ['configure'] }],
  ['POST /exchanges/:vhost/:exchange/publish', ANY_TAG, { body: MESSAGE, needs: ['write'], refusal: 400 }],

  ...reads(ANY_TAG, '/queues', '/queues/detailed', '/queues/:vhost', '/queues/:vhost/:queue'),
  ['PUT /queues/:vhost/:queue', ANY_TAG, { with: { queue: 'fresh' }, needs: ['configure'] }],
  ['DELETE /queues/:vhost/:queue', ANY_TAG, { needs: ['configure'] }],
  ['DELETE /queues/:vhost/:queue/contents', ANY_TAG, { needs: ['read'] }],
  ['POST /queues/:vhost/:queue/get', ANY_TAG, { body: GET, needs: ['read'] }],

  ['GET /queues/:vhost/:queue/partitions', ANY_TAG, STREAM],
  ['GET /queues/:vhost/:queue/groups', ANY_TAG, STREAM],
  ['PUT /queues/:vhost/:queue/groups/:group', ANY_TAG, { ...STREAM, body: { offset: 0 }, needs: ['read'] }],
  ['DELETE /queues/:vhost/:queue/groups/:group', ANY_TAG, { ...STREAM, needs: ['read'] }],

  ['POST /exchanges/:vhost/:exchange/explain', ANY_TAG, { body: { routing_key: 'new' } }],
  ['POST /exchanges/:vhost/:exchange/check-publish', ANY_TAG, { body: { routing_key: 'new' } }],
  ['GET /queues/:vhost/:queue/unacked', ANY_TAG],
  ['GET /exchanges/:vhost/:exchange/delayed', ANY_TAG, { needs: ['read'] }],
  ['GET /queues/:vhost/:queue/messages', ANY_TAG, { needs: ['read'] }],
  ['POST /queues/:vhost/:queue/replay', ANY_TAG, { body: {}, needs: ['read', 'write'] }],
  ['POST /queues/:vhost/:queue/search', ANY_TAG, { needs: ['read'] }],
  ['POST /queues/:vhost/:queue/export', ANY_TAG, { needs: ['read'] }],
  ['POST /exchanges/:vhost/:exchange/delayed/search', ANY_TAG, { needs: ['read'], answer: 400 }],
  ['POST /exchanges/:vhost/:exchange/delayed/export', ANY_TAG, { needs: ['read'], answer: 400 }],
  ['POST /import/:vhost', ANY_TAG, { body: { queue: 'jobs', payload: '' }, needs: ['write'] }],
  ['GET /import/:vhost', ANY_TAG, { query: '?queue=jobs', needs: ['write'] }],
  ['POST /jobs/:vhost', ANY_TAG, { body: { action: 'move', queue: 'jobs', to: 'events' }, needs: ['read', 'write'] }],
  ['GET /jobs/:vhost', ANY_TAG],
  ['GET /jobs/:vhost/:job', ANY_TAG, { answer: 404 }],
  ['DELETE /jobs/:vhost/:job', ANY_TAG, { answer: 404 }],
  ['GET /losses/:vhost', ANY_TAG],
  ['GET /why/:vhost', ANY_TAG, { query: '?id=7' }],
  ['GET /trace/:vhost', ANY_TAG],
  ['DELETE /trace/:vhost', POLICYMAKERS],
  ['PUT /trace/:vhost', POLICYMAKERS, { body: { enabled: false } }],

  ...reads(ANY_TAG, '/bindings', '/bindings/:vhost', '/queues/:vhost/:queue/bindings'),
  ...reads(ANY_TAG, '/exchanges/:vhost/:exchange/bindings/source', '/exchanges/:vhost/:exchange/bindings/destination'),
  ...reads(ANY_TAG, '/bindings/:vhost/e/:exchange/q/:destination', '/bindings/:vhost/e/:exchange/q/:destination/:key'),
  ['POST /bindings/:vhost/e/:exchange/q/:destination', ANY_TAG, { needs: ['read', 'write'] }],
  ['DELETE /bindings/:vhost/e/:exchange/q/:destination/:key', ANY_TAG, { needs: ['read', 'write'] }],
  ['GET /bindings/:vhost/e/:exchange/e/:destination', ANY_TAG, TO_EXCHANGE],
  ['GET /bindings/:vhost/e/:exchange/e/:destination/:key', ANY_TAG, TO_EXCHANGE],
  ['POST /bindings/:vhost/e/:exchange/e/:destination', ANY_TAG, { ...TO_EXCHANGE, needs: ['read', 'write'] }],
  ['DELETE /bindings/:vhost/e/:exchange/e/:destination/:key', ANY_TAG, { ...TO_EXCHANGE, needs: ['read', 'write'] }],

  ...reads(ADMINISTRATORS, '/definitions', '/definitions/:vhost', '/backup'),
  ['POST /definitions', ADMINISTRATORS, { body: { queues: [] } }],
  ['POST /definitions-check', ADMINISTRATORS, { body: { queues: [] } }],
  ['POST /definitions/:vhost', ADMINISTRATORS, { body: { queues: [] } }],

  ['PUT /consequences/policies/:vhost/:name', POLICYMAKERS, POLICY],
  ['DELETE /consequences/policies/:vhost/:name', POLICYMAKERS],
  ['PUT /consequences/operator-policies/:vhost/:name', ADMINISTRATORS, POLICY],
  ['DELETE /consequences/operator-policies/:vhost/:name', ADMINISTRATORS],
  ['POST /consequences/policies/:vhost', ADMINISTRATORS, { body: { policies: [] } }],
  ['DELETE /consequences/queues/:vhost/:queue', ANY_TAG, { needs: ['configure'] }],
  ['DELETE /consequences/exchanges/:vhost/:exchange', ANY_TAG, { needs: ['configure'] }],
  ['DELETE /consequences/bindings/:vhost/e/:exchange/q/:destination/:key', ANY_TAG, { needs: ['read', 'write'] }],
  [
    'DELETE /consequences/bindings/:vhost/e/:exchange/e/:destination/:key',
    ANY_TAG,
    { ...TO_EXCHANGE, needs: ['read', 'write'] },
  ],
  ['PUT /consequences/permissions/:vhost/:user', ADMINISTRATORS, { body: { configure: '', write: '', read: '' } }],
  ...deletes(ADMINISTRATORS, '/consequences/permissions/:vhost/:user', '/consequences/users/:user'),
  ['DELETE /consequences/vhosts/:vhost', ADMINISTRATORS],
  ['POST /consequences/definitions', ADMINISTRATORS, { body: { queues: [] } }],
  ['POST /consequences/definitions/:vhost', ADMINISTRATORS, { body: { queues: [] } }],
];
