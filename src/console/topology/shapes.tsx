// The SVG of one box, one edge and the arrowheads.
import { hrefWith } from '../app/route.ts';
import { Icon } from '../components/icon.tsx';
import { EDGE_KINDS, NODE_KINDS } from './kinds.ts';
import type { PlacedEdge, PlacedNode } from './layout.ts';
import { LABEL_LINE_HEIGHT } from './ports.ts';
import { BOX } from './wiring.ts';

const ICON_SIZE = 17;

export const classes = (...names: (string | false | undefined)[]): string => names.filter(Boolean).join(' ');

export function Arrowheads() {
  return (
    <defs>
      {[...Object.keys(EDGE_KINDS), 'lit', 'pointed'].map((kind) => (
        <marker
          key={kind}
          id={`arrow-${kind}`}
          class={kind}
          markerUnits="userSpaceOnUse"
          markerWidth="9"
          markerHeight="8"
          refX="8"
          refY="4"
          orient="auto"
        >
          <path d="M0 0l9 4-9 4z" />
        </marker>
      ))}
    </defs>
  );
}

interface BoxProps {
  node: PlacedNode;
  isOnRoute: boolean;
  isFocus: boolean;
  isTabStop: boolean;
}

export function Box({ node, isOnRoute, isFocus, isTabStop }: BoxProps) {
  const { id, kind, titleLines, detail, isMissing, x, y, width, height } = node;
  const { icon, cornerRadius } = NODE_KINDS[kind];
  const baselineOf = (line: number) => height / 2 + 5 + (line - titleLines.length / 2) * BOX.lineHeight;
  return (
    <a
      href={hrefWith({ focus: isFocus ? undefined : id })}
      data-id={id}
      // SVG attributes are case-sensitive.
      {...{ tabindex: isTabStop ? 0 : -1 }}
      aria-description={isOnRoute ? `${kind}, on the route` : kind}
      aria-current={isFocus}
    >
      <g class={classes('node', kind, isOnRoute && 'lit', isMissing && 'missing')} transform={`translate(${x} ${y})`}>
        <rect width={width} height={height} rx={cornerRadius} />
        <Icon name={icon} x={12} y={(height - ICON_SIZE) / 2} />
        <text class="name">
          {titleLines.map((line, index) => (
            <tspan key={index} x={BOX.textLeft} y={baselineOf(index)}>
              {line}
            </tspan>
          ))}
        </text>
        <text x={BOX.textLeft} y={baselineOf(titleLines.length) - 1}>
          {detail}
        </text>
      </g>
    </a>
  );
}

export function Arrow({ edge: { kind, line, label, isCrowded }, isOnRoute }: { edge: PlacedEdge; isOnRoute: boolean }) {
  return (
    <g class={classes('edge', kind, isCrowded && 'crowded', isOnRoute && 'lit')}>
      <path d={line} marker-end={`url(#arrow-${isOnRoute ? 'lit' : kind})`} />
      {label && (
        <text text-anchor={label.side === 'left' ? 'end' : 'start'}>
          {label.lines.map((text, index) => (
            <tspan key={index} x={label.x} y={label.y + (index + 0.5) * LABEL_LINE_HEIGHT}>
              {text}
            </tspan>
          ))}
        </text>
      )}
    </g>
  );
}
