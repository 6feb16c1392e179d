// The picture of a vhost, with its search, its key, and an account of what it leaves out.
import { useMemo } from 'preact/hooks';
import type { Explanation } from '../api/types.ts';
import { hrefTo, hrefWith } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { counted, formatCount } from '../components/format.ts';
import { Filter } from '../components/listing.tsx';
import { Empty } from '../components/states.tsx';
import { highlightsOf } from './explanation.tsx';
import { FocusDetails } from './focus-details.tsx';
import type { Graph } from './graph.ts';
import { EDGE_KINDS } from './kinds.ts';
import { Picture } from './picture.tsx';
import { MAX_EDGES, MAX_NODES, type Subgraph, subgraphOf } from './subgraph.ts';
import { type Definitions, graphOf } from './vhost-graph.ts';

const MAX_MATCHES = 12;

export function Diagram({ definitions, explanation }: { definitions: Definitions; explanation?: Explanation }) {
  const { focus, filter } = useScope().query;
  const route = useMemo(() => explanation && highlightsOf(explanation), [explanation]);
  const graph = useMemo(
    () => graphOf(definitions, explanation?.steps.flatMap(({ bindings }) => bindings) ?? []),
    [definitions, explanation],
  );
  const subgraph = useMemo(() => subgraphOf(graph, focus, route?.nodes ?? new Set()), [graph, focus]);
  const focused = graph.nodes.find(({ id }) => id === focus);
  return (
    <>
      <div class="card">
        <header>
          <Filter label="Find a queue or exchange" />
          {focus && <a href={hrefWith({ focus: undefined })}>Show everything</a>}
          <ul class="key last" aria-label="Key">
            {Object.entries({ ...EDGE_KINDS, lit: 'Route' }).map(([kind, title]) => (
              <li key={kind} class={kind}>
                {title}
              </li>
            ))}
          </ul>
        </header>
        {filter && <Matches graph={graph} filter={filter} />}
        {subgraph.wantedCount > subgraph.nodes.length && <OverLimit subgraph={subgraph} />}
        {subgraph.nodes.length > 0 ? (
          <Picture graph={subgraph} focus={focus} route={route}>
            <p class="muted">{captionOf(subgraph, graph)}</p>
          </Picture>
        ) : (
          <NothingToDraw hasFocus={focus !== undefined} />
        )}
      </div>
      {focused && <FocusDetails key={focus} graph={graph} node={focused} />}
    </>
  );
}

function captionOf({ nodes, scope, unusedCount }: Subgraph, graph: Graph): string {
  const total = graph.nodes.length - unusedCount;
  const boxes = `${formatCount(total)} ${total === 1 ? 'box' : 'boxes'}`;
  const share = nodes.length < total ? `${formatCount(nodes.length)} of ${boxes}` : boxes;
  if (scope === 'focus') return `${share}: what leads to the chosen one, and from it.`;
  if (scope === 'route') return `${share}: the route, and where its dead letters go. Clear it to see the rest.`;
  return unusedCount > 0 ? `${share}, besides ${counted(unusedCount, 'unused built-in exchange')}.` : `${share}.`;
}

function OverLimit({ subgraph: { nodes, wantedCount } }: { subgraph: Subgraph }) {
  return (
    <p class="banner plain">
      <strong>
        Showing {formatCount(nodes.length)} of {formatCount(wantedCount)}.
      </strong>{' '}
      A picture holds {formatCount(MAX_NODES)} boxes and {formatCount(MAX_EDGES)} arrows. Find a queue or exchange to
      focus on, or try a route.
    </p>
  );
}

function NothingToDraw({ hasFocus }: { hasFocus: boolean }) {
  return hasFocus ? (
    <Empty title="What was in focus is gone">Find another queue or exchange, or show everything.</Empty>
  ) : (
    <Empty title="Nothing to draw yet">
      Add an <a href={hrefTo('exchanges')}>exchange</a> and a <a href={hrefTo('queues')}>queue</a>, and bind them.
    </Empty>
  );
}

/** Shorter names come first, so that a name that is part of many others can still be found. */
function Matches({ graph, filter }: { graph: Graph; filter: string }) {
  const matches = useMemo(
    () =>
      graph.nodes
        .filter(({ name, title }) => [name, title].some((text) => text.toLowerCase().includes(filter.toLowerCase())))
        .sort((a, b) => a.title.length - b.title.length),
    [graph, filter],
  );
  return (
    <nav class="matches" aria-label="Matches">
      {matches.slice(0, MAX_MATCHES).map(({ id, kind, title }) => (
        <a key={id} class="button" href={hrefWith({ focus: id, filter: undefined })}>
          <span class="muted">{kind}</span> {title}
        </a>
      ))}
      {matches.length > MAX_MATCHES && <span class="muted">and {formatCount(matches.length - MAX_MATCHES)} more</span>}
      {matches.length === 0 && <span class="muted">No name contains that. Shorten it, or pick another vhost.</span>}
    </nav>
  );
}
