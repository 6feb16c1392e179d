// The requests that are sent to both brokers, in order.

/** A request, its body, and `user:password` if it is not guest's. */
export type Request = readonly [line: string, body?: unknown, login?: string];

const RIGHTS = { configure: '.*', write: '.*', read: '.*' };
const POLICY = { pattern: '^jobs', definition: { 'max-length': 50 }, priority: 1, 'apply-to': 'queues' };
const MESSAGE = { routing_key: 'jobs', payload: 'héllo', payload_encoding: 'string', properties: {} };
const GET = { count: 5, ackmode: 'ack_requeue_true', encoding: 'auto' };
const HASH = 'kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR';
const TAGS = ['none', 'management', 'policymaker', 'monitoring', 'administrator'];

const gets = (...paths: string[]): Request[] => paths.map((path) => [`GET ${path}`]);
const range = (name: string): string => `${name}_age=30&${name}_incr=5`;
const twice = (...request: Request): Request[] => [request, request];

export const SETTING_UP: Request[] = [
  ['GET /whoami'],
  ['GET /version', undefined, 'nobody:guest'],
  ['GET /whoami', undefined, 'guest:wrong'],
  ['GET /whoami', undefined, 'nobody:guest'],
  ['GET /no-such-route'],
  ['POST /overview', {}],
  ['PUT /cluster-name', { name: 'compared' }],
  ['GET /cluster-name'],
  ...twice('PUT /vhosts/shop', { description: 'The shop', tags: 'a,b' }),
  ['PUT /vhosts/other'],
  ['PUT /vhosts/bad', { default_queue_type: 'nonsense' }],
  ...gets('/vhosts/missing', '/permissions/shop/guest'),
  ...twice('PUT /users/ann', { password: 'secret', tags: 'management' }),
  ['PUT /users/hashed', { password_hash: HASH, tags: ['monitoring'] }],
  ['GET /whoami', undefined, 'hashed:test12'],
  ['PUT /users/hashed', { tags: 'management' }],
  ['GET /whoami', undefined, 'hashed:test12'],
  ['PUT /users/bad', { password: 'x' }],
  ['PUT /users/bad', { tags: '' }],
  ['DELETE /users/bad'],
  ['PUT /users/bad', { password: 'x', password_hash: HASH, tags: '' }],
  ['PUT /users/bad', '{not json'],
  ...gets('/users', '/users/ann', '/users/missing', '/users/without-permissions', '/auth/hash_password/x'),
  ...twice('PUT /permissions/shop/ann', { configure: '^ann', write: '^ann', read: '^ann' }),
  ['PUT /permissions/shop/missing', RIGHTS],
  ['PUT /permissions/missing/ann', RIGHTS],
  ['PUT /permissions/shop/ann', { ...RIGHTS, read: '(' }],
  ['PUT /permissions/shop/ann', { read: '.*' }],
  ...twice('PUT /topic-permissions/shop/ann', { exchange: 'amq.topic', write: '^a', read: '^b' }),
  ...gets('/permissions', '/permissions/shop/ann', '/permissions/other/ann', '/users/ann/permissions'),
  ...gets('/vhosts/shop/permissions', '/vhosts/missing/permissions', '/users/missing/permissions'),
  ...gets('/topic-permissions', '/topic-permissions/shop/ann', '/topic-permissions/other/ann'),
  ...gets('/users/ann/topic-permissions', '/vhosts/shop/topic-permissions'),
  ['PUT /vhost-limits/shop/max-queues', { value: 100 }],
  ['PUT /vhost-limits/shop/max-nonsense', { value: 1 }],
  ['PUT /vhost-limits/shop/max-queues', { value: 'many' }],
  ['PUT /vhost-limits/missing/max-queues', { value: 1 }],
  ['PUT /user-limits/ann/max-channels', { value: 10 }],
  ['PUT /user-limits/missing/max-channels', { value: 10 }],
  ...gets('/vhost-limits', '/vhost-limits/shop', '/vhost-limits/other', '/user-limits', '/user-limits/ann'),
  ...twice('PUT /global-parameters/colour', { value: { is: 'red' } }),
  ['PUT /global-parameters/colour', {}],
  ...gets('/global-parameters', '/global-parameters/colour', '/global-parameters/missing'),
  ...twice('PUT /policies/shop/short', POLICY),
  ['PUT /policies/shop/bad', { ...POLICY, definition: {} }],
  ['PUT /policies/shop/bad', { ...POLICY, definition: { 'max-length': -1 } }],
  ['PUT /policies/shop/bad', { ...POLICY, pattern: '(' }],
  ['PUT /policies/shop/bad', { ...POLICY, 'apply-to': 'nonsense' }],
  ['PUT /policies/missing/bad', POLICY],
  ['PUT /policies/shop/aside', { pattern: '^orders', definition: { 'alternate-exchange': 'amq.fanout' } }],
  ...twice('PUT /operator-policies/shop/cap', { ...POLICY, definition: { 'max-length': 40 } }),
  ...gets('/policies', '/policies/shop', '/policies/shop/short', '/policies/shop/missing', '/policies/missing'),
  ...gets('/operator-policies', '/operator-policies/shop', '/operator-policies/shop/cap'),
  ...gets('/parameters', '/parameters/vhost-limits', '/parameters/vhost-limits/shop', '/parameters/shovel'),
  ['PUT /parameters/shovel/shop/move', { value: {} }],
  ...twice('PUT /exchanges/shop/orders', { type: 'topic', durable: true }),
  ['PUT /exchanges/shop/orders', { type: 'direct', durable: true }],
  ['PUT /exchanges/shop/plain', { type: 'fanout' }],
  ['PUT /exchanges/shop/untyped', {}],
  ['PUT /exchanges/shop/bad', { type: 'nonsense' }],
  ['PUT /exchanges/shop/amq.mine', { type: 'direct' }],
  ['PUT /exchanges/missing/orders', { type: 'direct' }],
  ...twice('PUT /queues/shop/jobs', { durable: true, arguments: { 'x-message-ttl': 600_000 } }),
  ['PUT /queues/shop/jobs', { durable: false }],
  ['PUT /queues/shop/safe', { durable: 'true', arguments: { 'x-queue-type': 'quorum' } }],
  ['PUT /queues/shop/a%2Fb%20c%2Bd'],
  ['PUT /queues/shop/bad', { arguments: { 'x-message-ttl': 'soon' } }],
  ['PUT /queues/shop/bad', { durable: 'perhaps' }],
  ['PUT /queues/shop/amq.mine', {}],
  ['PUT /queues/shop/%zz', {}],
  ['PUT /queues/missing/jobs', {}],
  ['POST /bindings/shop/e/orders/q/jobs', { routing_key: 'new order/*.#' }],
  ['POST /bindings/shop/e/orders/q/jobs', {}],
  ['POST /bindings/shop/e/orders/e/plain', { routing_key: 'all' }],
  ['POST /bindings/shop/e/orders/q/missing', {}],
  ['POST /bindings/shop/e/missing/q/jobs', {}],
  ['POST /bindings/shop/e/amq.default/q/jobs', {}],
  ...gets('/bindings', '/bindings/shop', '/bindings/shop/e/orders/q/jobs', '/bindings/shop/e/orders/e/plain'),
  ...gets('/bindings/shop/e/orders/q/jobs/~', '/bindings/shop/e/orders/q/jobs/missing', '/queues/shop/jobs/bindings'),
  ...gets('/bindings/shop/e/orders/q/jobs/new%2Border%252F%252A.%2523', '/queues/shop/missing/bindings'),
  ...gets('/exchanges/shop/orders/bindings/source', '/exchanges/shop/plain/bindings/destination'),
  ['POST /exchanges/shop/amq.default/publish', MESSAGE],
  ['POST /exchanges/shop//publish', { ...MESSAGE, payload: '/wA=', payload_encoding: 'base64' }],
  [
    'POST /exchanges/shop/orders/publish',
    {
      ...MESSAGE,
      routing_key: '',
      properties: { delivery_mode: 2, headers: { n: 1, deep: { list: [true, 'a'] } }, timestamp: 5 },
    },
  ],
  ['POST /exchanges/shop/plain/publish', MESSAGE],
  ['POST /exchanges/shop/missing/publish', MESSAGE],
  ['POST /exchanges/shop/orders/publish', { routing_key: 'jobs' }],
  ['POST /exchanges/shop/orders/publish', { ...MESSAGE, payload_encoding: 'rot13' }],
  ['POST /exchanges/shop/orders/publish', { ...MESSAGE, properties: { user_id: 'ann' } }],
  ['POST /queues/shop/jobs/get', GET],
  ['POST /queues/shop/jobs/get', { ...GET, count: '1', encoding: 'base64', truncate: 3, ackmode: 'ack_requeue_false' }],
  ['POST /queues/shop/safe/get', GET],
  ['POST /queues/shop/jobs/get', { count: 1 }],
  ['POST /queues/shop/missing/get', GET],
  ...gets('/queues/shop/missing', '/queues/missing', '/exchanges/shop/missing', '/nodes/missing', '/channels/missing'),
  ...gets('/connections/missing', '/feature-flags', '/deprecated-features/used', '/extensions', '/definitions/shop'),
  ['GET /nodes/missing/memory'],
  ['PUT /feature-flags/quorum_queue/enable', {}],
  ['PUT /feature-flags/missing/enable', {}],
  ['GET /healthchecks/node'],
  ...[
    ...['alarms', 'local-alarms', 'virtual-hosts', 'is-in-service', 'node-is-quorum-critical'],
    ...['metadata-store/initialized', 'below-node-connection-limit', 'ready-to-serve-clients'],
    ...['port-listener/AMQP_PORT', 'port-listener/1', 'port-listener/x', 'protocol-listener/amqp091'],
    ...['protocol-listener/mqtt', 'certificate-expiration/1/months', 'certificate-expiration/1/aeons'],
  ].map((check): Request => [`GET /health/checks/${check}`]),
];

/** RabbitMQ answers these from statistics that lag. */
export const STATISTICS: Request[] = gets(
  ...['/overview', '/nodes', '/nodes/NODE', '/vhosts', '/vhosts/shop', '/queues', '/queues/detailed', '/queues/shop'],
  ...['busy', 'mine', 'jobs', 'safe', 'a%2Fb%20c%2Bd'].map((queue) => `/queues/shop/${queue}`),
  ...[
    '/exchanges',
    '/exchanges/shop',
    '/exchanges/shop/events',
    '/exchanges/shop/orders',
    '/exchanges/shop/amq.default',
  ],
  ...['/connections', '/connections/CONNECTION', '/connections/CONNECTION/channels', '/connections/username/guest'],
  ...['/vhosts/shop/connections', '/vhosts/shop/channels', '/channels', '/channels/CONNECTION%20(1)'],
  ...['/consumers', '/consumers/shop'],
  ...['/nodes/NODE/memory', '/nodes/NODE/memory/relative', '/nodes/NODE?memory=true'],
  `/queues/shop/busy?${range('lengths')}&${range('msg_rates')}`,
  `/exchanges/shop/events?${range('msg_rates')}`,
  `/overview?${range('lengths')}&${range('msg_rates')}&columns=queue_totals,message_stats`,
  `/vhosts/shop?${range('lengths')}&${range('msg_rates')}&${range('data_rates')}`,
  `/connections/CONNECTION?${range('data_rates')}`,
  `/channels/CONNECTION%20(1)?${range('msg_rates')}`,
  `/nodes/NODE?${range('node_stats')}`,
  ...['30', 'x&lengths_incr=5', '30&lengths_incr=0', '-30&lengths_incr=5', '2505&lengths_incr=5'].map(
    (query) => `/queues/shop/busy?lengths_age=${query}`,
  ),
  ...[
    ...['page=1&page_size=2', 'page=2&page_size=2&sort=name&sort_reverse=true', 'page=9', 'page=0', 'page=x'],
    ...['page=1&page_size=501', 'page=1&name=JOB', 'page=1&name=nothing', 'name=job', 'page=1&use_regex=true&name=('],
    ...['page=1&use_regex=true&pagination=false&name=%5Ej.*s%24&page_size=100', 'columns=name,arguments.x-max-length'],
  ].map((query) => `/queues/shop?${query}`),
);

export const WHEN_IDLE: Request[] = gets('/queues/shop/busy', '/channels/CONNECTION%20(1)');

/** Only the statuses of these are compared. Each user has rights in `shop` and none in `other`. */
export const BY_TAG: Request[] = TAGS.flatMap((tag): Request[] => {
  const attempts: Request[] = [
    ...gets('/overview', '/whoami', '/nodes', '/cluster-name', '/feature-flags', '/vhosts', '/vhosts/shop', '/users'),
    ...gets('/permissions', '/definitions', '/definitions/shop', '/global-parameters', '/parameters', '/policies'),
    ...gets('/policies/shop/short', '/policies/other', '/operator-policies', '/operator-policies/shop/cap'),
    ...gets('/vhost-limits', '/vhost-limits/other', '/user-limits', `/user-limits/${tag}`, '/user-limits/ann'),
    ...gets('/queues/shop', '/queues/other', '/exchanges/other/amq.direct', '/bindings/other', '/consumers/other'),
    ...gets('/connections', '/connections/CONNECTION', '/channels/CONNECTION%20(1)', '/connections/username/guest'),
    ...gets('/vhosts/other/connections', '/vhosts/other/channels', '/health/checks/alarms', '/auth/hash_password/x'),
    ['PUT /cluster-name', { name: 'compared' }],
    ['PUT /policies/shop/short', POLICY],
    ['PUT /policies/other/short', POLICY],
    ['PUT /operator-policies/shop/cap', POLICY],
    ['PUT /global-parameters/colour', { value: 1 }],
    ['PUT /vhost-limits/shop/max-queues', { value: 100 }],
    [`PUT /queues/shop/${tag}`, { durable: true }],
    [`PUT /queues/other/${tag}`, { durable: true }],
    [`DELETE /queues/shop/${tag}`],
  ];
  return [
    [`PUT /users/${tag}`, { password: 'secret', tags: tag }],
    [`PUT /permissions/shop/${tag}`, RIGHTS],
    ...attempts.map(([line, body]): Request => [line, body, `${tag}:secret`]),
  ];
});

/** Ann has rights only over names that start with `ann`. */
export const BY_PERMISSION: Request[] = (
  [
    ['PUT /queues/shop/ann-1', { durable: true }],
    ['PUT /queues/shop/bob-1', { durable: true }],
    ['PUT /exchanges/shop/bob', { type: 'direct' }],
    ['DELETE /exchanges/shop/orders'],
    ['DELETE /queues/shop/jobs'],
    ['DELETE /queues/shop/jobs/contents'],
    ['POST /queues/shop/jobs/get', GET],
    ['POST /exchanges/shop/orders/publish', MESSAGE],
    ['POST /bindings/shop/e/orders/q/ann-1', {}],
    ['DELETE /bindings/shop/e/orders/q/jobs/~'],
    ['DELETE /connections/CONNECTION'],
  ] satisfies Request[]
).map(([line, body]) => [line, body, 'ann:secret']);

const POLICY_KEYS = {
  ...{ expires: 1000, 'message-ttl': 1000, 'max-length': 1, 'max-length-bytes': 1, 'max-in-memory-length': 1 },
  ...{ 'max-in-memory-bytes': 1, 'delivery-limit': 1, overflow: 'reject-publish', 'queue-version': 2 },
  ...{ 'target-group-size': 3, 'alternate-exchange': 'x', 'consumer-timeout': 60_000, 'dead-letter-exchange': 'x' },
  ...{ 'dead-letter-routing-key': 'x', 'dead-letter-strategy': 'at-least-once', 'queue-mode': 'lazy' },
  ...{ 'queue-leader-locator': 'balanced', 'queue-master-locator': 'client-local', 'initial-cluster-size': 1 },
  ...{ 'max-age': '7D', 'stream-max-segment-size-bytes': 1000, 'stream-filter-size-bytes': 32 },
  ...{ 'ha-mode': 'all', 'federation-upstream-set': 'all', nonsense: 1 },
};

export const POLICY_KEYS_TRIED: Request[] = ['policies', 'operator-policies'].flatMap((kind) =>
  Object.entries(POLICY_KEYS).map(([key, value]): Request => {
    return [`PUT /${kind}/other/${key}`, { pattern: '^nothing$', definition: { [key]: value }, 'apply-to': 'queues' }];
  }),
);

export const TEARING_DOWN: Request[] = [
  ...gets('/aliveness-test/other', '/aliveness-test/missing'),
  ['DELETE /queues/shop/jobs?if-empty=true'],
  ['DELETE /queues/shop/busy?if-unused=true'],
  ['DELETE /exchanges/shop/orders?if-unused=true'],
  ['DELETE /exchanges/shop/amq.direct'],
  ['POST /queues/shop/mine/get', GET],
  ['DELETE /queues/shop/mine/contents'],
  ['DELETE /queues/shop/mine'],
  ['DELETE /queues/shop/missing/contents'],
  ['DELETE /connections/CONNECTION'],
  ['DELETE /connections/username/ann'],
  ['POST /vhosts/other/deletion/protection', {}],
  ['DELETE /vhosts/other'],
  ['DELETE /vhosts/other/deletion/protection'],
  ['POST /definitions', '{not json'],
  ['POST /definitions', { queues: [{ name: 'q', vhost: 'missing', durable: true, auto_delete: false }] }],
  ['POST /definitions/missing', {}],
  ...[
    ...['/queues/shop/jobs/contents', '/bindings/shop/e/orders/q/jobs/~', '/bindings/shop/e/orders/e/plain/all'],
    ...['/queues/shop/jobs', '/exchanges/shop/orders', '/policies/shop/short', '/operator-policies/shop/cap'],
    ...['/global-parameters/colour', '/vhost-limits/shop/max-queues', '/user-limits/ann/max-channels'],
    ...['/topic-permissions/shop/ann', '/permissions/shop/ann', '/users/ann', '/vhosts/shop', '/vhosts/other'],
  ].flatMap((path) => twice(`DELETE ${path}`)),
  ['POST /users/bulk-delete', { users: [...TAGS, 'hashed', 'missing'] }],
  ['GET /users'],
];
