// Chooses the part of a graph to draw. A picture of thousands of queues would show nothing.
import { type Graph, neighbours } from './graph.ts';

export const MAX_NODES = 60;

export interface Subgraph extends Graph {
  /** How many nodes would be drawn without the limit. */
  readonly wantedCount: number;
}

/**
 * With a focus, selects the nodes upstream and downstream of it, nearest first. In a graph that is too large, a
 * highlighted route is drawn alone, with its queues' dead-letter targets.
 */
export function subgraphOf(
  { nodes, edges }: Graph,
  focus: string | undefined,
  highlighted: ReadonlySet<string>,
): Subgraph {
  const [after, before] = [neighbours(edges, 'from'), neighbours(edges, 'to')];
  const isConnected = (id: string): boolean => after(id).length + before(id).length > 0;
  const whole = (): string[] => {
    const own = nodes.filter(({ kind, name }) => kind === 'queue' || !(name === '' || name.startsWith('amq.')));
    return [...nodes.filter(({ id }) => isConnected(id)), ...own].map(({ id }) => id);
  };
  const around = (id: string): string[] =>
    [...distancesFrom(id, before), ...distancesFrom(id, after)].sort((a, b) => a[1] - b[1]).map(([reached]) => reached);

  const wanted = new Set(
    focus === undefined ? [...highlighted, ...whole()] : [focus, ...highlighted, ...around(focus)],
  );
  const route = (): string[] => {
    const litQueues = nodes.filter(({ id, kind }) => kind === 'queue' && highlighted.has(id)).slice(0, MAX_NODES);
    return [...(focus === undefined ? [] : [focus]), ...highlighted, ...litQueues.flatMap(({ id }) => after(id))];
  };
  const isCrowded = wanted.size > MAX_NODES && highlighted.size > 0;
  const kept = new Set([...(isCrowded ? new Set(route()) : wanted)].slice(0, MAX_NODES));
  return {
    nodes: nodes.filter(({ id }) => kept.has(id)),
    edges: edges.filter(({ from, to }) => kept.has(from) && kept.has(to)),
    wantedCount: wanted.size,
  };
}

function distancesFrom(start: string, next: (id: string) => string[]): Map<string, number> {
  const distances = new Map([[start, 0]]);
  // Iterating a map also visits what is added meanwhile, which makes this breadth first.
  for (const [id, distance] of distances) {
    for (const reached of next(id)) if (!distances.has(reached)) distances.set(reached, distance + 1);
  }
  return distances;
}
