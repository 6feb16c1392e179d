// Lays a graph out in columns, so that messages flow from left to right.
import { connectedComponentsOf } from './columns.ts';
import type { Edge, Graph, GraphNode } from './graph.ts';
import { heightAbove, placePorts } from './ports.ts';
import { arrangeRows, type Side, type Slot } from './rows.ts';
import type { Fonts } from './text.ts';
import { type Box, boxOf, type End, type Wire, wiringOf } from './wiring.ts';

const MARGIN = 28;
const GRID_GAP = 16;
const MIN_GRID_WIDTH = 900;
const LABEL_INSET = 12;
/** Edges bend in a gap between two columns, which is wider the further they climb. */
const BEND = { minWidth: 52, maxWidth: 200, widthPerRise: 0.06 };
const LOOP_REACH = 24;

export interface Point {
  readonly x: number;
  readonly y: number;
}

interface Size {
  readonly width: number;
  readonly height: number;
}

/** The point is the node's top left corner. */
export interface PlacedNode extends GraphNode, Point, Size {
  readonly titleLines: string[];
}

export interface PlacedEdge extends Edge {
  /** SVG path data. */
  readonly line: string;
  readonly isCrowded: boolean;
  /** The point is the top corner that is nearest to the box, and `side` is the side of that box. */
  readonly label?: Point & { readonly lines: string[]; readonly side: Side };
}

export interface Layout extends Size {
  /** In reading order: by component, then by column, then downwards. */
  readonly nodes: PlacedNode[];
  readonly edges: PlacedEdge[];
}

/** The x of each side of a column's boxes, and of the outer side of their labels. */
type Column = Record<'boxes' | 'labels', Record<Side, number>>;

/** Stacks the connected components, with a grid of unconnected nodes below them. */
export function layOut(graph: Graph, fonts: Fonts): Layout {
  const [boxes, wires, unconnected]: [Box[], Wire[], Box[]] = [[], [], []];
  let bottom = 0;
  for (const component of connectedComponentsOf(graph)) {
    if (component.edges.length === 0) {
      unconnected.push(...component.nodes.map((node) => boxOf(node, 0, fonts)));
      continue;
    }
    const wiring = wiringOf(component, fonts);
    bottom = arrangeRows([...wiring.boxes, ...wiring.wires.flatMap(({ through }) => through)], bottom + MARGIN);
    boxes.push(...wiring.boxes.sort((a, b) => a.column - b.column || a.middle - b.middle));
    wires.push(...wiring.wires);
  }
  for (const { ports, middle } of boxes)
    for (const side of Object.values(ports)) placePorts([...side.values()], middle);

  const columns = placeColumns(boxes);
  const columnOf = ({ column }: Slot) => columns[column] as Column;
  const right = columns.at(-1)?.labels.right ?? 0;
  const nodes = boxes.map((box) => {
    const { left, right } = columnOf(box).boxes;
    return placed(box, { x: left, y: box.middle - box.height / 2 }, right - left);
  });
  nodes.push(...placeInGrid(unconnected, bottom + MARGIN, Math.max(right, MIN_GRID_WIDTH)));
  return {
    width: Math.max(right, ...nodes.map(({ x, width }) => x + width)) + MARGIN,
    height: Math.max(bottom, ...nodes.map(({ y, height }) => y + height)) + MARGIN,
    nodes,
    edges: wires.map((wire) => ({
      ...wire.edge,
      isCrowded: wire.isCrowded,
      line: lineOf(wire, columnOf),
      label: labelOf(wire, columnOf),
    })),
  };
}

function placed({ node, name, height }: Box, corner: Point, width: number): PlacedNode {
  return { ...node, ...corner, width, height, titleLines: name.lines };
}

/** All components share the columns, so that their boxes line up. */
function placeColumns(boxes: Box[]): Column[] {
  const count = Math.max(0, ...boxes.map(({ column }) => column + 1));
  let x = MARGIN;
  return Array.from({ length: count }, (_, index) => {
    const members = boxes.filter(({ column }) => column === index);
    const labelsWidth = (side: Side): number => {
      const widths = members.flatMap(({ ports }) => [...ports[side].values()].map(({ label }) => label.width));
      return widths.length > 0 ? Math.max(...widths) + LABEL_INSET : 0;
    };
    const rises = members.flatMap((box) => box.linked.right.map(({ middle }) => Math.abs(middle - box.middle)));
    const left = x + labelsWidth('left');
    const right = left + Math.max(...members.map(({ width }) => width));
    const column = { boxes: { left, right }, labels: { left: x, right: right + labelsWidth('right') } };
    x = column.labels.right + Math.min(BEND.minWidth + BEND.widthPerRise * Math.max(0, ...rises), BEND.maxWidth);
    return column;
  });
}

function placeInGrid(boxes: Box[], top: number, maxRight: number): PlacedNode[] {
  const width = Math.max(...boxes.map((box) => box.width));
  let [x, y, rowHeight] = [MARGIN, top, 0];
  return boxes.map((box) => {
    if (x + width > maxRight) [x, y, rowHeight] = [MARGIN, y + rowHeight + GRID_GAP, 0];
    const node = placed(box, { x, y }, width);
    x += width + GRID_GAP;
    rowHeight = Math.max(rowHeight, box.height);
    return node;
  });
}

/** An edge is level beside boxes and labels, and bends only between columns, so it crosses neither. */
function lineOf({ start, end, through }: Wire, columnOf: (slot: Slot) => Column): string {
  const outwards = ({ box, side, port }: End) =>
    [columnOf(box).boxes[side], columnOf(box).labels[side], port.y] as const;
  const [[startX, firstBendX, startY], [endX, lastBendX, endY]] = [outwards(start), outwards(end)];
  const levels = through.map((slot) => {
    const { labels } = columnOf(slot);
    return [labels[end.side], labels[start.side], slot.middle] as const;
  });
  let [x, y] = [firstBendX, startY];
  let line = `M${startX} ${y}H${x}`;
  for (const [nearX, farX, nextY] of [...levels, [lastBendX, endX, endY] as const]) {
    const bend = start.box === end.box ? x + LOOP_REACH : (x + nearX) / 2;
    line += `C${bend} ${y} ${bend} ${nextY} ${nearX} ${nextY}H${farX}`;
    [x, y] = [farX, nextY];
  }
  return line;
}

function labelOf({ start, end }: Wire, columnOf: (slot: Slot) => Column): PlacedEdge['label'] {
  const labelled = [start, end].find(({ port }) => port.label.lines.length > 0);
  if (!labelled) return undefined;
  const { box, side, port } = labelled;
  const x = columnOf(box).boxes[side] + (side === 'left' ? -LABEL_INSET : LABEL_INSET);
  return { x, y: port.y - heightAbove(port), lines: port.label.lines, side };
}
