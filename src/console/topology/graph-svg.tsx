import { useEffect, useMemo, useRef } from 'preact/hooks';
import { hrefWith } from '../app/route.ts';
import { exchangeTitle } from '../components/format.ts';
import { Icon } from '../components/icon.tsx';
import type { Highlights } from './explanation.tsx';
import type { Graph } from './graph.ts';
import { layOut, NODE, type PlacedNode } from './layout.ts';
import { type Stroke, strokesOf } from './strokes.ts';

/** Below this the text is too small, and the picture scrolls instead. */
const MIN_SCALE = 0.7;
const MAX_NAME_CHARS = 21;
const MAX_LABEL_CHARS = 15;
const ARROWS = ['binding', 'dead-letter', 'alternate', 'lit'];

export function GraphSvg({
  graph,
  focus,
  highlights,
}: {
  graph: Graph;
  focus: string | undefined;
  highlights?: Highlights;
}) {
  const { width, height, nodes, edges } = useMemo(() => layOut(graph), [graph]);
  const isHighlighted = ({ edge }: Stroke): boolean => highlights?.edges.has(edge.id) ?? false;
  const strokes = strokesOf(edges).sort((a, b) => Number(isHighlighted(a)) - Number(isHighlighted(b)));
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const wanted = frame.current?.querySelector('[aria-current="true"]') ?? frame.current?.querySelector('.node.lit');
    wanted?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  }, [focus, [...(highlights?.nodes ?? [])].join()]);
  return (
    <div ref={frame} class="picture">
      <svg
        viewBox={`0 0 ${width} ${height}`}
        class={highlights && 'dimmed'}
        style={{ maxWidth: `${width}px`, minWidth: `${MIN_SCALE * width}px` }}
        aria-label="Exchanges, queues and the ways between them"
      >
        <defs>
          {ARROWS.map((kind) => (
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
        {strokes.map((stroke) => (
          <Arrow key={stroke.edge.id} stroke={stroke} highlightedLabels={highlights?.edges.get(stroke.edge.id)} />
        ))}
        {nodes.map((node) => (
          <Box key={node.id} node={node} isHighlighted={highlights?.nodes.has(node.id)} isFocus={node.id === focus} />
        ))}
      </svg>
    </div>
  );
}

function Box({ node, isHighlighted, isFocus }: { node: PlacedNode; isHighlighted?: boolean; isFocus: boolean }) {
  const { id, kind, name, detail, isMissing, x, y } = node;
  const description = `${kind} ${exchangeTitle(name)}, ${detail}${isHighlighted ? ', on the route' : ''}`;
  return (
    <a href={hrefWith({ focus: isFocus ? undefined : id })} aria-label={description} aria-current={isFocus}>
      <g
        class={classes('node', kind, isHighlighted && 'lit', isMissing && 'missing')}
        transform={`translate(${x} ${y})`}
      >
        <title>{description}</title>
        <rect {...NODE} rx={kind === 'exchange' ? NODE.height / 2 : 8} />
        <Icon name={`${kind}s`} x={12} y={15.5} />
        <text x="37" y="21" class="name">
          {shortened(exchangeTitle(name), MAX_NAME_CHARS)}
        </text>
        <text x="37" y="36">
          {detail}
        </text>
      </g>
    </a>
  );
}

function Arrow({
  stroke: { edge, line, labelAt },
  highlightedLabels,
}: {
  stroke: Stroke;
  highlightedLabels?: string[];
}) {
  const { kind, labels } = edge;
  const label = highlightedLabels?.[0] || labels[0];
  const others = labels.length > 1 ? ` +${labels.length - 1}` : '';
  return (
    <g class={classes('edge', kind, highlightedLabels && 'lit')}>
      <title>{[kind, ...labels].join('\n')}</title>
      <path d={line} marker-end={`url(#arrow-${highlightedLabels ? 'lit' : kind})`} />
      {label && <text {...labelAt}>{shortened(label, MAX_LABEL_CHARS - others.length) + others}</text>}
    </g>
  );
}

const classes = (...names: (string | false | undefined)[]): string => names.filter(Boolean).join(' ');

/** Cuts out the middle, because names tend to differ at their ends. */
function shortened(text: string, maxChars: number): string {
  const chars = [...text];
  const half = Math.floor((maxChars - 1) / 2);
  return chars.length <= maxChars ? text : [...chars.slice(0, half), '…', ...chars.slice(-half)].join('');
}
