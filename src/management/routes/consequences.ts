// `/consequences` before the path of a change asks what that change would do. It takes the same verb, body and rights.
import * as v from 'valibot';
import { Access } from '../../auth/access.ts';
import type { Kind } from '../../auth/rights.ts';
import type {
  DeletionAnswer,
  ImportConsequences,
  PolicyLosses,
  UserConsequences,
} from '../../core/consequences/answers.ts';
import { deletionConsequences, unbindingConsequences, vhostConsequences } from '../../core/consequences/deletion.ts';
import { importDifferences } from '../../core/consequences/import.ts';
import { policyConsequences } from '../../core/consequences/policy-change.ts';
import { policyLosses } from '../../core/consequences/policy-losses.ts';
import { permissionConsequences, userConsequences } from '../../core/consequences/rights.ts';
import { subjectFor } from '../../core/consequences/samples.ts';
import { type Document, documentOf } from '../../core/definitions/document.ts';
import { exportVhost, policyJson } from '../../core/definitions/export.ts';
import { ImportPlan } from '../../core/definitions/import.ts';
import { policyOf } from '../../core/definitions/policy-keys.ts';
import { name, permissionFields, policyFields } from '../../core/definitions/shapes.ts';
import type { Destination } from '../../core/vhost/bindings.ts';
import { POLICY_LEVELS, type Policy, type PolicyLevel } from '../../core/vhost/policies.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { fetchTopology, topologyFrom, vhostsDeclaredIn } from '../cluster/definitions.ts';
import { askAll, askOwner, jsonOf } from '../cluster/nodes.ts';
import { found, unavailable } from '../errors.ts';
import { bindingOf, pathTo } from './bindings.ts';
import { checkImport, documentIn, placementOf } from './definitions.ts';
import { linksUsing } from './links.ts';
import { changeableVhost, POLICY_ROUTES, policyIn } from './policies.ts';
import { exchangeOf, queueOf, userOf } from './subjects.ts';
import { checkUserDeletion } from './users.ts';

const severalPolicies = v.object({
  policies: v.array(v.object({ level: v.picklist(POLICY_LEVELS), name, ...policyFields.entries })),
});

const isDeletion = (request: ApiRequest): boolean => request.hono.req.method === 'DELETE';
const callerOf = (request: ApiRequest) => ({
  access: new Access(request.user, request.vhost().name),
  exclusiveQueues: new Set<never>(),
});

function ofPolicy(request: ApiRequest, level: PolicyLevel): Promise<object> {
  const [vhost, name] = [changeableVhost(request, level), request.param('name')];
  if (isDeletion(request)) found(vhost.policies.find(level, name));
  const policy = isDeletion(request) ? undefined : policyIn(request, level);
  return policyConsequences(vhost, { level, name, policy }, request.broker.clocks.turn);
}

async function ofDeletion(request: ApiRequest, vhost: VirtualHost, destination: Destination): Promise<DeletionAnswer> {
  const links = linksUsing(request, vhost, subjectFor(destination));
  return { ...(await deletionConsequences(vhost, destination, request.broker.clocks.turn)), links };
}

function ofQueue(request: ApiRequest): Promise<object> {
  const [vhost, queue] = [request.vhost(), queueOf(request)];
  vhost.findQueueForDeleting(queue.name, callerOf(request));
  return ofDeletion(request, vhost, queue);
}

function ofExchange(request: ApiRequest): Promise<object> {
  const [vhost, exchange] = [request.vhost(), exchangeOf(request)];
  vhost.rules.checkMayDeleteExchange(exchange.name, callerOf(request));
  return ofDeletion(request, vhost, exchange);
}

function ofUnbinding(request: ApiRequest, kind: Kind): Promise<object> {
  const [vhost, binding] = [request.vhost(), bindingOf(request, kind)];
  vhost.rules.checkMayUnbind(binding, callerOf(request));
  return unbindingConsequences(vhost, binding, request.broker.clocks.turn);
}

function ofVhost(request: ApiRequest): Promise<object> {
  return vhostConsequences(request.broker, request.vhost());
}

function ofPermission(request: ApiRequest): Promise<object> {
  const [vhost, user] = [request.vhost(), userOf(request)];
  const permission = isDeletion(request)
    ? undefined
    : { user: user.name, vhost: vhost.name, ...request.body(permissionFields) };
  return permissionConsequences(request.broker, vhost, user, permission);
}

async function ofUser(request: ApiRequest): Promise<UserConsequences> {
  checkUserDeletion(request);
  const [user, { cluster }] = [userOf(request), request.context];
  const own = userConsequences(request.broker, user);
  if (!cluster || request.isFromNode) return own;
  const path = `/api/consequences/users/${encodeURIComponent(user.name)}`;
  const answers = await askAll(cluster, { method: 'DELETE', path });
  const ofNodes = answers.filter(({ status }) => status === 200).map(jsonOf<UserConsequences>);
  return { ...own, disconnections: ofNodes.flatMap(({ disconnections }) => disconnections) };
}

function lossesUnder(request: ApiRequest, vhost: VirtualHost, changes: { level: PolicyLevel; policy: Policy }[]) {
  const draft = vhost.policies.copy();
  for (const { level, policy } of changes) draft.set(level, policy);
  return policyLosses(vhost, draft, request.broker.clocks.turn);
}

function ofSeveralPolicies(request: ApiRequest): Promise<PolicyLosses> {
  const vhost = request.vhost();
  const changes = request
    .body(severalPolicies)
    .policies.map(({ level, name, ...fields }) => ({ level, policy: policyOf(name, fields, level, vhost.version) }));
  return lossesUnder(request, vhost, changes);
}

/** Only a vhost's owner knows how long its queues are. */
async function lossesOfImport(request: ApiRequest, vhost: VirtualHost, plan: ImportPlan): Promise<PolicyLosses> {
  const { cluster } = request.context;
  const changes = plan.policies.filter((change) => change.vhost === vhost.name);
  const policies = changes.map(({ level, policy }) => ({ level, ...policyJson(policy) }));
  const path = `/api/consequences/policies/${encodeURIComponent(vhost.name)}`;
  const body = Buffer.from(JSON.stringify({ policies }));
  const answer = cluster && (await askOwner(cluster, vhost.name, { method: 'POST', path, body }));
  if (!answer) return lossesUnder(request, vhost, changes);
  if (answer.status !== 200) throw unavailable(`vhost '${vhost.name}': ${jsonOf<{ reason: string }>(answer).reason}`);
  return jsonOf(answer);
}

async function topologyIn({ broker, context }: ApiRequest, names: string[]): Promise<Document> {
  const vhosts = names.flatMap((name) => broker.vhosts.find(name) ?? []);
  const json = context.cluster
    ? await fetchTopology(
        context.cluster,
        vhosts.map(({ name }) => name),
      )
    : topologyFrom(vhosts.map((vhost) => [vhost.name, exportVhost(broker, vhost)]));
  return documentOf({ json });
}

async function ofImport(request: ApiRequest): Promise<ImportConsequences> {
  const { broker, context } = request;
  const [placement, document] = [placementOf(request), documentIn(request)];
  const present = await topologyIn(request, vhostsDeclaredIn([document], placement));
  const plan = new ImportPlan(broker, placement, request.user);
  await plan.check(context.cluster ? [{ ...present, bindings: [], isPresent: true }, document] : [document]);
  plan.checkRoom();
  checkImport(request, document, plan);

  const losses: ImportConsequences['losses'] = [];
  for (const name of new Set(plan.policies.map(({ vhost }) => vhost))) {
    const vhost = broker.vhosts.find(name);
    const lost = vhost && (await lossesOfImport(request, vhost, plan));
    if (lost && lost.drops.count + lost.expiring.count > 0) losses.push({ vhost: name, ...lost });
  }
  return { ...(await importDifferences(broker, plan, document, present)), losses };
}

const previews: Route[] = [
  ...POLICY_ROUTES.flatMap(({ level, path, rank }) =>
    (['PUT', 'DELETE'] as const).map(
      (verb): Route => [verb, `${path}/:vhost/:name`, rank, (request) => ofPolicy(request, level)],
    ),
  ),
  ['POST', '/policies/:vhost', 'administrator', ofSeveralPolicies],
  ['DELETE', '/queues/:vhost/:queue', 'management', ofQueue],
  ['DELETE', '/exchanges/:vhost/:exchange', 'management', ofExchange],
  ...(['queue', 'exchange'] as const).map(
    (kind): Route => ['DELETE', `${pathTo(kind)}/:key`, 'management', (request) => ofUnbinding(request, kind)],
  ),
  ['DELETE', '/vhosts/:vhost', 'administrator', ofVhost],
  ['PUT', '/permissions/:vhost/:user', 'administrator', ofPermission],
  ['DELETE', '/permissions/:vhost/:user', 'administrator', ofPermission],
  ['DELETE', '/users/:user', 'administrator', ofUser],
  ['POST', '/definitions', 'administrator', ofImport],
  ['POST', '/definitions/:vhost', 'administrator', ofImport],
];

export const consequenceRoutes = previews.map(([verb, path, rank, handle]): Route => {
  const handleWithoutStoring = (request: ApiRequest): unknown => {
    // An operator who must delete something to make room needs the answer while writes fail.
    request.answersBeforeStoring = true;
    return handle(request);
  };
  return [verb, `/consequences${path}`, rank, handleWithoutStoring];
});
