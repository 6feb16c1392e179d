import { useMemo } from 'preact/hooks';
import { hrefWith } from '../app/route.ts';
import { exchangeTitle } from '../parts/format.ts';
import { Icon } from '../parts/icon.tsx';
import type { Lights } from './explanation.tsx';
import type { Graph } from './graph.ts';
import { type Layout, layOut, NODE, type Point } from './layout.ts';

/** Below this the text is too small, and the picture scrolls instead. */
const MIN_SCALE = 0.7;
const MAX_NAME_CHARS = 20;
const MAX_LABEL_CHARS = 16;
const ARROWS = ['binding', 'dead-letter', 'alternate', 'lit'];

export function Picture({ graph, focus, lights }: { graph: Graph; focus: string | undefined; lights?: Lights }) {
  const { width, height, nodes, edges } = useMemo(() => layOut(graph), [graph]);
  const isLit = (id: string): boolean => lights?.edges.has(id) ?? false;
  return (
    <div class="picture">
      <svg
        viewBox={`0 0 ${width} ${height}`}
        class={lights && 'dimmed'}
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
        {edges
          .toSorted((a, b) => Number(isLit(a.id)) - Number(isLit(b.id)))
          .map((edge) => (
            <Arrow key={edge.id} edge={edge} litLabels={lights?.edges.get(edge.id)} />
          ))}
        {nodes.map((node) => (
          <Box key={node.id} node={node} isLit={lights?.nodes.has(node.id)} isFocus={node.id === focus} />
        ))}
      </svg>
    </div>
  );
}

function Box({ node, isLit, isFocus }: { node: Layout['nodes'][number]; isLit?: boolean; isFocus: boolean }) {
  const { id, kind, name, detail, isMissing, x, y } = node;
  const description = `${kind} ${exchangeTitle(name)}, ${detail}${isLit ? ', on the route' : ''}`;
  return (
    <a href={hrefWith({ focus: isFocus ? undefined : id })} aria-label={description} aria-current={isFocus}>
      <g class={classes('node', kind, isLit && 'lit', isMissing && 'missing')} transform={`translate(${x} ${y})`}>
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

function Arrow({ edge: { kind, labels, points }, litLabels }: { edge: Layout['edges'][number]; litLabels?: string[] }) {
  const [before, end] = points.slice(-2) as [Point, Point];
  const label = litLabels?.[0] || labels[0];
  return (
    <g class={classes('edge', kind, litLabels && 'lit')}>
      <title>{[kind, ...labels].join('\n')}</title>
      <path d={curveThrough(points)} marker-end={`url(#arrow-${litLabels ? 'lit' : kind})`} />
      {label && (
        <text x={(before.x + end.x) / 2} y={(before.y + end.y) / 2}>
          {labels.length > 1
            ? `${shortened(label, MAX_LABEL_CHARS - 3)} +${labels.length - 1}`
            : shortened(label, MAX_LABEL_CHARS)}
        </text>
      )}
    </g>
  );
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

const classes = (...names: (string | false | undefined)[]): string => names.filter(Boolean).join(' ');

/** Names tend to differ at their ends, so the middle goes. */
function shortened(text: string, maxChars: number): string {
  const chars = [...text];
  const half = Math.floor((maxChars - 1) / 2);
  return chars.length <= maxChars ? text : [...chars.slice(0, half), '…', ...chars.slice(-half)].join('');
}
