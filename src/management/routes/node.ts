import * as v from 'valibot';
import { CLUSTER_ID, CLUSTER_NAME } from '../../core/broker/parameters.ts';
import { name } from '../../core/definitions/shapes.ts';
import { tableFrom } from '../../message/plain.ts';
import type { Call, Route } from '../call.ts';
import { badRequest, found, notFound } from '../errors.ts';
import { listing, rowsOf } from '../listing.ts';
import { nodeOf, overviewOf } from '../views/node.ts';

/** Those of RabbitMQ 4.2 that say something about what a client can do. */
const FEATURE_FLAGS = [
  'drop_unroutable_metric',
  'empty_basic_get_metric',
  'feature_flags_v2',
  'implicit_default_bindings',
  'message_containers',
  'message_containers_deaths_v2',
  'quorum_queue',
  'rabbitmq_4.0.0',
  'rabbitmq_4.1.0',
  'rabbitmq_4.2.0',
  'stream_queue',
  'user_limits',
  'virtual_host_metadata',
].map((name) => ({ name, desc: '', doc_url: '', state: 'enabled', stability: 'required', provided_by: 'rabbit' }));

const whoami = ({ user }: Call): object => ({ name: user.name, tags: user.account.tags, is_internal_user: true });

function oneNode(call: Call): Promise<object> {
  if (call.param('name') !== call.broker.settings.nodeName) throw notFound();
  return nodeOf(call.site);
}

function renameCluster(call: Call): void {
  call.broker.parameters.put({ name: CLUSTER_NAME, value: call.body(v.object({ name })).name });
}

/** Those that exist are always on. */
function enableFlag(call: Call): void {
  if (!FEATURE_FLAGS.some((flag) => flag.name === call.param('name'))) throw badRequest('unsupported');
}

function changeableParameter(call: Call): string {
  if (call.param('name') === CLUSTER_ID) throw badRequest(`${CLUSTER_ID} is the broker's own`);
  return call.param('name');
}

function putParameter(call: Call): Response {
  const parameter = { name: changeableParameter(call), ...call.body(v.object({ value: v.unknown() })) };
  const before = call.broker.parameters.find(parameter.name);
  // It refuses what is nested too deeply to be stored.
  tableFrom(parameter);
  call.broker.parameters.put(parameter);
  return call.stored(before);
}

function removeParameter(call: Call): void {
  const { parameters } = call.broker;
  parameters.delete(found(parameters.find(changeableParameter(call))).name);
}

export const nodeRoutes: Route[] = [
  ['GET', '/overview', 'management', (call) => overviewOf(call.site, call.isMonitor ? undefined : call.vhosts())],
  ['GET', '/whoami', 'management', whoami],
  ['GET', '/nodes', 'monitoring', async (call) => listing(call, rowsOf([await nodeOf(call.site)]))],
  ['GET', '/nodes/:name', 'monitoring', oneNode],
  ['POST', '/rebalance/queues', 'administrator', ({ site }) => site.cluster?.rebalance()],
  ['GET', '/cluster-name', 'management', ({ broker }) => ({ name: broker.clusterName })],
  ['PUT', '/cluster-name', 'administrator', renameCluster],
  ['GET', '/feature-flags', 'management', (call) => listing(call, rowsOf(FEATURE_FLAGS))],
  ['PUT', '/feature-flags/:name/enable', 'administrator', enableFlag],
  ['GET', '/deprecated-features/used', 'management', () => []],
  ['GET', '/extensions', 'management', () => []],
  ['GET', '/global-parameters', 'policymaker', (call) => listing(call, rowsOf(call.broker.parameters.all))],
  ['GET', '/global-parameters/:name', 'policymaker', (call) => found(call.broker.parameters.find(call.param('name')))],
  ['PUT', '/global-parameters/:name', 'policymaker', putParameter],
  ['DELETE', '/global-parameters/:name', 'policymaker', removeParameter],
];
