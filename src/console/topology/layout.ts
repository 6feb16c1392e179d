// Lays a graph out in columns, so that messages flow from left to right.
import { columnsOf, connectedComponentsOf } from './columns.ts';
import type { Edge, Graph, GraphNode } from './graph.ts';

export const NODE = { width: 196, height: 48 };
const COLUMN_GAP = 150;
const ROW_GAP = 20;
const EDGE_SLOT_HEIGHT = 8;
const MARGIN = 28;
const UNCONNECTED_PER_ROW = 5;
/** Keeps an edge that runs backwards clear of one that runs forwards between the same two nodes. */
const BACKWARD_DROP = 15;
const LOOP_REACH = 30;

export interface Point {
  readonly x: number;
  readonly y: number;
}

/** The point is the node's top left corner. */
export type PlacedNode = GraphNode & Point;
/** The points run from source to destination. */
export type PlacedEdge = Edge & { readonly points: Point[] };

export interface Layout {
  readonly width: number;
  readonly height: number;
  readonly nodes: PlacedNode[];
  readonly edges: PlacedEdge[];
}

/** A place in a column, for a node or for an edge that passes through. */
interface Slot {
  readonly column: number;
  readonly height: number;
  readonly upstream: Slot[];
  readonly downstream: Slot[];
  middle: number;
}

const slotIn = (column: number, height: number): Slot => ({ column, height, upstream: [], downstream: [], middle: 0 });
const leftOf = ({ column }: Slot): number => MARGIN + column * (NODE.width + COLUMN_GAP);
const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Stacks the connected components, with a grid of unconnected nodes below them. */
export function layOut(graph: Graph): Layout {
  const nodes: PlacedNode[] = [];
  const edges: PlacedEdge[] = [];
  const unconnected: GraphNode[] = [];
  const points = (): Point[] => edges.flatMap((edge) => edge.points);
  const bottom = (): number => Math.max(0, ...nodes.map(({ y }) => y + NODE.height), ...points().map(({ y }) => y));

  for (const component of connectedComponentsOf(graph)) {
    if (component.edges.length === 0) {
      unconnected.push(...component.nodes);
      continue;
    }
    const placed = layOutComponent(component, bottom() + MARGIN);
    nodes.push(...placed.nodes);
    edges.push(...placed.edges);
  }
  const top = bottom() + MARGIN;
  for (const [index, node] of unconnected.entries()) {
    const [row, column] = [Math.floor(index / UNCONNECTED_PER_ROW), index % UNCONNECTED_PER_ROW];
    nodes.push({ ...node, x: MARGIN + column * (NODE.width + ROW_GAP), y: top + row * (NODE.height + ROW_GAP) });
  }
  const right = Math.max(...nodes.map(({ x }) => x + NODE.width), ...points().map(({ x }) => x));
  return { width: right + MARGIN, height: bottom() + MARGIN, nodes, edges };
}

function layOutComponent(component: Graph, top: number): Pick<Layout, 'nodes' | 'edges'> {
  const slots = new Map([...columnsOf(component)].map(([id, column]) => [id, slotIn(column, NODE.height)]));
  const slotOf = (id: string) => slots.get(id) as Slot;
  const chains = component.edges.map((edge) => ({ edge, chain: chainBetween(slotOf(edge.from), slotOf(edge.to)) }));
  arrange([...new Set(chains.flatMap(({ chain }) => chain))], top);
  return {
    // This is also the order in which Tab visits them.
    nodes: component.nodes
      .map((node) => ({ ...node, x: leftOf(slotOf(node.id)), y: slotOf(node.id).middle - NODE.height / 2 }))
      .sort((a, b) => a.x - b.x || a.y - b.y),
    edges: chains.map(({ edge, chain }) => ({
      ...edge,
      points: edge.from === edge.to ? loopAt(slotOf(edge.from)) : pointsAlong(chain, chain[0] !== slotOf(edge.from)),
    })),
  };
}

/** Links two slots from left to right, with an edge slot in each column between them. */
function chainBetween(one: Slot, other: Slot): Slot[] {
  if (one === other) return [one];
  const [left, right] = one.column < other.column ? [one, other] : [other, one];
  const chain = [left];
  for (let previous = left; previous !== right; ) {
    const slot = previous.column + 1 === right.column ? right : slotIn(previous.column + 1, EDGE_SLOT_HEIGHT);
    previous.downstream.push(slot);
    slot.upstream.push(previous);
    chain.push(slot);
    previous = slot;
  }
  return chain;
}

/** Sweeps right, left and right again, aligning each slot with its neighbours. That removes most crossings. */
function arrange(slots: Slot[], top: number): void {
  const count = Math.max(...slots.map(({ column }) => column)) + 1;
  const columns = Array.from({ length: count }, (_, index) => slots.filter(({ column }) => column === index));
  for (const column of columns) stack(column, 'upstream');
  for (const column of columns.toReversed().slice(1)) stack(column, 'downstream');
  for (const column of columns.slice(1)) stack(column, 'upstream');
  const highest = Math.min(...slots.map(({ middle, height }) => middle - height / 2));
  for (const slot of slots) slot.middle += top - highest;
}

/** Packs a column tightly, in the order of its slots' neighbours on one side, and level with them on average. */
function stack(column: Slot[], side: 'upstream' | 'downstream'): void {
  const wishes = column
    .map((slot) => ({ slot, wish: slot[side].length > 0 ? mean(slot[side].map(({ middle }) => middle)) : slot.middle }))
    .sort((a, b) => a.wish - b.wish || a.slot.middle - b.slot.middle);
  let floor = 0;
  for (const { slot } of wishes) {
    slot.middle = floor + slot.height / 2;
    floor += slot.height + ROW_GAP;
  }
  const shift = mean(wishes.map(({ slot, wish }) => wish - slot.middle));
  for (const slot of column) slot.middle += shift;
}

function pointsAlong(chain: Slot[], isBackward: boolean): Point[] {
  const sides = chain.flatMap((slot) => {
    const y = slot.middle + (isBackward && slot.height === NODE.height ? BACKWARD_DROP : 0);
    return [leftOf(slot), leftOf(slot) + NODE.width].map((x) => ({ x, y }));
  });
  const points = sides.slice(1, -1);
  return isBackward ? points.reverse() : points;
}

/** Returns the points of an edge from a node's right side back to the same node. */
function loopAt(slot: Slot): Point[] {
  const [x, y] = [leftOf(slot) + NODE.width, slot.middle];
  return [
    { x, y: y - BACKWARD_DROP },
    { x: x + LOOP_REACH, y },
    { x, y: y + BACKWARD_DROP },
  ];
}
