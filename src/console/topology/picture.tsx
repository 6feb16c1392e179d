// Draws a graph in a frame that zooms and pans.
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { useScope } from '../app/scope.ts';
import type { Highlights } from './explanation.tsx';
import { listenForGestures, ZOOM_STEP } from './gestures.ts';
import type { Graph } from './graph.ts';
import { type Layout, layOut, type PlacedNode } from './layout.ts';
import { Arrow, Arrowheads, Box, classes } from './shapes.tsx';
import { useFonts } from './text.ts';
import { centreOf, distanceBetween, Viewport } from './viewport.ts';

/** Below this nobody can read the text, so boxes are drawn as blocks of colour. */
const MIN_TEXT_SCALE = 0.25;

interface PictureProps {
  /** It has at least one node. */
  graph: Graph;
  focus: string | undefined;
  route: Highlights | undefined;
  /** What stands beside the zoom buttons. */
  children: ComponentChildren;
}

const idAt = ({ target }: Event) => (target as Element).closest<SVGElement>('[data-id]')?.dataset.id;

export function Picture({ graph, focus, route, children }: PictureProps) {
  const { vhost, query } = useScope();
  const fonts = useFonts();
  const layout = useMemo(() => layOut(graph, fonts), [graph]);
  const placed = useMemo(() => new Map(layout.nodes.map((node) => [node.id, node])), [layout]);
  const [routeStart] = route?.nodes ?? [];
  const start = placed.get(focus ?? routeStart ?? '') ?? (layout.nodes[0] as PlacedNode);
  const [visited, setVisited] = useState('');
  const [hovered, setHovered] = useState<string>();
  const [hasKeyboard, setHasKeyboard] = useState(false);
  const pointed = hovered ?? (hasKeyboard ? visited : undefined);
  const tabStop = placed.get(visited) ?? start;
  const { frame, svg, viewport, scale } = useViewport();
  const subject = JSON.stringify([vhost, focus, ...(route?.nodes ?? [])]);
  useLayoutEffect(() => viewport.current?.show(layout, subject, start), [layout, subject]);

  const arrows = useMemo(() => {
    const isOnRoute = ({ id }: { id: string }): boolean => route?.edges.has(id) ?? false;
    return layout.edges
      .toSorted((a, b) => Number(isOnRoute(a)) - Number(isOnRoute(b)))
      .map((edge) => <Arrow key={edge.id} edge={edge} isOnRoute={isOnRoute(edge)} />);
  }, [layout, route]);
  // Boxes keep the graph's order whatever the layout, because an element that is moved loses the keyboard's focus.
  const boxes = useMemo(
    () =>
      graph.nodes.map(({ id }) => (
        <Box
          key={id}
          node={placed.get(id) as PlacedNode}
          isOnRoute={route?.nodes.has(id) ?? false}
          isFocus={id === focus}
          isTabStop={id === tabStop.id}
        />
      )),
    [placed, route, query, tabStop],
  );

  const visit = (event: FocusEvent): void => {
    setHasKeyboard(idAt(event) !== undefined);
    setVisited(idAt(event) ?? visited);
  };
  const step = (event: KeyboardEvent): void => {
    const from = placed.get(idAt(event) ?? '');
    if (!from || !event.key.startsWith('Arrow') || event.altKey) return;
    event.preventDefault();
    const to = stepFrom(from, event.key, layout);
    const link = [...(svg.current?.querySelectorAll('a') ?? [])].find(({ dataset }) => dataset.id === to?.id);
    link?.focus({ preventScroll: true });
    link?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  };
  return (
    <>
      <section
        ref={frame}
        class="picture"
        style={{ '--picture-height': `${layout.height}px` }}
        aria-label="Exchanges, queues and the ways between them"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls and zooms by keys.
        tabIndex={0}
        onPointerOver={(event) => setHovered(idAt(event))}
        onPointerLeave={() => setHovered(undefined)}
        onFocusIn={visit}
        onFocusOut={() => setHasKeyboard(false)}
        onKeyDown={step}
      >
        <svg
          ref={svg}
          viewBox={`0 0 ${layout.width} ${layout.height}`}
          class={classes(route && 'dimmed', scale < MIN_TEXT_SCALE && 'distant')}
          role="none"
        >
          <Arrowheads />
          {/* biome-ignore lint/a11y/noAriaHiddenOnFocusable: edges take no focus. A chosen box lists its own in words. */}
          <g aria-hidden="true">{arrows}</g>
          <g class="pointed">
            {layout.edges
              .filter(({ from, to }) => from === pointed || to === pointed)
              .map(({ id, kind, line }) => (
                <path key={id} class={kind} d={line} marker-end="url(#arrow-pointed)" />
              ))}
          </g>
          <g>{boxes}</g>
        </svg>
      </section>
      <footer class="card-footer">
        {children}
        <ZoomButtons viewport={() => viewport.current} scale={scale} />
      </footer>
    </>
  );
}

function useViewport() {
  const [frame, svg, viewport] = [useRef<HTMLElement>(null), useRef<SVGSVGElement>(null), useRef<Viewport>(null)];
  const [scale, setScale] = useState(1);
  useLayoutEffect(() => {
    if (!frame.current || !svg.current) return;
    viewport.current = new Viewport(frame.current, svg.current, setScale);
    listenForGestures(frame.current, viewport.current);
  }, []);
  return { frame, svg, viewport, scale };
}

function ZoomButtons({ viewport, scale }: { viewport(): Viewport | null; scale: number }) {
  const percent = `${Math.round(100 * scale)}%`;
  return (
    <div class="actions zoom last">
      <button
        type="button"
        aria-label="Zoom out"
        title="Zoom out (−)"
        onClick={() => viewport()?.zoomBy(1 / ZOOM_STEP)}
      >
        −
      </button>
      <button
        type="button"
        aria-label={`${percent}. Zoom to actual size`}
        title="Actual size (1)"
        onClick={() => viewport()?.zoomToActualSize()}
      >
        {percent}
      </button>
      <button
        type="button"
        aria-label="Zoom in"
        title="Zoom in (+, or Ctrl and the wheel)"
        onClick={() => viewport()?.zoomBy(ZOOM_STEP)}
      >
        +
      </button>
      <button type="button" title="Fit the whole picture (0)" onClick={() => viewport()?.fit()}>
        Fit
      </button>
    </div>
  );
}

/** Up and down go through all the boxes in reading order. Left and right follow an edge to the nearest box. */
function stepFrom(from: PlacedNode, key: string, { nodes, edges }: Layout): PlacedNode | undefined {
  const by = key === 'ArrowUp' || key === 'ArrowLeft' ? -1 : 1;
  if (key === 'ArrowUp' || key === 'ArrowDown') return nodes[nodes.indexOf(from) + by];
  const ends = edges.map((edge) => [edge.from, edge.to]).filter((ids) => ids.includes(from.id));
  const linked = new Set(ends.flat());
  const distanceTo = (node: PlacedNode): number => distanceBetween(centreOf(node), centreOf(from));
  return nodes
    .filter(({ id, x }) => linked.has(id) && Math.sign(x - from.x) === by)
    .sort((a, b) => distanceTo(a) - distanceTo(b))[0];
}
