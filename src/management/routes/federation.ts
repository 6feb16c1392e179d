// The routes of RabbitMQ's federation plugin.
import type { LinkStatus } from '../../links/kind.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { found } from '../errors.ts';
import { listing, rowsOf } from '../listing.ts';
import { federationView } from '../views/federation.ts';
import { statusesFor } from './links.ts';

const KIND = 'federation';

const listWhere =
  (isListed: (link: LinkStatus) => boolean) =>
  (request: ApiRequest): Promise<object> => {
    const links = statusesFor(request, KIND).filter(isListed);
    return listing(request, rowsOf(links.map((link) => federationView(request.broker.settings.nodeName, link))));
  };

const listAll = listWhere(() => true);
const listDown = listWhere(({ state }) => state === 'down' || state === 'idle');

/** The node in the path is not needed, since a link runs where its vhost does. */
function restart(request: ApiRequest): void {
  const link = found(statusesFor(request, KIND).find(({ details }) => details.id === request.param('id')));
  request.context.links.restart(KIND, link.vhost, link.name);
}

export const federationRoutes: Route[] = [
  ['GET', '/federation-links', 'monitoring', listAll],
  ['GET', '/federation-links/state/down', 'monitoring', listDown],
  ['GET', '/federation-links/:vhost', 'monitoring', listAll],
  ['GET', '/federation-links/:vhost/state/down', 'monitoring', listDown],
  ['DELETE', '/federation-links/vhost/:vhost/:id/:node/restart', 'policymaker', restart],
];
