// Chooses the part of a graph to draw, and counts what it leaves out.
import { distancesFrom, type Graph, neighbours } from './graph.ts';

export const MAX_NODES = 500;
export const MAX_EDGES = 2000;
/** In a larger picture, the boxes of a route would be screens apart. */
const MAX_NODES_AROUND_ROUTE = 40;

export interface Subgraph extends Graph {
  readonly scope: 'everything' | 'focus' | 'route';
  /** How many nodes the scope has, of which the limits may have left some out. */
  readonly wantedCount: number;
  /** How many built-in exchanges are left out because nothing uses them. */
  readonly unusedCount: number;
}

/** With a focus, selects the nodes upstream and downstream of it, nearest first. */
export function subgraphOf(graph: Graph, focus: string | undefined, route: ReadonlySet<string>): Subgraph {
  const { nodes, edges } = graph;
  const [after, before] = [neighbours(edges, 'from'), neighbours(edges, 'to')];
  const linked = (id: string): string[] => [...after(id), ...before(id)];
  const used = nodes.filter(
    ({ id, isBuiltIn }) => !isBuiltIn || id === focus || route.has(id) || linked(id).length > 0,
  );

  const everything = (): Set<string> => {
    const ids = new Set(route);
    for (const { id } of used) {
      if (!ids.has(id)) for (const reached of distancesFrom(id, linked).keys()) ids.add(reached);
    }
    return ids;
  };
  const around = (id: string): Set<string> => {
    const reached = [...distancesFrom(id, before), ...distancesFrom(id, after)].sort((a, b) => a[1] - b[1]);
    return new Set([id, ...route, ...reached.map(([each]) => each)]);
  };
  const routeAlone = (): Set<string> => {
    const deadLetters = edges.filter(({ kind, from }) => kind === 'dead-letter' && route.has(from));
    return new Set([...route, ...deadLetters.map(({ to }) => to)]);
  };

  const isRouteAlone = route.size > 0 && used.length > MAX_NODES_AROUND_ROUTE;
  const scope = focus !== undefined ? 'focus' : isRouteAlone ? 'route' : 'everything';
  const wanted = focus !== undefined ? around(focus) : isRouteAlone ? routeAlone() : everything();
  const kept = withinLimits(wanted, linked);
  return {
    nodes: nodes.filter(({ id }) => kept.has(id)),
    edges: edges.filter(({ from, to }) => kept.has(from) && kept.has(to)),
    scope,
    wantedCount: nodes.filter(({ id }) => wanted.has(id)).length,
    unusedCount: nodes.length - used.length,
  };
}

/** Keeps the first nodes with all the edges between them, so that two boxes never look unconnected when they are not. */
function withinLimits(wanted: Set<string>, linked: (id: string) => string[]): Set<string> {
  const kept = new Set<string>();
  let edgeCount = 0;
  for (const id of wanted) {
    edgeCount += linked(id).filter((other) => kept.has(other)).length;
    if (kept.size === MAX_NODES || edgeCount > MAX_EDGES) break;
    kept.add(id);
  }
  return kept;
}
