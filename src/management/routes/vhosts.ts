import { FULL_RIGHTS } from '../../auth/user.ts';
import { checked } from '../../core/definitions/json.ts';
import { profileOf, vhostFields, vhostLimits } from '../../core/definitions/shapes.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Call, Route } from '../call.ts';
import { HttpError, unavailable } from '../errors.ts';
import { listing } from '../listing.ts';
import { vhostView } from '../views/topology.ts';
import { withLimit } from './fields.ts';

function list(call: Call): Promise<object> {
  const rows = call.overseenVhosts().map((vhost) => ({ name: vhost.name, view: () => vhostView(call.site, vhost) }));
  return listing(call, rows);
}

/** Whoever creates a vhost may use it. One that cannot be stored is not created. */
async function put(call: Call): Promise<Response> {
  const { vhosts, users, store } = call.broker;
  const [name, profile] = [call.param('vhost'), profileOf(call.body(vhostFields))];
  const before = vhosts.find(name);
  const vhost = vhosts.add(name);
  vhosts.describe(vhost, profile);
  if (before) return call.stored(before);

  // The operator has no account.
  if (users.find(call.user.name) === call.user) users.permit({ user: call.user.name, vhost: name, ...FULL_RIGHTS });
  await store.journal.flush().catch((error) => {
    // The failed batch is tried again until it is stored, so the next one must undo it.
    const created = vhosts.find(name);
    if (created) vhosts.delete(created);
    throw unavailable(`The vhost is not created, because it could not be stored: ${errorText(error)}`);
  });
  return call.stored(undefined);
}

function remove(call: Call): void {
  const vhost = call.vhost();
  if (vhost.profile.protectedFromDeletion) {
    const reason = `Refusing to delete virtual host '${vhost.name}' because it is protected from deletion`;
    throw new HttpError(412, 'precondition_failed', reason);
  }
  call.broker.vhosts.delete(vhost);
}

function limits(call: Call): object[] {
  const vhosts = call.isMonitor ? call.overseenVhosts() : call.vhosts();
  const limited = vhosts.filter(({ profile }) => Object.keys(profile.limits).length > 0);
  return limited.map(({ name, profile }) => ({ vhost: name, value: profile.limits }));
}

function changeLimit(call: Call): void {
  const vhost = call.vhost();
  call.broker.vhosts.describe(vhost, { limits: checked(vhostLimits, withLimit(call, vhost.profile.limits)) });
}

const protect = (protectedFromDeletion: boolean) => (call: Call) =>
  call.broker.vhosts.describe(call.vhost(), { protectedFromDeletion });

export const vhostRoutes: Route[] = [
  ['GET', '/vhosts', 'management', list],
  ['GET', '/vhosts/:vhost', 'administrator', (call) => vhostView(call.site, call.vhost())],
  ['PUT', '/vhosts/:vhost', 'administrator', put],
  ['DELETE', '/vhosts/:vhost', 'administrator', remove],
  ['POST', '/vhosts/:vhost/deletion/protection', 'administrator', protect(true)],
  ['DELETE', '/vhosts/:vhost/deletion/protection', 'administrator', protect(false)],
  ['GET', '/vhost-limits', 'management', limits],
  ['GET', '/vhost-limits/:vhost', 'management', limits],
  ['PUT', '/vhost-limits/:vhost/:limit', 'administrator', changeLimit],
  ['DELETE', '/vhost-limits/:vhost/:limit', 'administrator', changeLimit],
];
