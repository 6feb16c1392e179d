import { policyJson } from '../../core/definitions/export.ts';
import { policyOf } from '../../core/definitions/policy-keys.ts';
import { policyFields } from '../../core/definitions/shapes.ts';
import type { PolicyLevel } from '../../core/vhost/policies.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { found, HttpError } from '../errors.ts';
import { listing, rowsOf } from '../listing.ts';
import type { RequiredTag } from '../login.ts';

function routesFor(level: PolicyLevel, path: string, rank: RequiredTag): Route[] {
  const named = (request: ApiRequest) => found(request.vhost().policies.find(level, request.param('name')));
  const list = (request: ApiRequest): Promise<object> => {
    const policies = request
      .vhosts()
      .flatMap(({ name, policies }) => policies.list(level).map((policy) => ({ vhost: name, ...policyJson(policy) })));
    return listing(request, rowsOf(policies));
  };
  const changeable = (request: ApiRequest) => {
    if (level === 'user' || request.context.settings.mayChangeOperatorPolicies || request.user.isOperator)
      return request.vhost();
    throw new HttpError(405, 'Method Not Allowed', 'Changes to operator policies are switched off');
  };
  const put = async (request: ApiRequest): Promise<Response> => {
    const vhost = changeable(request);
    const before = vhost.policies.find(level, request.param('name'));
    request.broker.vhosts.catalog.setPolicy(
      vhost,
      level,
      policyOf(request.param('name'), request.body(policyFields), level, vhost.version),
    );
    await vhost.applyPolicies();
    return request.stored(before);
  };
  const remove = (request: ApiRequest): Promise<void> => {
    const vhost = changeable(request);
    request.broker.vhosts.catalog.deletePolicy(vhost, level, named(request).name);
    return vhost.applyPolicies();
  };
  return [
    ['GET', path, 'management', list],
    ['GET', `${path}/:vhost`, 'management', list],
    [
      'GET',
      `${path}/:vhost/:name`,
      rank,
      (request) => ({ vhost: request.param('vhost'), ...policyJson(named(request)) }),
    ],
    ['PUT', `${path}/:vhost/:name`, rank, put],
    ['DELETE', `${path}/:vhost/:name`, rank, remove],
  ];
}

export const policyRoutes: Route[] = [
  ...routesFor('user', '/policies', 'policymaker'),
  ...routesFor('operator', '/operator-policies', 'administrator'),
];
