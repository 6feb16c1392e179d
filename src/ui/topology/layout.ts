// Lays a graph out in columns, so that messages flow from left to right.
import { type Edge, type Graph, type GraphNode, neighbours } from './graph.ts';

export const NODE = { width: 184, height: 48 };
const COLUMN_GAP = 116;
const ROW_GAP = 20;
const LANE_HEIGHT = 8;
const MARGIN = 28;
/** Keeps an edge that runs backwards clear of one that runs forwards between the same two nodes. */
const BACKWARD_DROP = 15;

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Layout {
  readonly width: number;
  readonly height: number;
  /** At their top left corners, column by column. */
  readonly nodes: (GraphNode & Point)[];
  /** Their points run from source to destination. */
  readonly edges: (Edge & { points: Point[] })[];
}

/** A place in a column: for a node, or a lane for an edge that passes through. */
interface Slot {
  readonly column: number;
  readonly height: number;
  readonly feeders: Slot[];
  readonly fed: Slot[];
  middle: number;
}

const slotIn = (column: number, height: number): Slot => ({ column, height, feeders: [], fed: [], middle: 0 });
const leftOf = ({ column }: Slot): number => MARGIN + column * (NODE.width + COLUMN_GAP);

export function layOut(graph: Graph): Layout {
  const slots = new Map([...columnsOf(graph)].map(([id, column]) => [id, slotIn(column, NODE.height)]));
  const slotOf = (id: string): Slot => slots.get(id) ?? slotIn(0, NODE.height);
  const chains = graph.edges.map((edge) => ({ edge, chain: chainBetween(slotOf(edge.from), slotOf(edge.to)) }));
  const all = [...new Set([...graph.nodes.map(({ id }) => slotOf(id)), ...chains.flatMap(({ chain }) => chain)])];
  arrange(all);
  return {
    width: Math.max(...all.map(leftOf)) + NODE.width + MARGIN,
    height: Math.max(...all.map(({ middle, height }) => middle + height / 2)) + MARGIN,
    nodes: graph.nodes
      .map((node) => ({ ...node, x: leftOf(slotOf(node.id)), y: slotOf(node.id).middle - NODE.height / 2 }))
      .sort((a, b) => a.x - b.x || a.y - b.y),
    edges: chains.map(({ edge, chain }) => ({ ...edge, points: pointsAlong(chain, chain[0] !== slotOf(edge.from)) })),
  };
}

/** Each node goes to the right of all that feed it, except by an edge that closes a cycle. */
function columnsOf({ nodes, edges }: Graph): Map<string, number> {
  const [after, before] = [neighbours(edges, 'from'), neighbours(edges, 'to')];
  const seen = new Set<string>();
  const order: string[] = [];
  const visit = (id: string): void => {
    if (seen.has(id)) return;
    seen.add(id);
    after(id).forEach(visit);
    order.unshift(id);
  };
  // In a retry loop everything is fed, so start where dead letters do not arrive.
  const graves = new Set(edges.filter(({ kind }) => kind === 'dead-letter').map(({ to }) => to));
  const lateness = ({ id, kind }: GraphNode): number =>
    before(id).length === 0 ? 0 : 1 + Number(graves.has(id)) + 2 * Number(kind === 'queue');
  for (const { id } of nodes.toSorted((a, b) => lateness(a) - lateness(b))) visit(id);

  const queues = new Set(nodes.filter(({ kind }) => kind === 'queue').map(({ id }) => id));
  const columns = new Map<string, number>();
  for (const id of order) {
    const least = queues.has(id) && edges.length > 0 ? 1 : 0;
    columns.set(id, Math.max(least, ...before(id).map((feeder) => (columns.get(feeder) ?? -1) + 1)));
  }
  return columns;
}

/** Links two slots from left to right, with a lane in each column between them. */
function chainBetween(one: Slot, other: Slot): Slot[] {
  if (one === other) return [one];
  const [left, right] = one.column < other.column ? [one, other] : [other, one];
  const lanes = Array.from({ length: right.column - left.column - 1 }, (_, n) =>
    slotIn(left.column + 1 + n, LANE_HEIGHT),
  );
  const chain = [left, ...lanes, right];
  chain.reduce((feeder, slot) => {
    feeder.fed.push(slot);
    slot.feeders.push(feeder);
    return slot;
  });
  return chain;
}

/** Sweeps right, left and right again, drawing each slot level with its neighbours. That undoes most crossings. */
function arrange(slots: Slot[]): void {
  const count = Math.max(...slots.map(({ column }) => column)) + 1;
  const columns = Array.from({ length: count }, (_, index) => slots.filter(({ column }) => column === index));
  for (const column of columns) stack(column, 'feeders');
  for (const column of columns.toReversed().slice(1)) stack(column, 'fed');
  for (const column of columns.slice(1)) stack(column, 'feeders');
  const top = Math.min(...slots.map(({ middle, height }) => middle - height / 2));
  for (const slot of slots) slot.middle += MARGIN - top;
}

const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;

function stack(column: Slot[], side: 'feeders' | 'fed'): void {
  const isLoose = ({ feeders, fed }: Slot): boolean => feeders.length + fed.length === 0;
  const wishes = column
    .map((slot) => ({ slot, wish: slot[side].length > 0 ? mean(slot[side].map(({ middle }) => middle)) : slot.middle }))
    .sort((a, b) => Number(isLoose(a.slot)) - Number(isLoose(b.slot)) || a.wish - b.wish);
  let floor = -Infinity;
  for (const { slot, wish } of wishes) {
    slot.middle =
      isLoose(slot) && floor > -Infinity ? floor + slot.height / 2 : Math.max(wish, floor + slot.height / 2);
    floor = slot.middle + slot.height / 2 + ROW_GAP;
  }
  // Crowding only pushes down, so the column is lifted by as much as its slots have sunk on average.
  const sinkings = wishes.filter(({ slot }) => !isLoose(slot)).map(({ slot, wish }) => slot.middle - wish);
  if (sinkings.length > 0) for (const slot of column) slot.middle -= mean(sinkings);
}

function pointsAlong(chain: Slot[], isBackward: boolean): Point[] {
  const sides = chain.flatMap((slot) => {
    const y = slot.middle + (isBackward && slot.height === NODE.height ? BACKWARD_DROP : 0);
    return [leftOf(slot), leftOf(slot) + NODE.width].map((x) => ({ x, y }));
  });
  if (chain.length === 1) return loopOver(sides[1] as Point);
  const points = sides.slice(1, -1);
  return isBackward ? points.reverse() : points;
}

/** From a node's right side back to it. */
function loopOver({ x, y }: Point): Point[] {
  return [
    { x, y: y - BACKWARD_DROP },
    { x: x + 2 * BACKWARD_DROP, y },
    { x, y: y + BACKWARD_DROP },
  ];
}
