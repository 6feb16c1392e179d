// Asks the broker where a message would be routed, without publishing it.

import { useRef } from 'preact/hooks';
import { exactJsonOf } from '../../message/exact-json.ts';
import { exchangeAlias, path, request } from '../api/http.ts';
import { type Polled, usePolling } from '../api/polling.ts';
import type { Binding, Explanation } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { counted } from '../components/format.ts';
import { LinkTo } from '../components/links.tsx';
import { Badge, type Tone } from '../components/page.tsx';
import { parsePairs } from '../components/pairs.ts';
import { conditionOf } from './conditions.ts';
import { edgeId, nodeId } from './graph.ts';

const MAX_LISTED = 12;

type Step = Explanation['steps'][number];

const OUTCOMES: Record<Step['outcome'], { tone: Tone; text: string }> = {
  matched: { tone: 'good', text: 'matches' },
  alternate: { tone: 'warn', text: 'has no match, and passes it to its alternate' },
  delayed: { tone: 'busy', text: 'holds it until its delay is over' },
  unmatched: { tone: 'bad', text: 'has no binding that matches' },
};

export function useExplanation(
  probe: { exchange: string; key: string; headers: string } | undefined,
): Polled<Explanation> {
  const { vhost } = useScope();
  const { exchange = '', key = '', headers = '' } = probe ?? {};
  const latest = useRef<Explanation>(undefined);
  return usePolling(probe && JSON.stringify(probe), async () => {
    const target = path`exchanges/${vhost}/${exchangeAlias(exchange)}/explain`;
    const answer = await request<Explanation>('POST', target, { routing_key: key, headers: parsePairs(headers) });
    // An equal answer keeps its identity, because a new one has the whole graph built again.
    if (!latest.current || exactJsonOf(answer) !== exactJsonOf(latest.current)) latest.current = answer;
    return latest.current;
  });
}

/** The nodes and edges on a route. The first node is where it starts. */
export interface Highlights {
  readonly nodes: Set<string>;
  readonly edges: Set<string>;
}

export function highlightsOf({ steps, queues }: Explanation): Highlights {
  const edges = new Set<string>();
  for (const { exchange, alternate, outcome, bindings } of steps) {
    const from = nodeId('exchange', exchange);
    if (outcome === 'alternate') edges.add(edgeId('alternate', from, nodeId('exchange', alternate ?? '')));
    for (const binding of bindings) {
      edges.add(edgeId('binding', from, nodeId(binding.destination_type, binding.destination)));
    }
  }
  const exchanges = steps.map(({ exchange }) => nodeId('exchange', exchange));
  return { nodes: new Set([...exchanges, ...queues.map((queue) => nodeId('queue', queue))]), edges };
}

export function RouteReport({ explanation: { queues, steps, misses } }: { explanation: Explanation }) {
  const isDelayed = steps.some(({ outcome }) => outcome === 'delayed');
  const types = new Map(steps.map(({ exchange, type, delayed_type }) => [exchange, delayed_type ?? type]));
  const failure = isDelayed ? <Badge tone="busy">Delayed</Badge> : <Badge tone="bad">Reaches no queue</Badge>;
  return (
    <section class="detail report" aria-label="Explanation">
      <div>
        <h3>{queues.length > 0 ? <Badge tone="good">Reaches {counted(queues.length, 'queue')}</Badge> : failure}</h3>
        <ol class="timeline">
          {steps.map(({ exchange, outcome, bindings }) => (
            <li key={exchange} class={OUTCOMES[outcome].tone}>
              <div>
                <LinkTo kind="exchange" name={exchange} /> {OUTCOMES[outcome].text}
                {bindings.slice(0, MAX_LISTED).map((binding) => (
                  <BindingLine key={exactJsonOf(binding)} binding={binding} routingType={types.get(exchange)} />
                ))}
                {bindings.length > MAX_LISTED && (
                  <p class="muted">and {counted(bindings.length - MAX_LISTED, 'other')}</p>
                )}
              </div>
            </li>
          ))}
        </ol>
      </div>
      {misses.length > 0 && (
        <div>
          <h3>Nearest misses</h3>
          <ul class="timeline">
            {misses.map((miss) => (
              <li key={exactJsonOf(miss)} class="plain">
                <div>
                  <BindingLine binding={miss} routingType={types.get(miss.source)} />
                  <p class="muted">{miss.why}</p>
                </div>
              </li>
            ))}
          </ul>
        </div>
      )}
    </section>
  );
}

function BindingLine({ binding, routingType = '' }: { binding: Binding; routingType: string | undefined }) {
  return (
    <p>
      <code>{conditionOf(binding, routingType) ?? '(any key)'}</code> →{' '}
      <LinkTo kind={binding.destination_type} name={binding.destination} />
    </p>
  );
}
