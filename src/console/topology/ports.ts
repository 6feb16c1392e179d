// Ports are where edges meet a box. A labelled edge has a port of its own, so labels never overlap.
import { formatCount } from '../components/format.ts';
import { mean, type Slot } from './rows.ts';
import { blockOf, type Measure, type TextBlock, wrap } from './text.ts';

export const LABEL_LINE_HEIGHT = 14;
const MAX_LABEL_WIDTH = 200;
const MAX_LABEL_LINES = 4;
/** A label is cut to this length before it is measured, because a header's value may be huge. */
const MAX_LABEL_CHARS = 200;
const PORT_GAP = 8;

export interface Port {
  readonly label: TextBlock;
  /** Where its edges go next. */
  readonly towards: Slot[];
  y: number;
}

export const portWith = (label: TextBlock = { lines: [], width: 0 }): Port => ({ label, towards: [], y: 0 });

/** Shows as many of an edge's labels as fit, and counts the rest. */
function labelLinesOf(labels: string[], measure: Measure): string[] {
  const lines: string[] = [];
  for (const [index, label] of labels.entries()) {
    const wrapped = wrap((index > 0 ? 'or ' : '') + label.slice(0, MAX_LABEL_CHARS), MAX_LABEL_WIDTH, measure);
    if (index > 0 && lines.length + wrapped.length > MAX_LABEL_LINES) {
      return [...lines, `or ${formatCount(labels.length - index)} more`];
    }
    const isCut = wrapped.length > MAX_LABEL_LINES || label.length > MAX_LABEL_CHARS;
    lines.push(...(isCut ? [...wrapped.slice(0, MAX_LABEL_LINES - 1), '…'] : wrapped));
  }
  return lines;
}

export const labelledPort = (labels: string[], farEnd: string[], measure: Measure): Port =>
  portWith(blockOf([...labelLinesOf(labels, measure), ...labelLinesOf(farEnd, measure)], measure));

/** The edge runs through the middle of its label's lines. */
export const heightAbove = ({ label }: Port): number => Math.ceil(label.lines.length / 2) * LABEL_LINE_HEIGHT;
const heightBelow = ({ label }: Port): number => Math.floor(label.lines.length / 2) * LABEL_LINE_HEIGHT;

export const heightOfPorts = (ports: Port[]): number =>
  ports.reduce((sum, port) => sum + heightAbove(port) + heightBelow(port) + PORT_GAP, 0);

/** Stacks the ports of one side of a box, in the order of where their edges go. */
export function placePorts(ports: Port[], middle: number): void {
  const levels = new Map(ports.map((port) => [port, mean(port.towards.map((slot) => slot.middle))]));
  const sorted = ports.toSorted((a, b) => (levels.get(a) as number) - (levels.get(b) as number));
  let y = 0;
  for (const port of sorted) {
    port.y = y + heightAbove(port);
    y = port.y + heightBelow(port) + PORT_GAP;
  }
  const shift = middle - ((sorted[0]?.y ?? 0) + (sorted.at(-1)?.y ?? 0)) / 2;
  for (const port of ports) port.y += shift;
}
