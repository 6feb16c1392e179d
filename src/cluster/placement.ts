import type { ClusterState } from '../storage/engines/postgres/node-registry.ts';

/**
 * Which vhosts a node should take or give away. Every node works from the same state, so they agree without talking.
 */
export interface Placement {
  /** The ids of the free vhosts that this node should claim. */
  readonly toClaim: number[];
  /** How many more vhosts this node has than its even share. */
  readonly surplus: number;
}

/** Each free vhost goes to the node that has the fewest. */
export function placementFor(self: string, scopes: number[], { nodes, ownerships }: ClusterState): Placement {
  const loads = new Map(nodes.filter(({ isLive, isWilling }) => isLive && isWilling).map(({ name }) => [name, 0]));
  if (!loads.has(self)) return { toClaim: [], surplus: 0 };
  const owners = new Map(ownerships.map(({ scope, node }) => [scope, node]));
  const add = (node: string): unknown => loads.has(node) && loads.set(node, (loads.get(node) as number) + 1);
  const lightest = (): [string, number] => [...loads].reduce((best, next) => (next[1] < best[1] ? next : best));

  for (const scope of scopes) add(owners.get(scope) ?? '');
  const toClaim = scopes
    .filter((scope) => !owners.has(scope))
    .sort((a, b) => a - b)
    .filter(() => {
      const [node] = lightest();
      add(node);
      return node === self;
    });
  const load = loads.get(self) as number;
  const overShare = load - Math.ceil(scopes.length / loads.size);
  return { toClaim, surplus: Math.max(overShare, Number(load > lightest()[1] + 1)) };
}
