// One message's history: as a line in the list, and in full.
import { exchangeAlias } from '../api/http.ts';
import type { TraceEvent } from '../api/types.ts';
import { hrefTo } from '../app/route.ts';
import { formatCount, formatDuration, formatTime } from '../components/format.ts';
import { LinkTo, RoutingKey } from '../components/links.tsx';
import { Name } from '../components/name.tsx';
import { Badge, Facts, factsOf } from '../components/page.tsx';
import { formatPairs } from '../components/pairs.ts';
import { lastProblemOf, type MessageHistory, startsHop, timesOf, toneOf } from './histories.ts';

const MAX_DOTS = 10;

function KindBadge({ event, times }: { event: TraceEvent; times: number }) {
  return (
    <Badge tone={toneOf(event)}>
      {event.kind}
      {times > 1 && ` × ${formatCount(times)}`}
    </Badge>
  );
}

export function Summary({ history }: { history: MessageHistory }) {
  const { first, events } = history;
  const outcome = lastProblemOf(history) ?? events.at(-1) ?? first;
  return (
    <>
      <span class="line">
        <RoutingKey value={first.routing_key} />
        <KindBadge event={outcome} times={timesOf(history, outcome)} />
        <time>{formatTime(first.first_at)}</time>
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

export function Timeline({ history: { first, events }, isListed }: { history: MessageHistory; isListed: boolean }) {
  const sinceStart = (at: number): string => `+${formatDuration(Math.max(0, at - first.first_at))}`;
  return (
    <section class="detail" aria-label="Selected message">
      <header>
        <h2>Message {first.message_id === null ? `#${first.message}` : <Name of={first.message_id} />}</h2>
      </header>
      {!isListed && (
        <p class="muted">It does not pass the filter, or the trace has dropped it. This is how it was last read.</p>
      )}
      <Facts
        of={[
          ['Exchange', <LinkTo key="exchange" kind="exchange" name={first.exchange} />],
          ['Routing key', <RoutingKey key="key" value={first.routing_key} />],
          ['Correlation id', first.correlation_id !== null && <Name key="id" of={first.correlation_id} />],
          ['Body starts with', first.preview !== '' && <code key="body">{first.preview}</code>],
        ]}
      />
      <h3>Timeline</h3>
      {first.kind !== 'published' && first.kind !== 'refused' && (
        <p class="muted">The start is missing: it came while tracing was off, or has made room for later events.</p>
      )}
      <ol class="timeline" aria-label="Timeline">
        {events.map((event) => (
          <li key={event.seq} class={toneOf(event)}>
            <div>
              <KindBadge event={event} times={event.count} />
              {event.queue !== null && <LinkTo kind="queue" name={event.queue} />}
              <p class="muted">{event.text}</p>
              {startsHop(event) && <Hop event={event} />}
            </div>
            <time>
              {event === first ? formatTime(event.first_at) : sinceStart(event.first_at)}
              {event.count > 1 && ` to ${sinceStart(event.at)}`}
            </time>
          </li>
        ))}
      </ol>
    </section>
  );
}

/** A dead letter has an exchange, a key and headers of its own, so each hop is explained apart. */
function Hop({ event: { kind, exchange, routing_key, headers = {}, headers_complete } }: { event: TraceEvent }) {
  const route = { exchange: exchangeAlias(exchange), key: routing_key, headers: formatPairs(headers) };
  return (
    <div class="hop">
      {Object.keys(headers).length > 0 && (
        <details>
          <summary>Headers</summary>
          <Facts of={factsOf(headers)} />
        </details>
      )}
      <a href={hrefTo('topology', undefined, route)}>
        {kind === 'dead-lettered' ? 'Explain the dead letter’s route' : 'Explain its route'}
      </a>
      {!headers_complete && (
        <p class="muted">The trace left out its largest headers, or BCC, so the explanation may differ.</p>
      )}
    </div>
  );
}
