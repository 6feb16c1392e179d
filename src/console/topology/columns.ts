// Splits a graph into its connected components, and assigns each node a column.
import { distancesFrom, type Graph, type GraphNode, neighbours } from './graph.ts';

/** Returns the largest component first. */
export function connectedComponentsOf({ nodes, edges }: Graph): Graph[] {
  const [after, before] = [neighbours(edges, 'from'), neighbours(edges, 'to')];
  const components = new Map<string, Graph>();
  for (const node of nodes) {
    if (!components.has(node.id)) {
      const component = { nodes: [], edges: [] };
      for (const id of distancesFrom(node.id, (id) => [...after(id), ...before(id)]).keys())
        components.set(id, component);
    }
    components.get(node.id)?.nodes.push(node);
  }
  for (const edge of edges) components.get(edge.from)?.edges.push(edge);
  return [...new Set(components.values())].sort((a, b) => b.nodes.length - a.nodes.length);
}

/** Each node goes to the right of all its sources, ignoring edges that close a cycle. */
export function columnsOf({ nodes, edges }: Graph): Map<string, number> {
  const [after, before] = [neighbours(edges, 'from'), neighbours(edges, 'to')];
  const seen = new Set<string>();
  const order: string[] = [];
  const visit = (id: string): void => {
    if (seen.has(id)) return;
    seen.add(id);
    after(id).forEach(visit);
    order.unshift(id);
  };
  // In a retry loop every node has a source, so the start is a guess: the exchange with the most outgoing edges.
  const startPriorityOf = ({ id, kind }: GraphNode): number => {
    if (before(id).length === 0) return Number.MAX_SAFE_INTEGER;
    return kind === 'exchange' ? after(id).length : 0;
  };
  for (const { id } of nodes.toSorted((a, b) => startPriorityOf(b) - startPriorityOf(a))) visit(id);

  const columns = new Map<string, number>();
  for (const id of order) columns.set(id, Math.max(0, ...before(id).map((source) => (columns.get(source) ?? -1) + 1)));
  return columns;
}
