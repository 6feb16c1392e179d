// Gives each node of a component a box of the size that it needs, and each edge its ports and its way through the columns.
import { columnsOf } from './columns.ts';
import type { Edge, Graph, GraphNode } from './graph.ts';
import { heightOfPorts, labelledPort, type Port, portWith } from './ports.ts';
import type { Side, Slot } from './rows.ts';
import { blockOf, type Fonts, type TextBlock, wrap } from './text.ts';

export const BOX = { minWidth: 180, textLeft: 37, textRight: 16, lineHeight: 16, padding: 32 };
const MAX_NAME_WIDTH = 220;
/** Widths grow in steps, so that a changing figure seldom moves anything. */
const WIDTH_STEP = 20;
const EDGE_SLOT_HEIGHT = 2;
/** A longer edge runs straight behind the boxes, because a slot in every column would cost too much. */
const MAX_ROUTED_SPAN = 12;
/** With more edges than this on one side, a box is out of view from most of them, so their labels name it. */
const CROWD = { inSmallComponent: 12, inLargeComponent: 2 };
const MAX_SMALL_COMPONENT = 40;

export interface Box extends Slot {
  readonly node: GraphNode;
  readonly name: TextBlock;
  readonly width: number;
  /** By edge, or by direction for the port that edges share if their label is at the other end. */
  readonly ports: Record<Side, Map<Edge | 'in' | 'out', Port>>;
}

export interface End {
  readonly box: Box;
  readonly side: Side;
  readonly port: Port;
}

export interface Wire {
  readonly edge: Edge;
  readonly start: End;
  readonly end: End;
  /** The slots between the two boxes, from start to end. */
  readonly through: Slot[];
  /** Whether it is one of many edges on the same side of a box. */
  readonly isCrowded: boolean;
}

type Chain = Pick<Wire, 'edge' | 'through'> & Record<'from' | 'to', Box>;

const slotIn = (column: number, height: number): Slot => ({
  column,
  height,
  linked: { left: [], right: [] },
  middle: 0,
});

export function boxOf(node: GraphNode, column: number, fonts: Fonts): Box {
  const name = blockOf(wrap(node.title, MAX_NAME_WIDTH, fonts.name), fonts.name);
  const needed = BOX.textLeft + Math.max(name.width, fonts.detail(node.detail)) + BOX.textRight;
  return {
    ...slotIn(column, BOX.padding + name.lines.length * BOX.lineHeight),
    node,
    name,
    width: Math.max(BOX.minWidth, Math.ceil(needed / WIDTH_STEP) * WIDTH_STEP),
    ports: { left: new Map(), right: new Map() },
  };
}

export function wiringOf(component: Graph, fonts: Fonts): { boxes: Box[]; wires: Wire[] } {
  const columns = columnsOf(component);
  const boxes = new Map(component.nodes.map((node) => [node.id, boxOf(node, columns.get(node.id) ?? 0, fonts)]));
  const chains = component.edges.map((edge) => {
    const [from, to] = [boxes.get(edge.from) as Box, boxes.get(edge.to) as Box];
    return { edge, from, to, through: linkSlots(from, to) };
  });
  const crowd = boxes.size > MAX_SMALL_COMPONENT ? CROWD.inLargeComponent : CROWD.inSmallComponent;
  const wires = chains.map((chain) => wireOf(chain, crowd, fonts));
  for (const box of boxes.values()) {
    const sides = Object.values(box.ports).map((ports) => heightOfPorts([...ports.values()]));
    box.height = Math.max(box.height, ...sides);
  }
  return { boxes: [...boxes.values()], wires };
}

/** Links two slots through a new one in each column between them, and returns those. */
function linkSlots(from: Slot, to: Slot): Slot[] {
  if (from === to) return [];
  const [left, right] = from.column < to.column ? [from, to] : [to, from];
  const span = right.column - left.column;
  const length = span > MAX_ROUTED_SPAN ? 0 : span - 1;
  const between = Array.from({ length }, (_, index) => slotIn(left.column + 1 + index, EDGE_SLOT_HEIGHT));
  let previous = left;
  for (const slot of [...between, right]) {
    previous.linked.right.push(slot);
    slot.linked.left.push(previous);
    previous = slot;
  }
  return left === from ? between : between.reverse();
}

/** The label goes to the end that has fewer edges, where there is room for it. */
function wireOf({ edge, from, to, through }: Chain, crowd: number, fonts: Fonts): Wire {
  const startSide = from.column > to.column ? 'left' : 'right';
  const endSide = from.column < to.column ? 'left' : 'right';
  const [leaving, arriving] = [from.linked[startSide].length, to.linked[endSide].length];
  const isLabelAtEnd = arriving <= leaving;
  const farEnd = isLabelAtEnd ? `from ${from.node.title}` : `to ${to.node.title}`;
  const isCrowded = from !== to && Math.max(leaving, arriving) > crowd;
  const labelled = labelledPort(edge.labels, isCrowded ? [farEnd] : [], fonts.label);

  const attach = (box: Box, side: Side, key: Edge | 'in' | 'out', towards: Slot): End => {
    const port = key === edge ? labelled : (box.ports[side].get(key) ?? portWith());
    port.towards.push(towards);
    box.ports[side].set(key, port);
    return { box, side, port };
  };
  return {
    edge,
    start: attach(from, startSide, isLabelAtEnd ? 'out' : edge, through[0] ?? to),
    end: attach(to, endSide, isLabelAtEnd ? edge : 'in', through.at(-1) ?? from),
    through,
    isCrowded,
  };
}
