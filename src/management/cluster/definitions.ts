// In a cluster, exchanges, queues and bindings are with their vhosts' owners. All other definitions are in the catalog.
import type { Cluster } from '../../cluster/cluster.ts';
import type { NodeResponse } from '../../cluster/node-transport.ts';
import { type Document, documentOf } from '../../core/definitions/document.ts';
import { exportBroker } from '../../core/definitions/export.ts';
import { ImportPlan, type Placement, type Requester } from '../../core/definitions/import.ts';
import { connectionForced } from '../../message/errors.ts';
import { errorText } from '../../runtime/startup-error.ts';
import { askOwner, askSelf, jsonOf } from './nodes.ts';

const SECTIONS = ['exchanges', 'queues', 'bindings'] as const;

type Topology = Record<(typeof SECTIONS)[number], object[]>;

const topologyOf = (section: (name: keyof Topology) => object[]): Topology =>
  Object.fromEntries(SECTIONS.map((name) => [name, section(name)])) as Topology;

export async function exportAcross(cluster: Cluster): Promise<object> {
  const { broker } = cluster.node;
  const names = broker.vhosts.all.map(({ name }) => name);
  return { ...exportBroker(broker), ...(await fetchTopology(cluster, names)) };
}

/** As `importDefinitions`, for a node that holds the catalog's lease. One write of the catalog decides the whole import. */
export async function importAcross(
  cluster: Cluster,
  documents: Document[],
  placement: Placement,
  requester?: Requester,
): Promise<string[]> {
  const { pendingImports, node } = cluster;
  const { broker } = node;
  const { journal, catalog } = broker.store;
  // A start may have created a vhost just now, and it needs an owner to be asked.
  await journal.flush();
  await cluster.notifyNodes();
  const existing = vhostsDeclaredIn(documents, placement).filter((name) => broker.vhosts.find(name));
  const present = documentOf({ json: { ...(await fetchTopology(cluster, existing)), bindings: [] } });
  const plan = new ImportPlan(broker, placement, requester?.user);
  await plan.check([{ ...present, isPresent: true }, ...documents]);
  requester?.authorize(plan);

  const vhosts = plan.changeCatalog();
  const pendings = [...plan.declarations].map(([vhost, declarations]) => pendingImports.add(vhost, declarations));
  await journal.flush().catch((error) => {
    catalog.markInDoubt();
    throw connectionForced(`the import may not have been stored: ${errorText(error)}`);
  });

  for (const pending of pendings) pendingImports.declareIfOwned(pending);
  for (const vhost of vhosts) await vhost.applyPolicies();
  await cluster.notifyNodes();
  for (const pending of pendings) {
    if (await cluster.isStoredByOwner(pending)) pendingImports.remove(pending);
    else plan.notes.add(`Vhost '${pending.vhost}' is down. It gets its exchanges, queues and bindings when it is back`);
  }
  return [...plan.notes];
}

export function vhostsDeclaredIn(documents: Document[], placement: Placement): string[] {
  const items = documents.flatMap((document) =>
    SECTIONS.flatMap((section): { vhost?: string | null | undefined }[] => document[section]),
  );
  const vhostOf = ({ vhost }: (typeof items)[number]): string =>
    'onlyVhost' in placement ? placement.onlyVhost : vhost || placement.defaultVhost;
  return [...new Set(items.map(vhostOf))];
}

export async function fetchTopology(cluster: Cluster, vhosts: string[]): Promise<Topology> {
  const parts: [string, Topology][] = [];
  for (const vhost of vhosts) parts.push([vhost, jsonOf(await fetchDefinitions(cluster, vhost))]);
  return topologyFrom(parts);
}

/** Joins the exports of several vhosts. */
export function topologyFrom(parts: [vhost: string, exported: Topology][]): Topology {
  return topologyOf((name) => parts.flatMap(([vhost, part]) => part[name].map((item) => ({ vhost, ...item }))));
}

async function fetchDefinitions(cluster: Cluster, vhost: string): Promise<NodeResponse> {
  const forwarded = { method: 'GET', path: `/api/definitions/${encodeURIComponent(vhost)}` };
  const answer = (await askOwner(cluster, vhost, forwarded)) ?? (await askSelf(cluster, forwarded));
  if (answer.status >= 300) throw connectionForced(`vhost '${vhost}': ${jsonOf<{ reason: string }>(answer).reason}`);
  return answer;
}
