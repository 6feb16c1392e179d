import { parametersOf, policyJson } from '../../core/definitions/export.ts';
import { policyOf } from '../../core/definitions/policy-keys.ts';
import { policyFields } from '../../core/definitions/shapes.ts';
import type { PolicyLevel } from '../../core/vhost/policies.ts';
import type { Call, Route } from '../call.ts';
import { badRequest, found, HttpError } from '../errors.ts';
import { listing, rowsOf } from '../listing.ts';
import type { Rank } from '../login.ts';

function routesFor(level: PolicyLevel, path: string, rank: Rank): Route[] {
  const named = (call: Call) => found(call.vhost().policies.find(level, call.param('name')));
  const list = (call: Call): Promise<object> => {
    const policies = call
      .vhosts()
      .flatMap(({ name, policies }) => policies.list(level).map((policy) => ({ vhost: name, ...policyJson(policy) })));
    return listing(call, rowsOf(policies));
  };
  const changeable = (call: Call) => {
    if (level === 'user' || call.site.settings.mayChangeOperatorPolicies || call.user.isOperator) return call.vhost();
    throw new HttpError(405, 'Method Not Allowed', 'Changes to operator policies are switched off');
  };
  const put = async (call: Call): Promise<Response> => {
    const vhost = changeable(call);
    const before = vhost.policies.find(level, call.param('name'));
    call.broker.vhosts.setPolicy(vhost, level, policyOf(call.param('name'), call.body(policyFields), level));
    await vhost.applyPolicies();
    return call.stored(before);
  };
  const remove = (call: Call): Promise<void> => {
    const vhost = changeable(call);
    call.broker.vhosts.deletePolicy(vhost, level, named(call).name);
    return vhost.applyPolicies();
  };
  return [
    ['GET', path, 'management', list],
    ['GET', `${path}/:vhost`, 'management', list],
    ['GET', `${path}/:vhost/:name`, rank, (call) => ({ vhost: call.param('vhost'), ...policyJson(named(call)) })],
    ['PUT', `${path}/:vhost/:name`, rank, put],
    ['DELETE', `${path}/:vhost/:name`, rank, remove],
  ];
}

function parameters(call: Call): Promise<object> {
  const all = call
    .vhosts()
    .flatMap((vhost) => parametersOf(vhost).map((parameter) => ({ vhost: vhost.name, ...parameter })));
  const wanted = all.filter(({ component }) => !call.has('component') || component === call.param('component'));
  return listing(call, rowsOf(wanted));
}

function refuseParameter(call: Call): never {
  call.vhost();
  throw badRequest(`component ${call.param('component')} not found: Leveret runs no shovels and no federation`);
}

export const policyRoutes: Route[] = [
  ...routesFor('user', '/policies', 'policymaker'),
  ...routesFor('operator', '/operator-policies', 'administrator'),
  ['GET', '/parameters', 'policymaker', parameters],
  ['GET', '/parameters/:component', 'policymaker', parameters],
  ['GET', '/parameters/:component/:vhost', 'policymaker', parameters],
  ['PUT', '/parameters/:component/:vhost/:name', 'policymaker', refuseParameter],
];
