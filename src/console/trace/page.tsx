import { useRef, useState } from 'preact/hooks';
import { change, errorOf, exchangeAlias, path, request } from '../api/http.ts';
import { type Polled, usePolling } from '../api/polling.ts';
import type { Trace } from '../api/types.ts';
import { hrefTo } from '../app/route.ts';
import { hasRole, useScope } from '../app/scope.ts';
import { counted, formatDuration, formatTime } from '../components/format.ts';
import { LinkTo, RoutingKey } from '../components/links.tsx';
import { Filter } from '../components/listing.tsx';
import { MessageSelector } from '../components/message-selector.tsx';
import { notify } from '../components/notices.tsx';
import { Badge, chosenTab, Facts, Heading, Tabs } from '../components/page.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { historiesOf, lastProblemOf, type MessageHistory, mentions, toneOf } from './histories.ts';

const MAX_EVENTS = 5000;
const MAX_LISTED = 200;
const MAX_DOTS = 10;

/**
 * Reads the latest events whenever there are new ones. Continuing from the last one read would fall behind a busy
 * broker.
 */
function useTrace(target: string): Polled<Trace> {
  const latest = useRef<Trace | undefined>(undefined);
  return usePolling(target, async () => {
    const { enabled, last } = await request<Trace>('GET', `${target}?limit=1`);
    if (latest.current?.last !== last || latest.current.enabled !== enabled) {
      latest.current = await request<Trace>('GET', `${target}?limit=${MAX_EVENTS}`);
    }
    return latest.current;
  });
}

export function TracePage() {
  const { vhost, user } = useScope();
  const target = path`trace/${vhost}`;
  const live = useTrace(target);
  const [frozen, setFrozen] = useState<Polled<Trace>>();
  const isOn = live.data?.enabled;
  const maySwitch = hasRole(user, 'policymaker');
  const toggle = () => change('PUT', target, { enabled: !isOn }).catch((thrown) => notify(errorOf(thrown).message));
  return (
    <>
      <Heading title="Trace" about="What happened to each message, from publish to its end.">
        {(isOn || frozen) && (
          <button type="button" onClick={() => setFrozen(frozen ? undefined : live)}>
            {frozen ? 'Resume' : 'Pause'}
          </button>
        )}
        {live.data && maySwitch && (
          <button type="button" class={isOn ? undefined : 'primary'} onClick={toggle}>
            {isOn ? 'Stop tracing' : 'Start tracing'}
          </button>
        )}
      </Heading>
      {isOn === false && (
        <p class="banner plain">
          <strong>Tracing is off in this vhost.</strong>{' '}
          {maySwitch ? 'Start it, then send the message again.' : 'Starting it needs the tag “policymaker”.'}
        </p>
      )}
      <Loaded polled={frozen ?? live}>{({ events }) => <HistoryList histories={historiesOf(events)} />}</Loaded>
    </>
  );
}

function HistoryList({ histories }: { histories: MessageHistory[] }) {
  const { filter = '', show } = useScope().query;
  const tab = chosenTab(['All', 'Troubled'], show);
  const matching = histories.filter(
    (messageHistory) => mentions(messageHistory, filter) && (tab === 'All' || lastProblemOf(messageHistory)),
  );
  const empty =
    histories.length > 0 ? (
      <Empty title="Nothing matches">Shorten the filter, or show all messages.</Empty>
    ) : (
      <Empty title="Nothing traced yet">
        While tracing is on, <a href={hrefTo('publish')}>publish a message</a> and its life shows here.
      </Empty>
    );
  return (
    <div class="card">
      <header>
        <Filter label="Filter by key, queue, id or body" />
        <Tabs param="show" tabs={['All', 'Troubled']} current={tab} />
        <span class="muted last">
          {matching.length > MAX_LISTED && `The latest ${MAX_LISTED} of `}
          {counted(matching.length, 'message')}
        </span>
      </header>
      <MessageSelector
        items={matching.slice(0, MAX_LISTED)}
        allItems={histories}
        idOf={({ first }) => String(first.message)}
        empty={empty}
        missingText="The trace keeps only the latest events. Choose another, and pause to keep it in view."
        summary={(messageHistory) => <Summary messageHistory={messageHistory} />}
        detail={(messageHistory) => <Timeline messageHistory={messageHistory} />}
      />
    </div>
  );
}

function Summary({ messageHistory }: { messageHistory: MessageHistory }) {
  const { first, events } = messageHistory;
  const outcome = lastProblemOf(messageHistory) ?? events.at(-1) ?? first;
  return (
    <>
      <span class="line">
        <RoutingKey value={first.routing_key} />
        <Badge tone={toneOf(outcome)}>{outcome.kind}</Badge>
        <time>{formatTime(first.at)}</time>
      </span>
      <span class="line">
        <span class="clipped muted">{first.preview}</span>
        <span class="dots">
          {events.slice(-MAX_DOTS).map((event) => (
            <i key={event.seq} class={toneOf(event)} />
          ))}
        </span>
      </span>
    </>
  );
}

function Timeline({ messageHistory: { first, events } }: { messageHistory: MessageHistory }) {
  const route = { exchange: exchangeAlias(first.exchange), key: first.routing_key };
  return (
    <section class="detail" aria-label="Selected message">
      <header>
        <h2>Message {first.message_id ?? first.message}</h2>
        <div class="actions">
          <a href={hrefTo('topology', undefined, route)}>Explain its route</a>
        </div>
      </header>
      <Facts
        of={[
          ['Exchange', <LinkTo key="exchange" kind="exchange" name={first.exchange} />],
          ['Routing key', <RoutingKey key="key" value={first.routing_key} />],
          ['Body', first.preview !== '' && <code key="body">{first.preview}</code>],
        ]}
      />
      <h3>Timeline</h3>
      <ol class="timeline" aria-label="Timeline">
        {events.map((event) => (
          <li key={event.seq} class={toneOf(event)}>
            <div>
              <Badge tone={toneOf(event)}>{event.kind}</Badge>
              {event.queue !== null && <LinkTo kind="queue" name={event.queue} />}
              <p class="muted">{event.text}</p>
            </div>
            <time>{event === first ? formatTime(event.at) : `+${formatDuration(event.at - first.at)}`}</time>
          </li>
        ))}
      </ol>
    </section>
  );
}
