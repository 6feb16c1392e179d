import * as v from 'valibot';
import { CLUSTER_NAME } from '../../core/broker/parameters.ts';
import { name } from '../../core/definitions/shapes.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { badRequest, found, notFound } from '../errors.ts';
import { listing, rowsOf } from '../listing.ts';
import { memoryView, relativeMemoryView } from '../views/memory.ts';
import { nodeOf, overviewOf } from '../views/node.ts';

/** The feature flags of RabbitMQ that say something about what a client can do. */
const FEATURE_FLAGS = [
  'drop_unroutable_metric',
  'empty_basic_get_metric',
  'feature_flags_v2',
  'implicit_default_bindings',
  'message_containers',
  'message_containers_deaths_v2',
  'quorum_queue',
  'stream_queue',
  'user_limits',
  'virtual_host_metadata',
];

function featureFlagsOf({ broker }: ApiRequest): { name: string }[] {
  return [...FEATURE_FLAGS, ...broker.settings.version.releaseFlags.map((release) => `rabbitmq_${release}`)]
    .sort()
    .map((name) => ({ name, desc: '', doc_url: '', state: 'enabled', stability: 'required', provided_by: 'rabbit' }));
}

const whoami = ({ user }: ApiRequest): object => ({
  name: user.name,
  tags: user.account.tags,
  is_internal_user: typeof user.reference === 'string',
});

/** A route about the node that the path names. */
function ofNode(path: string, view: (request: ApiRequest) => unknown): Route {
  const handle = (request: ApiRequest): unknown => {
    if (request.param('name') !== request.broker.settings.nodeName) throw notFound();
    return view(request);
  };
  return ['GET', `/nodes/:name${path}`, 'monitoring', handle];
}

async function oneNode(request: ApiRequest): Promise<object> {
  return { ...(await nodeOf(request.context)), ...(request.query('memory') === 'true' && { memory: memoryView() }) };
}

function renameCluster(request: ApiRequest): void {
  request.broker.parameters.put({ name: CLUSTER_NAME, value: request.body(v.object({ name })).name });
}

/** Every known flag is always on, so this only checks the name. */
function enableFlag(request: ApiRequest): void {
  if (!featureFlagsOf(request).some((flag) => flag.name === request.param('name'))) throw badRequest('unsupported');
}

function putParameter(request: ApiRequest): Response {
  const parameter = { name: request.param('name'), ...request.body(v.object({ value: v.unknown() })) };
  const before = request.broker.parameters.find(parameter.name);
  request.broker.parameters.put(parameter);
  return request.stored(before);
}

function removeParameter(request: ApiRequest): void {
  const { parameters } = request.broker;
  parameters.delete(found(parameters.find(request.param('name'))).name);
}

export const nodeRoutes: Route[] = [
  [
    'GET',
    '/overview',
    'management',
    (request) => overviewOf(request.context, request.isMonitor ? undefined : request.vhosts()),
  ],
  ['GET', '/whoami', 'management', whoami],
  ['GET', '/nodes', 'monitoring', async (request) => listing(request, rowsOf([await nodeOf(request.context)]))],
  ofNode('', oneNode),
  ofNode('/memory', () => ({ memory: memoryView() })),
  ofNode('/memory/relative', () => ({ memory: relativeMemoryView() })),
  ['POST', '/rebalance/queues', 'administrator', ({ context }) => context.cluster?.rebalance()],
  ['GET', '/cluster-name', 'management', ({ broker }) => ({ name: broker.clusterName })],
  ['PUT', '/cluster-name', 'administrator', renameCluster],
  ['GET', '/feature-flags', 'management', (request) => listing(request, rowsOf(featureFlagsOf(request)))],
  ['PUT', '/feature-flags/:name/enable', 'administrator', enableFlag],
  ['GET', '/deprecated-features/used', 'management', () => []],
  ['GET', '/extensions', 'management', () => []],
  ['GET', '/global-parameters', 'policymaker', (request) => listing(request, rowsOf(request.broker.parameters.all))],
  [
    'GET',
    '/global-parameters/:name',
    'policymaker',
    (request) => found(request.broker.parameters.find(request.param('name'))),
  ],
  ['PUT', '/global-parameters/:name', 'policymaker', putParameter],
  ['DELETE', '/global-parameters/:name', 'policymaker', removeParameter],
];
