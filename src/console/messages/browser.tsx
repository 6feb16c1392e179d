import { useApi, usePolling } from '../api/polling.ts';
import type { Message, Partition } from '../api/types.ts';
import { hrefTo, hrefWith } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { counted, formatTime, formatValue } from '../components/format.ts';
import { RoutingKey } from '../components/links.tsx';
import { MessageSelector } from '../components/message-selector.tsx';
import { Badge, Card } from '../components/page.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { bytesOf } from '../components/values.ts';
import { FilterBar } from '../toolbox/filter-bar.tsx';
import { ImportButton } from '../toolbox/import.tsx';
import { JobButton } from '../toolbox/job-button.tsx';
import { MatchCount } from '../toolbox/match-count.tsx';
import { useSelection } from '../toolbox/selection.ts';
import { Toolbar } from '../toolbox/toolbar.tsx';
import { textOf } from './body.ts';
import { deathsOf, firstAddressOf } from './deaths.tsx';
import { MessagePager } from './pager.tsx';
import {
  FIRST_PAGE,
  isNarrowed,
  loadPage,
  pathOf,
  type SearchPage,
  type Source,
  selectingIn,
  wholePayload,
} from './search.ts';
import { MessageViewer } from './viewer.tsx';

const PREVIEW_BASE64_CHARS = 160;

const idOf = ({ id, partition }: Message): string => (partition === undefined ? String(id) : `${partition}-${id}`);

export function MessageBrowser({ source }: { source: Source }) {
  const { vhost, query } = useScope();
  const [target, selecting] = [pathOf(vhost, source), selectingIn(query, source)];
  const polled = usePolling(JSON.stringify([selecting, query.from, query.after]), () => loadPage(vhost, source, query));
  const partitions = useApi<Partition[]>(source.kind === 'stream' ? `${target}/partitions` : undefined).data ?? [];
  const ownSelection = useSelection(JSON.stringify(selecting));
  // An offset names a message only within one partition.
  const selection = partitions.length > 1 && selecting.partition === undefined ? undefined : ownSelection;
  const actions = (
    <>
      <MessagePager source={source} page={polled.error ? undefined : polled.data} partitions={partitions} />
      {source.kind !== 'delayed' && <ImportButton queue={source.name} />}
    </>
  );
  return (
    <Card title={source.kind === 'delayed' ? 'Delayed messages' : 'Messages'} actions={actions}>
      <FilterBar source={source} />
      <MatchCount source={source} />
      <Loaded polled={polled}>
        {(page) => (
          <div aria-busy={polled.isOutdated}>
            {page.too_large > 0 && (
              <p class="strip">
                {counted(page.too_large, 'message')} could not be searched, being too large for this filter.
              </p>
            )}
            <Toolbar source={source} selecting={selecting} items={page.items} selection={selection} />
            <MessageSelector
              items={page.items}
              idOf={idOf}
              selection={selection}
              empty={<NoMessages source={source} page={page} />}
              missingText="It has left this page. Choose another, or search for its id."
              summary={(message) => <Summary message={message} />}
              detail={(message) => (
                <MessageViewer
                  key={`${idOf(message)} ${message.arrived_at}`}
                  message={message}
                  loadWhole={() => wholePayload(target, message)}
                  actions={
                    message.replay_to !== null && (
                      <JobButton
                        action="replay"
                        queue={source.name}
                        selecting={{ ids: [message.id] }}
                        selected={[message]}
                      />
                    )
                  }
                />
              )}
            />
          </div>
        )}
      </Loaded>
    </Card>
  );
}

function NoMessages({ source, page }: { source: Source; page: SearchPage }) {
  const { query } = useScope();
  if (page.next) {
    return <Empty title={`No match among ${counted(page.examined, 'message')}`}>The next page searches further.</Empty>;
  }
  if (query.after) {
    return (
      <Empty title="No more messages">
        Go back to the <a href={hrefWith(FIRST_PAGE)}>first page</a>.
      </Empty>
    );
  }
  if (isNarrowed(selectingIn(query, source))) {
    return <Empty title="No message matches">Remove a condition to see more.</Empty>;
  }
  if (source.kind === 'delayed') {
    return <Empty title="Nothing is waiting">Publish with the header x-delay, in milliseconds.</Empty>;
  }
  return (
    <Empty title="No messages here">
      <a href={hrefTo('publish', undefined, { key: source.name })}>Publish one</a>, or see in the{' '}
      <a href={hrefTo('trace', undefined, { filter: source.name })}>trace</a> what became of earlier ones.
    </Empty>
  );
}

function Summary({ message }: { message: Message }) {
  const { id, partition, state, delivery_count: deliveries, due_at: dueMs } = message;
  const preview = textOf(bytesOf(message.payload.slice(0, PREVIEW_BASE64_CHARS))) ?? 'binary';
  const [death] = deathsOf(message);
  // A message that is back in the queue where it died no longer counts as a dead letter.
  const isDead = death !== undefined && (message.replay_to !== null || partition !== undefined);
  return (
    <>
      <span class="line">
        <RoutingKey value={(isDead ? firstAddressOf(message) : undefined)?.routingKey ?? message.routing_key} />
        {state !== 'ready' && dueMs === undefined && <Badge tone="busy">{state}</Badge>}
        {isDead && <Badge tone="warn">dead letter: {formatValue(death.reason).slice(0, 20)}</Badge>}
        <time>{formatTime(dueMs ?? message.arrived_at)}</time>
      </span>
      <span class="line muted">
        <span class="clipped">{preview || 'empty'}</span>
        <small class="exact">
          {partition !== undefined && `offset ${id}`}
          {deliveries > 0 && `returned ${deliveries}×`}
        </small>
      </span>
    </>
  );
}
