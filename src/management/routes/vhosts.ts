import { FULL_RIGHTS } from '../../auth/user.ts';
import { checked } from '../../core/definitions/json.ts';
import { profileOf, vhostFields, vhostLimits } from '../../core/definitions/shapes.ts';
import { BrokerError } from '../../message/errors.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { checkVersion } from '../conditions.ts';
import { HttpError, unavailable } from '../errors.ts';
import { listing } from '../listing.ts';
import { vhostView } from '../views/topology.ts';
import { withLimit } from './fields.ts';

function list(request: ApiRequest): Promise<object> {
  const rows = request
    .overseenVhosts()
    .map((vhost) => ({ name: vhost.name, view: () => vhostView(request.context, vhost) }));
  return listing(request, rows);
}

/** The user who creates a vhost gets every right in it. If the vhost cannot be stored, it is not created. */
async function put(request: ApiRequest): Promise<Response> {
  const { vhosts, users, store } = request.broker;
  const [name, profile] = [request.param('vhost'), profileOf(request.body(vhostFields))];
  const before = vhosts.find(name);
  checkVersion(request, `the vhost '${name}'`, before?.profile);
  const vhost = vhosts.add(name);
  vhosts.catalog.updateProfile(vhost, profile);
  if (before) return request.stored(before);

  // The operator has no stored account, and so needs no permission.
  const stored = users.find(request.user.name);
  if (stored && request.user.hasPermissionsOf(stored))
    users.permit({ user: request.user.name, vhost: name, ...FULL_RIGHTS });
  await store.journal.flush().catch((error) => {
    // The failed batch is tried again until it is stored, so the next one must undo it.
    const created = vhosts.find(name);
    if (created) vhosts.erase(created);
    throw unavailable(`The vhost is not created, because it could not be stored: ${errorText(error)}`);
  });
  return request.stored(undefined);
}

function remove(request: ApiRequest): void {
  const vhost = request.vhost();
  try {
    request.broker.vhosts.delete(vhost);
  } catch (error) {
    // RabbitMQ answers this refusal with 412, and not with the usual 400.
    throw error instanceof BrokerError ? new HttpError(412, 'precondition_failed', error.detail) : error;
  }
}

function limits(request: ApiRequest): object[] {
  const vhosts = request.isMonitor ? request.overseenVhosts() : request.vhosts();
  const limited = vhosts.filter(({ profile }) => Object.keys(profile.limits).length > 0);
  return limited.map(({ name, profile }) => ({ vhost: name, value: profile.limits }));
}

function changeLimit(request: ApiRequest): void {
  const vhost = request.vhost();
  request.broker.vhosts.catalog.updateProfile(vhost, {
    limits: checked(vhostLimits, withLimit(request, vhost.profile.limits)),
  });
}

const protect = (protectedFromDeletion: boolean) => (request: ApiRequest) =>
  request.broker.vhosts.catalog.updateProfile(request.vhost(), { protectedFromDeletion });

export const vhostRoutes: Route[] = [
  ['GET', '/vhosts', 'management', list],
  ['GET', '/vhosts/:vhost', 'administrator', (request) => vhostView(request.context, request.vhost())],
  ['PUT', '/vhosts/:vhost', 'administrator', put],
  ['DELETE', '/vhosts/:vhost', 'administrator', remove],
  ['POST', '/vhosts/:vhost/deletion/protection', 'administrator', protect(true)],
  ['DELETE', '/vhosts/:vhost/deletion/protection', 'administrator', protect(false)],
  ['GET', '/vhost-limits', 'management', limits],
  ['GET', '/vhost-limits/:vhost', 'management', limits],
  ['PUT', '/vhost-limits/:vhost/:limit', 'administrator', changeLimit],
  ['DELETE', '/vhost-limits/:vhost/:limit', 'administrator', changeLimit],
];
