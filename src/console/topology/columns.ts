// Splits a graph into its connected components, and assigns each node a column.
import { type Graph, type GraphNode, neighbours } from './graph.ts';

/** Returns the largest component first. */
export function connectedComponentsOf({ nodes, edges }: Graph): Graph[] {
  const [after, before] = [neighbours(edges, 'from'), neighbours(edges, 'to')];
  const components: Set<string>[] = [];
  for (const { id } of nodes) {
    if (components.some((component) => component.has(id))) continue;
    const component = new Set([id]);
    for (const member of component) for (const next of [...after(member), ...before(member)]) component.add(next);
    components.push(component);
  }
  return components
    .sort((a, b) => b.size - a.size)
    .map((ids) => ({ nodes: nodes.filter(({ id }) => ids.has(id)), edges: edges.filter(({ from }) => ids.has(from)) }));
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
