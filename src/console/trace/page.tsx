import { useRef, useState } from 'preact/hooks';
import { change, errorOf, exchangeAlias, path, request } from '../api/http.ts';
import { type Polled, usePolling } from '../api/polling.ts';
import type { Trace } from '../api/types.ts';
import { hrefTo } from '../app/route.ts';
import { hasRank, useScope } from '../app/scope.ts';
import { counted, formatDuration, formatTime } from '../parts/format.ts';
import { LinkTo, RoutingKey } from '../parts/links.tsx';
import { Filter } from '../parts/listing.tsx';
import { notify } from '../parts/notices.tsx';
import { Badge, chosenTab, Facts, Heading, Tabs } from '../parts/page.tsx';
import { Selector } from '../parts/selector.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { type Life, livesOf, mentions, toneOf, troubleOf } from './lives.ts';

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
  const maySwitch = hasRank(user, 'policymaker');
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
      <Loaded polled={frozen ?? live}>{({ events }) => <Lives lives={livesOf(events)} />}</Loaded>
    </>
  );
}

function Lives({ lives }: { lives: Life[] }) {
  const { filter = '', show } = useScope().query;
  const tab = chosenTab(['All', 'Troubled'], show);
  const matching = lives.filter((life) => mentions(life, filter) && (tab === 'All' || troubleOf(life)));
  const empty =
    lives.length > 0 ? (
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
      <Selector
        items={matching.slice(0, MAX_LISTED)}
        elsewhere={lives}
        idOf={({ first }) => String(first.message)}
        empty={empty}
        gone="The trace keeps only the latest events. Choose another, and pause to keep it in view."
        summary={(life) => <Summary life={life} />}
        detail={(life) => <Timeline life={life} />}
      />
    </div>
  );
}

function Summary({ life }: { life: Life }) {
  const { first, events } = life;
  const outcome = troubleOf(life) ?? events.at(-1) ?? first;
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

function Timeline({ life: { first, events } }: { life: Life }) {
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
