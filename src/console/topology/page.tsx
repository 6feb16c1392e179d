import { useMemo } from 'preact/hooks';
import { path, request } from '../api/http.ts';
import { usePolling } from '../api/polling.ts';
import type { Binding, Exchange, Explanation, Policy } from '../api/types.ts';
import { hrefTo, hrefWith, navigate, replaceQuery } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { NameField, TextField } from '../components/fields.tsx';
import { Form, type FormValues } from '../components/form.tsx';
import { exchangeTitle, formatCount } from '../components/format.ts';
import { LinkTo } from '../components/links.tsx';
import { Filter } from '../components/listing.tsx';
import { Card, Heading } from '../components/page.tsx';
import { PairsField } from '../components/pairs-field.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { highlightsOf, RouteReport, useExplanation } from './explanation.tsx';
import { type Definitions, type Graph, graphOf, QUEUE_FIELDS } from './graph.ts';
import { GraphSvg } from './graph-svg.tsx';
import { MAX_NODES, subgraphOf } from './subgraph.ts';

const MAX_MATCHES = 12;

async function loadDefinitions(vhost: string): Promise<Definitions> {
  const [queues, exchanges, bindings, policies] = await Promise.all([
    request<Definitions['queues']>('GET', path`queues/${vhost}?columns=${QUEUE_FIELDS.join()}`),
    request<Exchange[]>('GET', path`exchanges/${vhost}`),
    request<Binding[]>('GET', path`bindings/${vhost}`),
    request<Policy[]>('GET', path`policies/${vhost}`),
  ]);
  return { queues, exchanges, bindings, policies };
}

export function TopologyPage() {
  const { vhost, query } = useScope();
  const { exchange, key = '', headers = '' } = query;
  const definitions = usePolling(vhost, () => loadDefinitions(vhost));
  const explanation = useExplanation(exchange === undefined ? undefined : { exchange, key, headers });
  return (
    <>
      <Heading title="Topology" about="Every way a message can travel. Choose a box to focus on it." />
      <Loaded polled={definitions}>
        {(data) => <Diagram definitions={data} explanation={explanation.error ? undefined : explanation.data} />}
      </Loaded>
      <Card title="Try a route">
        <RouteTester />
        {exchange !== undefined && <Loaded polled={explanation}>{(data) => <RouteReport explanation={data} />}</Loaded>}
      </Card>
    </>
  );
}

function RouteTester() {
  const { exchange, key, headers } = useScope().query;
  const show = (formValues: FormValues): void => {
    const given = { key: formValues.text('key'), headers: formValues.text('headers') };
    navigate(hrefWith({ ...given, exchange: formValues.text('exchange') || 'amq.default' }));
  };
  const clear = () => replaceQuery({ exchange: undefined, key: undefined, headers: undefined });
  return (
    <div class="probe">
      <Form action="Show route" onSubmit={show}>
        <NameField
          label="Exchange"
          name="exchange"
          kind="exchange"
          initial={exchange}
          followsInitial
          placeholder="(default)"
        />
        <TextField label="Routing key" name="key" initial={key} followsInitial />
        <PairsField label="Headers" name="headers" initial={headers} followsInitial />
      </Form>
      {exchange !== undefined && (
        <button type="button" onClick={clear}>
          Clear
        </button>
      )}
    </div>
  );
}

function Diagram({ definitions, explanation }: { definitions: Definitions; explanation: Explanation | undefined }) {
  const { focus, filter } = useScope().query;
  const directTo = explanation?.steps[0]?.exchange === '' ? explanation.queues[0] : undefined;
  const graph = useMemo(() => graphOf(definitions, directTo), [definitions, directTo]);
  const highlights = useMemo(() => explanation && highlightsOf(explanation), [explanation]);
  const subgraph = useMemo(() => subgraphOf(graph, focus, highlights?.nodes ?? new Set()), [graph, focus, highlights]);
  const focused = graph.nodes.find(({ id }) => id === focus);
  return (
    <div class="card">
      <header>
        <Filter label="Find a queue or exchange" />
        {focused && <LinkTo kind={focused.kind} name={focused.name} />}
        {focus && <a href={hrefWith({ focus: undefined })}>Show everything</a>}
        <ul class="key last">
          <li class="binding">Binding</li>
          <li class="dead-letter">Dead letters</li>
          <li class="alternate">Alternate</li>
          <li class="lit">Route</li>
        </ul>
      </header>
      {filter && <Matches graph={graph} filter={filter} />}
      {subgraph.wantedCount > MAX_NODES && (
        <p class="banner plain">
          <strong>
            Showing {subgraph.nodes.length} of {formatCount(subgraph.wantedCount)}.
          </strong>{' '}
          {highlights
            ? 'Only the route is drawn. Clear it to see more.'
            : 'Find a queue or exchange to focus on, or try a route.'}
        </p>
      )}
      {subgraph.nodes.length > 0 ? (
        <GraphSvg graph={subgraph} focus={focus} highlights={highlights} />
      ) : (
        <Empty title={focus ? 'What was in focus is gone' : 'Nothing to draw yet'}>
          Add an <a href={hrefTo('exchanges')}>exchange</a> and a <a href={hrefTo('queues')}>queue</a>, and bind them.
        </Empty>
      )}
    </div>
  );
}

function Matches({ graph, filter }: { graph: Graph; filter: string }) {
  const matches = graph.nodes.filter(({ name }) => name.toLowerCase().includes(filter.toLowerCase()));
  return (
    <nav class="matches" aria-label="Matches">
      {matches.slice(0, MAX_MATCHES).map(({ id, kind, name }) => (
        <a key={id} class="button" href={hrefWith({ focus: id, filter: undefined })}>
          <span class="muted">{kind}</span> {exchangeTitle(name)}
        </a>
      ))}
      {matches.length > MAX_MATCHES && <span class="muted">and {formatCount(matches.length - MAX_MATCHES)} more</span>}
      {matches.length === 0 && <span class="muted">No name contains that. Shorten it, or pick another vhost.</span>}
    </nav>
  );
}
