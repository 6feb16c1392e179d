import type { IncomingMessage } from 'node:http';
import type { Hono } from 'hono';
import type { Environment } from '../api-request.ts';
import type { ManagementContext } from '../context.ts';
import { forbidden, unavailable } from '../errors.ts';
import { checkMetricsAccess } from '../login.ts';
import type { Endpoint } from '../metrics.ts';
import { CONTENT_TYPE } from '../metrics-text.ts';
import { rebindingRefusal } from '../origin-checks.ts';

type Port = 'http' | 'metrics';

/** The metrics port shows names to private addresses without a login, which a page could exploit by DNS rebinding. */
function checkAccess(
  context: ManagementContext,
  request: IncomingMessage,
  port: Port,
  hasNames: boolean,
): Promise<void> {
  const refusal = hasNames && port === 'metrics' ? rebindingRefusal(request, context.settings) : undefined;
  if (refusal && request.headers.authorization === undefined) throw forbidden(refusal);
  return checkMetricsAccess(context, request, refusal ? 'http' : port, hasNames);
}

export function serveMetrics(app: Hono<Environment>, context: ManagementContext, port: Port): void {
  const base = port === 'metrics' ? context.settings.metricsPath : '/metrics';
  const endpoints: Record<string, Endpoint> = {
    [base || '/']: context.settings.metricsPerObject ? 'per-object' : 'aggregated',
    [`${base}/per-object`]: 'per-object',
    [`${base}/detailed`]: 'detailed',
  };
  for (const [path, endpoint] of Object.entries(endpoints)) {
    app.get(path, async (hono) => {
      await checkAccess(context, hono.env.incoming, port, endpoint !== 'aggregated');
      // After `stop_app` no vhost is loaded, so the metrics would show a running node with no queues.
      if (context.nodeControls?.isAppStopped) throw unavailable('The application is stopped');
      const { metricsText } = await import('../metrics.ts');
      const selection = { families: hono.req.queries('family') ?? [], vhosts: hono.req.queries('vhost') };
      return hono.body(await metricsText(context, endpoint, selection), 200, { 'content-type': CONTENT_TYPE });
    });
  }
}
