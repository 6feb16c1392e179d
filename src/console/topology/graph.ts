// A graph of boxes and edges, and ways to walk it.
import type { EdgeKind, NodeKind } from './kinds.ts';

export interface GraphNode {
  readonly id: string;
  readonly kind: NodeKind;
  readonly name: string;
  /** The name as it is shown. */
  readonly title: string;
  readonly detail: string;
  /** Whether the node is referred to but does not exist. */
  readonly isMissing?: boolean;
  /** Whether every vhost has it, so that it is worth drawing only if it is used. */
  readonly isBuiltIn?: boolean;
}

/** All the bindings between two nodes make one edge. */
export interface Edge {
  readonly id: string;
  readonly kind: EdgeKind;
  readonly from: string;
  readonly to: string;
  readonly labels: string[];
}

export interface Graph {
  readonly nodes: GraphNode[];
  readonly edges: Edge[];
}

export const nodeId = (kind: NodeKind, name: string): string => `${kind}:${name}`;
export const edgeId = (kind: EdgeKind, from: string, to: string): string => JSON.stringify([kind, from, to]);

/** Returns a lookup of each node's neighbours, along the edges or against them. */
export function neighbours(edges: Pick<Edge, 'from' | 'to'>[], near: 'from' | 'to'): (id: string) => string[] {
  const lists = new Map<string, string[]>();
  for (const edge of edges) {
    const list = lists.get(edge[near]) ?? [];
    list.push(near === 'from' ? edge.to : edge.from);
    lists.set(edge[near], list);
  }
  return (id) => lists.get(id) ?? [];
}

/** Returns the nodes that can be reached from `start`, nearest first. */
export function distancesFrom(start: string, next: (id: string) => string[]): Map<string, number> {
  const distances = new Map([[start, 0]]);
  // Iterating a map also visits what is added meanwhile, which makes this breadth first.
  for (const [id, distance] of distances) {
    for (const reached of next(id)) if (!distances.has(reached)) distances.set(reached, distance + 1);
  }
  return distances;
}
