// Lets any node answer for the whole cluster, by forwarding requests and combining the answers.
import type { Cluster } from '../../cluster/cluster.ts';
import type { NodeResponse } from '../../cluster/node-transport.ts';
import { isObject } from '../../core/definitions/shapes.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { clientHeaderOf } from '../client-address.ts';
import { unavailable } from '../errors.ts';
import { listing, rowsOf } from '../listing.ts';
import { addSamples, type Sample, samplingQueryOf } from '../samples.ts';
import { askAll, askOwner, type ForwardedRequest, jsonOf, misdirected, onBehalfOf, responseOf } from './nodes.ts';
import { RECEIPT_HEADER, receiptPath } from './receipts.ts';
import { scopeOf } from './route-scope.ts';

type Json = Record<string, unknown>;

/** The parts of the overview that are summed over all nodes. */
const TOTALS = ['message_stats', 'churn_rates', 'queue_totals', 'object_totals', 'listeners'];

/** Returns what a handler would. `here` executes the request on this node. */
export async function acrossCluster(
  cluster: Cluster,
  request: ApiRequest,
  route: Route,
  here: () => Promise<unknown>,
): Promise<unknown> {
  const { outage } = request.broker;
  // A node that has lost the database may have outdated users, so it serves no request.
  if (outage) throw unavailable(`This node is out of service: ${outage}`);
  const reach = scopeOf(route);
  if (reach === 'here') return here();
  if (reach === 'catalog') return cluster.changeCatalog(here);
  if (reach === 'owner') {
    const vhost = request.param('vhost');
    // A search is long and changes nothing, so it ends when its client goes.
    const signal = route[1] === '/why/:vhost' ? request.hono.req.raw.signal : undefined;
    const answer =
      request.broker.vhosts.find(vhost) &&
      (await askOwner(cluster, vhost, { ...forwardedRequestOf(request, true), signal }, () => request.authorize()));
    const receiptId = answer?.headers[RECEIPT_HEADER];
    if (typeof receiptId === 'string') {
      request.afterAnswer((wasSent) => {
        const path = receiptPath(receiptId, wasSent ? 'sent' : 'unsent');
        // If the owner does not hear, it requeues the messages.
        askOwner(cluster, vhost, { method: 'POST', path }).catch(() => {});
      });
    }
    return answer ? responseOf(answer) : here();
  }

  const answers = await askAll(cluster, forwardedRequestOf(request, reach === 'finder'));
  const [own] = answers;
  if (reach === 'finder') return responseOf(answers.find(({ status }) => status !== 404) ?? own);
  if (reach === 'all') return responseOf(answers.find(({ status }) => status >= 300) ?? own);
  if (own.status !== 200) return responseOf(own);
  const good = answers.filter(({ status }) => status === 200);
  if (reach === 'overview') return good.map(jsonOf<Json>).reduce(addTotals);
  return listing(request, rowsOf(itemsOf(cluster, route[1], good)));
}

/** Throws if a forwarded request needs a vhost that this node does not own. */
export function checkOwnership(request: ApiRequest, route: Route): void {
  const needsContents = scopeOf(route) === 'owner' || route[1] === '/definitions/:vhost';
  if (needsContents && !request.broker.vhosts.find(request.param('vhost'))?.isOpen) throw misdirected();
}

function forwardedRequestOf(request: ApiRequest, withQuery: boolean): ForwardedRequest {
  const { context, user, bytes } = request;
  const { req } = request.hono;
  const passed = ['content-type', 'x-reason'].flatMap((name) => (req.header(name) ? [[name, req.header(name)]] : []));
  return {
    method: req.method === 'HEAD' ? 'GET' : req.method,
    path:
      req.path.slice(context.settings.pathPrefix.length) +
      (withQuery ? new URL(req.url).search : samplingQueryOf(request)),
    headers: {
      ...Object.fromEntries(passed),
      ...onBehalfOf(user),
      ...clientHeaderOf(request.client),
      'content-length': String(bytes.length),
    },
    body: bytes,
  };
}

function itemsOf({ owners }: Cluster, path: string, answers: NodeResponse[]): Json[] {
  const items = answers.flatMap(jsonOf<Json[]>);
  if (path === '/nodes') {
    const silent = owners.nodes.filter(({ name }) => !items.some((item) => item.name === name));
    return [...items, ...silent.map(({ name }) => ({ name, type: 'disc', running: false, vhosts: [] }))];
  }
  if (path !== '/vhosts') return items;
  // Every node lists every vhost, and only its owner has its figures.
  const running = items.filter(({ cluster_state: state }) => Object.values(state as Json).includes('running'));
  return [...new Map([...items, ...running].map((item) => [item.name, item])).values()];
}

function addTotals(overview: Json, other: Json): Json {
  return { ...overview, ...Object.fromEntries(TOTALS.map((key) => [key, add(overview[key], other[key])])) };
}

function add(a: unknown, b: unknown): unknown {
  if (typeof a === 'number' && typeof b === 'number') return Math.round(10 * (a + b)) / 10;
  if (Array.isArray(a) && Array.isArray(b)) return [...a, ...b];
  if (!isObject(a) || !isObject(b)) return a;
  const sums = Object.fromEntries(Object.entries(a).map(([key, value]) => [key, add(value, b[key])]));
  return a.samples && b.samples ? { ...sums, samples: addSamples(a.samples as Sample[], b.samples as Sample[]) } : sums;
}
