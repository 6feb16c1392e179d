// Lists the chosen box's edges in words, with the labels that the picture has no room for.
import { useMemo, useState } from 'preact/hooks';
import { hrefWith } from '../app/route.ts';
import { formatCount } from '../components/format.ts';
import { Icon } from '../components/icon.tsx';
import { Card } from '../components/page.tsx';
import type { Graph, GraphNode } from './graph.ts';
import { EDGE_KINDS, NODE_KINDS } from './kinds.ts';

const FIRST_LISTED = 8;
const LISTED_PER_STEP = 200;

export function FocusDetails({ graph, node }: { graph: Graph; node: GraphNode }) {
  const link = !node.isMissing && <a href={NODE_KINDS[node.kind].hrefOf(node.name)}>Open this {node.kind}</a>;
  return (
    <Card title={node.title} actions={link}>
      <div class="detail report">
        <EdgeList title="Comes from" graph={graph} id={node.id} near="to" />
        <EdgeList title="Goes to" graph={graph} id={node.id} near="from" />
      </div>
    </Card>
  );
}

function EdgeList({ title, graph, id, near }: { title: string; graph: Graph; id: string; near: 'from' | 'to' }) {
  const [count, setCount] = useState(FIRST_LISTED);
  const nodes = useMemo(() => new Map(graph.nodes.map((node) => [node.id, node])), [graph]);
  const rows = useMemo(
    () =>
      graph.edges
        .filter((edge) => edge[near] === id)
        .flatMap((edge) => (edge.labels.length > 0 ? edge.labels : ['']).map((label) => ({ edge, label }))),
    [graph, id],
  );
  return (
    <div>
      <h3>{title}</h3>
      <ul class="edge-list" aria-label={title}>
        {rows.slice(0, count).map(({ edge, label }) => {
          const other = nodes.get(near === 'from' ? edge.to : edge.from) as GraphNode;
          return (
            <li key={edge.id + label}>
              <a class={`thing ${other.kind}`} href={hrefWith({ focus: other.id })}>
                <Icon name={NODE_KINDS[other.kind].icon} />
                {other.title}
              </a>{' '}
              <span class="muted">{EDGE_KINDS[edge.kind].toLowerCase()}</span>{' '}
              {label !== edge.kind && <code>{label}</code>}
            </li>
          );
        })}
      </ul>
      {rows.length === 0 && <p class="muted">No binding, dead letters or alternate.</p>}
      {rows.length > count && (
        <button type="button" onClick={() => setCount(count + LISTED_PER_STEP)}>
          Show more of {formatCount(rows.length)}
        </button>
      )}
    </div>
  );
}
