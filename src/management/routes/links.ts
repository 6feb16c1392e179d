// Runtime parameters, and the state of the links that they describe.

import { hasRank } from '../../auth/ranks.ts';
import { type LinkParameter, ownerOf } from '../../core/broker/link-parameters.ts';
import type { Link, Sample, Subject } from '../../core/consequences/answers.ts';
import { sampleOf } from '../../core/consequences/samples.ts';
import { parametersOf } from '../../core/definitions/export.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import type { LinkStatus } from '../../links/kind.ts';
import { valueWithoutSecrets } from '../../runtime/secrets.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { badRequest, found, notAuthorised, notFound } from '../errors.ts';
import { listing, rowsOf } from '../listing.ts';
import { linkView, shovelView } from '../views/links.ts';

const SHOVEL = 'shovel';

/** Tools such as Terraform compare what they read with what they wrote, so a link's maker gets its passwords back. */
function parameterView({ user }: ApiRequest, { owner, ...parameter }: LinkParameter) {
  const mayRead = hasRank(user, 'administrator') || (owner.kind === 'user' && owner.name === user.name);
  return mayRead ? parameter : { ...parameter, value: valueWithoutSecrets(parameter.value) };
}

function parametersIn(request: ApiRequest, vhost: VirtualHost) {
  const all = [
    ...parametersOf(vhost).map((parameter) => ({ vhost: vhost.name, ...parameter })),
    ...request.broker.linkParameters.in(vhost.name).map((parameter) => parameterView(request, parameter)),
  ];
  return all.filter(({ component }) => !request.has('component') || component === request.param('component'));
}

function listParameters(request: ApiRequest): Promise<object> {
  return listing(request, rowsOf(request.vhosts().flatMap((vhost) => parametersIn(request, vhost))));
}

function getParameter(request: ApiRequest): object {
  return found(parametersIn(request, request.vhost()).find(({ name }) => name === request.param('name')));
}

function named(request: ApiRequest, component: string): LinkParameter {
  return found(request.broker.linkParameters.find(request.vhost().name, component, request.param('name')));
}

async function putParameter(request: ApiRequest): Promise<Response> {
  const { broker, context } = request;
  const [vhost, component, name] = [request.vhost().name, request.param('component'), request.param('name')];
  const { value } = request.json() as { value?: unknown };
  if (value === undefined) throw badRequest('value is missing');
  const given = { vhost, component, name, value };
  const faults = await (await import('../../links/rules.ts')).faultsFor(broker, request.user, given);
  if (faults.length > 0) throw badRequest(`Validation failed\n\n${faults.join('\n')}\n`);
  // The user or the vhost may have gone during the check.
  request.authorize();
  request.vhost();
  const before = broker.linkParameters.find(vhost, component, name);
  if (!before) broker.linkParameters.checkRoomFor(1);
  broker.linkParameters.put({ ...given, owner: ownerOf(request.user) });
  await context.links.settled();
  return request.stored(before);
}

function deleteParameter(request: ApiRequest, component: string): Promise<void> {
  request.broker.linkParameters.delete(named(request, component));
  return request.context.links.settled();
}

/** The links on this node, in the vhosts that the request is about. */
export function statusesFor(request: ApiRequest, kind?: string): LinkStatus[] {
  const vhosts = new Set(request.vhosts().map(({ name }) => name));
  return request.context.links.statuses.filter((link) => vhosts.has(link.vhost) && (kind ?? link.kind) === link.kind);
}

function listShovels(request: ApiRequest): Promise<object> {
  return listing(request, rowsOf(statusesFor(request, SHOVEL).map((link) => shovelView(request.broker, link))));
}

const maySeeLinks = ({ user }: ApiRequest): boolean => hasRank(user, 'policymaker') || hasRank(user, 'monitoring');

function checkMaySeeLinks(request: ApiRequest): void {
  if (!maySeeLinks(request)) throw notAuthorised('Not policymaker or monitor user');
}

/** The links on this node with a local end at the subject. All are counted, and those that the user may see are named. */
export function linksUsing(request: ApiRequest, vhost: VirtualHost, { kind, name }: Subject): Sample<Link> {
  const using = request.context.links.statuses.filter(({ details }) =>
    ['src', 'dest'].some((side) => details[`${side}_vhost`] === vhost.name && details[`${side}_${kind}`] === name),
  );
  const visible = using.filter((link) => maySeeLinks(request) && request.maySee({ name: link.vhost }));
  const { items } = sampleOf(visible.map((link) => ({ vhost: link.vhost, component: link.kind, name: link.name })));
  return { count: using.length, items };
}

function listLinks(request: ApiRequest): Promise<object> {
  checkMaySeeLinks(request);
  return listing(request, rowsOf(statusesFor(request).map((link) => linkView(request.broker, link))));
}

/** For the console, which must not get a password whoever is logged in. */
function listLinkParameters(request: ApiRequest): Promise<object> {
  checkMaySeeLinks(request);
  const parameters = request.vhosts().flatMap(({ name }) => request.broker.linkParameters.in(name));
  const views = parameters.map(({ owner, value, ...names }) => ({
    ...names,
    value: valueWithoutSecrets(value),
    owner: 'name' in owner ? owner.name : null,
  }));
  return listing(request, rowsOf(views));
}

async function restart(request: ApiRequest, kind: string): Promise<void> {
  // An import just before may have brought the link.
  await request.context.links.settled();
  if (!request.context.links.restart(kind, request.vhost().name, request.param('name'))) throw notFound();
}

export const linkRoutes: Route[] = [
  ['GET', '/parameters', 'policymaker', listParameters],
  ['GET', '/parameters/:component', 'policymaker', listParameters],
  ['GET', '/parameters/:component/:vhost', 'policymaker', listParameters],
  ['GET', '/parameters/:component/:vhost/:name', 'policymaker', getParameter],
  ['PUT', '/parameters/:component/:vhost/:name', 'policymaker', putParameter],
  [
    'DELETE',
    '/parameters/:component/:vhost/:name',
    'policymaker',
    (request) => deleteParameter(request, request.param('component')),
  ],
  ['GET', '/shovels', 'monitoring', listShovels],
  ['GET', '/shovels/:vhost', 'monitoring', listShovels],
  ['GET', '/shovels/vhost/:vhost/:name', 'monitoring', (request) => parameterView(request, named(request, SHOVEL))],
  ['DELETE', '/shovels/vhost/:vhost/:name', 'policymaker', (request) => deleteParameter(request, SHOVEL)],
  ['DELETE', '/shovels/vhost/:vhost/:name/restart', 'policymaker', (request) => restart(request, SHOVEL)],
  ['GET', '/links', 'management', listLinks],
  ['GET', '/links/:vhost', 'management', listLinks],
  ['POST', '/links/:vhost/:kind/:name/restart', 'policymaker', (request) => restart(request, request.param('kind'))],
  ['GET', '/link-parameters', 'management', listLinkParameters],
  ['GET', '/link-parameters/:vhost', 'management', listLinkParameters],
];
