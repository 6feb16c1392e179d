// In a cluster, exchanges, queues and bindings are with their vhosts' owners. All other definitions are in the catalog.
import type { Cluster } from '../../cluster/cluster.ts';
import { connectionForced } from '../../codec/errors.ts';
import { type Document, documentOf } from '../../definitions/document.ts';
import { exportBroker } from '../../definitions/export.ts';
import { checkDefinitions, importDefinitions, type Placement } from '../../definitions/import.ts';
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

/** As `importDefinitions`, for a node that holds the catalog's lease. */
export async function importAcross(cluster: Cluster, documents: Document[], placement: Placement): Promise<string[]> {
  const { broker } = cluster.node;
  const parts = topologyByVhost(documents, placement);
  const publishCatalog = (): Promise<void> => broker.store.journal.flush().then(() => cluster.spreadNews());

  await publishCatalog();
  const existing = [...parts.keys()].filter((name) => broker.vhosts.find(name));
  const present = documentOf({ json: { ...(await fetchTopology(cluster, existing)), bindings: [] } });
  const notes = await checkDefinitions(broker, [{ ...present, isPresent: true }, ...documents], placement);

  const withoutTopology = documents.map((document) => ({ ...document, exchanges: [], queues: [], bindings: [] }));
  await importDefinitions(broker, withoutTopology, placement);
  await publishCatalog();
  for (const [vhost, topology] of parts) await call(cluster, 'POST', vhost, JSON.stringify(topology));
  return notes;
}

function topologyByVhost(documents: Document[], placement: Placement): Map<string, Topology> {
  const parts = new Map<string, Topology>();
  for (const section of SECTIONS) {
    for (const item of documents.flatMap((document): { vhost?: string | null | undefined }[] => document[section])) {
      const vhost = 'onlyVhost' in placement ? placement.onlyVhost : item.vhost || placement.defaultVhost;
      const part = parts.get(vhost) ?? topologyOf(() => []);
      parts.set(vhost, part);
      part[section].push(item);
    }
  }
  return parts;
}

async function fetchTopology(cluster: Cluster, vhosts: string[]): Promise<Topology> {
  const parts: [string, Topology][] = [];
  for (const vhost of vhosts) parts.push([vhost, jsonOf(await call(cluster, 'GET', vhost))]);
  return topologyOf((name) => parts.flatMap(([vhost, part]) => part[name].map((item) => ({ vhost, ...item }))));
}

async function call(cluster: Cluster, method: string, vhost: string, body = '') {
  const errand = { method, path: `/api/definitions/${encodeURIComponent(vhost)}`, body };
  const answer = (await askOwner(cluster, vhost, errand)) ?? (await askSelf(cluster, errand));
  if (answer.status >= 300) throw connectionForced(`vhost '${vhost}': ${jsonOf<{ reason: string }>(answer).reason}`);
  return answer;
}
