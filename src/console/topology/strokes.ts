// Computes the line of each edge, and the position of its label.
import type { PlacedEdge, Point } from './layout.ts';

/** The share of the gap between two columns in which an edge is horizontal, to carry its label. */
const LEVEL_SHARE = 0.72;
const LABEL_LIFT = 8;
/** How many edges can arrive at a node side by side, with room for their labels. */
const MAX_PORTS = 3;
const PORT_PITCH = 17;

export interface Stroke {
  readonly edge: PlacedEdge;
  readonly line: string;
  readonly labelAt: Point;
}

const lastLegOf = ({ points }: PlacedEdge) => points.slice(-2) as [Point, Point];
const runsForwards = (edge: PlacedEdge): boolean => lastLegOf(edge)[0].x < lastLegOf(edge)[1].x;

/** An edge bends early and ends horizontally. If too many edges arrive at one node, they start horizontally instead. */
export function strokesOf(edges: PlacedEdge[]): Stroke[] {
  const forwards = edges.filter(runsForwards).sort((a, b) => lastLegOf(a)[0].y - lastLegOf(b)[0].y);
  return edges.map((edge) => {
    const [start, end] = lastLegOf(edge);
    const ending = (...rest: Point[]): string => curveThrough([...edge.points.slice(0, -1), ...rest]);
    if (edge.from === edge.to) return { edge, line: ending(end), labelAt: { x: start.x, y: end.y + LABEL_LIFT } };

    const arrivals = forwards.filter(({ to }) => to === edge.to);
    if (!runsForwards(edge) || arrivals.length > MAX_PORTS) {
      const knee = levelFrom(start, end);
      return { edge, line: ending(knee, end), labelAt: beside(start, knee) };
    }
    const port = { x: end.x, y: end.y + PORT_PITCH * (arrivals.indexOf(edge) - (arrivals.length - 1) / 2) };
    const knee = levelFrom(port, start);
    return { edge, line: ending(knee, port), labelAt: beside(knee, port) };
  });
}

const levelFrom = (end: Point, towards: Point): Point => ({ x: end.x + LEVEL_SHARE * (towards.x - end.x), y: end.y });

/** An edge that runs backwards has its label underneath, away from any that runs forwards beside it. */
function beside(from: Point, to: Point): Point {
  return { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 - Math.sign(to.x - from.x) * LABEL_LIFT };
}

function curveThrough(points: Point[]): string {
  const segments = points.map(({ x, y }, index) => {
    const before = points[index - 1];
    if (!before) return `M${x} ${y}`;
    const bend = (before.x + x) / 2;
    return `C${bend} ${before.y} ${bend} ${y} ${x} ${y}`;
  });
  return segments.join('');
}
