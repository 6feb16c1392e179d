import type { ComponentChildren } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Message } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { formatBytes, formatTime } from '../components/format.ts';
import { LinkTo, RoutingKey } from '../components/links.tsx';
import { chosenTab, type Fact, Facts, factsOf, Tabs } from '../components/page.tsx';
import { bytesOf } from '../components/values.ts';
import { hexDump, indentedJson, isJson, textOf } from './body.ts';
import { DeathHistory, deathsOf } from './deaths.tsx';

type View = 'JSON' | 'Text' | 'Hex';

const DEATH_HEADER = /^x-(death$|(first|last)-death-)/;

export function MessageViewer({
  message,
  facts,
  actions,
}: {
  message: Message;
  facts: Fact[];
  actions?: ComponentChildren;
}) {
  const { headers = {}, ...properties } = message.properties;
  const deaths = deathsOf(message);
  const otherHeaders = factsOf(headers).filter(([name]) => deaths.length === 0 || !DEATH_HEADER.test(name));
  return (
    <section class="detail" aria-label="Selected message">
      <Body message={message} actions={actions} />
      {deaths.length > 0 && (
        <>
          <h3>Death history</h3>
          <DeathHistory deaths={deaths} />
        </>
      )}
      <h3>Properties</h3>
      <Facts
        of={[
          ['Exchange', <LinkTo key="exchange" kind="exchange" name={message.exchange} />],
          ['Routing key', <RoutingKey key="key" value={message.routing_key} />],
          ['Arrived', formatTime(message.arrived_at)],
          ...facts,
          ...factsOf(properties),
        ]}
      />
      {otherHeaders.length > 0 && (
        <>
          <h3>Headers</h3>
          <Facts of={otherHeaders} />
        </>
      )}
    </section>
  );
}

function Body({
  message: { payload, payload_bytes: size },
  actions,
}: {
  message: Message;
  actions: ComponentChildren;
}) {
  const bytes = useMemo(() => bytesOf(payload), [payload]);
  const views = useMemo(() => viewsOf(bytes), [bytes]);
  const view = chosenTab(views, useScope().query.view);
  const content = useMemo(() => render(bytes, view), [bytes, view]);
  return (
    <>
      <header>
        <Tabs param="view" tabs={views} current={view} />
        <span class="muted">
          {bytes.length < size && `The first ${formatBytes(bytes.length)} of `}
          {formatBytes(size)}
        </span>
        <div class="actions">{actions}</div>
      </header>
      <pre class={`body ${view.toLowerCase()}`}>
        {size === 0 ? <span class="muted">The body is empty.</span> : content}
      </pre>
    </>
  );
}

/** Returns the most readable view first. */
function viewsOf(bytes: Uint8Array): [View, ...View[]] {
  const text = textOf(bytes);
  if (text === undefined) return ['Hex', 'Text'];
  return isJson(text) ? ['JSON', 'Text', 'Hex'] : ['Text', 'Hex'];
}

function render(bytes: Uint8Array, view: View): ComponentChildren {
  if (view === 'Hex') return hexDump(bytes);
  const text = new TextDecoder().decode(bytes);
  if (view === 'Text') return text;
  return indentedJson(text).map((token, position) => (
    <span key={position} class={token.kind}>
      {token.text}
    </span>
  ));
}
