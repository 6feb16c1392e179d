import type { Route } from '../api-request.ts';
import type { ManagementContext } from '../context.ts';
import { backupRoutes } from './backup.ts';
import { bindingRoutes } from './bindings.ts';
import { clientRoutes } from './clients.ts';
import { consequenceRoutes } from './consequences.ts';
import { definitionRoutes } from './definitions.ts';
import { definitionsCheckRoutes } from './definitions-check.ts';
import { devRoutes } from './dev.ts';
import { failingOnCrash } from './dev-crashes.ts';
import { exchangeRoutes } from './exchanges.ts';
import { explainRoutes } from './explain.ts';
import { federationRoutes } from './federation.ts';
import { healthRoutes } from './health.ts';
import { linkRoutes } from './links.ts';
import { lossRoutes } from './losses.ts';
import { messageRoutes } from './messages.ts';
import { nodeRoutes } from './node.ts';
import { permissionRoutes } from './permissions.ts';
import { policyRoutes } from './policies.ts';
import { queueRoutes } from './queues.ts';
import { streamRoutes } from './streams.ts';
import { importRoutes } from './toolbox-import.ts';
import { jobRoutes } from './toolbox-jobs.ts';
import { searchRoutes } from './toolbox-search.ts';
import { traceRoutes } from './trace.ts';
import { userRoutes } from './users.ts';
import { vhostRoutes } from './vhosts.ts';

/** Every route under `/api`. Where two match a path, the earlier one wins. */
export function routesOf({ testControls }: Pick<ManagementContext, 'testControls'>): Route[] {
  const routes = [
    ...nodeRoutes,
    ...healthRoutes,
    ...clientRoutes,
    ...vhostRoutes,
    ...userRoutes,
    ...permissionRoutes,
    ...policyRoutes,
    ...linkRoutes,
    ...federationRoutes,
    ...exchangeRoutes,
    ...queueRoutes,
    ...bindingRoutes,
    ...definitionRoutes,
    ...consequenceRoutes,
    ...explainRoutes,
    ...definitionsCheckRoutes,
    ...messageRoutes,
    ...searchRoutes,
    ...jobRoutes,
    ...importRoutes,
    ...traceRoutes,
    ...lossRoutes,
    ...streamRoutes,
    ...backupRoutes,
  ];
  if (!testControls) return routes;
  return [...routes.map((route) => failingOnCrash(route, testControls)), ...devRoutes(testControls)];
}
