import { isDeepStrictEqual } from 'node:util';
import { coverageIn } from '../../core/consequences/coverage.ts';
import { policyJson } from '../../core/definitions/export.ts';
import type { ImportPlan } from '../../core/definitions/import.ts';
import { policyOf } from '../../core/definitions/policy-keys.ts';
import { policyFields } from '../../core/definitions/shapes.ts';
import { POLICY_LEVELS, type Policy, type PolicyLevel } from '../../core/vhost/policies.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { checkVersion, tagged } from '../conditions.ts';
import { found, HttpError } from '../errors.ts';
import { listing, rowsOf } from '../listing.ts';

export const POLICY_ROUTES = [
  { level: 'user', path: '/policies', rank: 'policymaker' },
  { level: 'operator', path: '/operator-policies', rank: 'administrator' },
] as const;

const mayChange = ({ context, user }: ApiRequest, level: PolicyLevel): boolean =>
  level === 'user' || context.settings.mayChangeOperatorPolicies || user.isOperator;

const switchedOff = (detail = ''): HttpError =>
  new HttpError(405, 'Method Not Allowed', `Changes to operator policies are switched off${detail}`);

/** The vhost that the path names, if its policies of this level may be changed. */
export function changeableVhost(request: ApiRequest, level: PolicyLevel): VirtualHost {
  if (!mayChange(request, level)) throw switchedOff();
  return request.vhost();
}

/** An import may repeat a policy that it may not change, so that the broker's own export still loads. */
export function checkImportedPolicies(request: ApiRequest, { policies }: ImportPlan): void {
  for (const { vhost, level, policy } of policies) {
    if (mayChange(request, level)) continue;
    const present = request.broker.vhosts.find(vhost)?.policies.find(level, policy.name);
    if (!present || !isDeepStrictEqual(policyJson(present), policyJson(policy)))
      throw switchedOff(`, and the definitions would set '${policy.name}' in vhost '${vhost}'`);
  }
}

export function policyIn(request: ApiRequest, level: PolicyLevel): Policy {
  return policyOf(request.param('name'), request.body(policyFields), level, request.vhost().version);
}

const viewOf = (request: ApiRequest, policy: Policy): object => ({
  vhost: request.param('vhost'),
  ...policyJson(policy),
});

function routesFor({ level, path, rank }: (typeof POLICY_ROUTES)[number]): Route[] {
  const named = (request: ApiRequest) => found(request.vhost().policies.find(level, request.param('name')));
  const list = (request: ApiRequest): Promise<object> => {
    const policies = request
      .vhosts()
      .flatMap(({ name, policies }) => policies.list(level).map((policy) => ({ vhost: name, ...policyJson(policy) })));
    return listing(request, rowsOf(policies));
  };
  const checkUnchanged = (request: ApiRequest, policy: Policy | undefined): void =>
    checkVersion(request, `the policy '${request.param('name')}'`, policy && viewOf(request, policy));
  const put = async (request: ApiRequest): Promise<Response> => {
    const vhost = changeableVhost(request, level);
    const before = vhost.policies.find(level, request.param('name'));
    checkUnchanged(request, before);
    request.broker.vhosts.catalog.setPolicy(vhost, level, policyIn(request, level));
    await vhost.applyPolicies();
    return request.stored(before);
  };
  const remove = (request: ApiRequest): Promise<void> => {
    const [vhost, policy] = [changeableVhost(request, level), named(request)];
    checkUnchanged(request, policy);
    request.broker.vhosts.catalog.deletePolicy(vhost, level, policy.name);
    return vhost.applyPolicies();
  };
  return [
    ['GET', path, 'management', list],
    ['GET', `${path}/:vhost`, 'management', list],
    ['GET', `${path}/:vhost/:name`, rank, (request) => tagged(request, viewOf(request, named(request)))],
    ['PUT', `${path}/:vhost/:name`, rank, put],
    ['DELETE', `${path}/:vhost/:name`, rank, remove],
  ];
}

/** The policies of both levels, with what each applies to. Only a vhost's owner knows that. */
async function coverage(request: ApiRequest): Promise<object> {
  const rows: object[][] = [];
  for (const vhost of request.vhosts().filter(({ isOpen }) => isOpen)) {
    const all = POLICY_LEVELS.flatMap((level) => vhost.policies.list(level).map((policy) => ({ level, policy })));
    if (all.length === 0) continue;
    const coverageOf = await coverageIn(vhost, request.broker.clocks.turn);
    rows.push(
      all.map(({ level, policy }) => ({
        vhost: vhost.name,
        level,
        ...policyJson(policy),
        ...coverageOf(level, policy.name),
      })),
    );
  }
  return listing(request, rowsOf(rows.flat()));
}

export const policyRoutes: Route[] = [
  ...POLICY_ROUTES.flatMap(routesFor),
  ['GET', '/policy-coverage', 'management', coverage],
  ['GET', '/policy-coverage/:vhost', 'management', coverage],
];
