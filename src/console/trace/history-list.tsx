import { useMemo, useRef } from 'preact/hooks';
import { hrefTo } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { formatCount } from '../components/format.ts';
import { MessageSelector } from '../components/message-selector.tsx';
import { Pager, usePageOf } from '../components/pager.tsx';
import { Empty } from '../components/states.tsx';
import { historiesOf, type MessageHistory } from './histories.ts';
import { Summary, Timeline } from './timeline.tsx';
import type { FilteredTrace } from './use-trace.ts';

const PAGE_SIZE = 100;

const idOf = ({ first }: MessageHistory): string => String(first.message);

export function HistoryList({ trace }: { trace: FilteredTrace }) {
  const { query } = useScope();
  const histories = useMemo(() => historiesOf(trace.events), [trace.events]);
  const { page, items } = usePageOf(histories, 'page', PAGE_SIZE);
  // The chosen message stays in view when the trace drops it, which on a busy broker takes only seconds.
  const lastRead = useRef<MessageHistory[]>([]);
  const chosen = [...histories, ...lastRead.current].find((history) => idOf(history) === query.message);
  lastRead.current = chosen ? [chosen] : [];
  return (
    <>
      <MessageSelector
        items={items}
        allItems={lastRead.current}
        idOf={idOf}
        empty={<NoHistories trace={trace} />}
        missingText="It does not pass the filter, or the trace has dropped it. Choose another."
        summary={(history) => <Summary history={history} />}
        detail={(history) => <Timeline history={history} isListed={histories.includes(history)} />}
      />
      <footer class="card-footer">
        <p class="muted">{limitsOf(trace)}</p>
        <Pager page={page} size={PAGE_SIZE} total={histories.length} changes={{ message: undefined }} />
      </footer>
    </>
  );
}

function limitsOf({ limits, evicted_up_to }: FilteredTrace): string {
  const kept = `the latest ${formatCount(limits.events)} events, and the first ${limits.preview_bytes} bytes of each body`;
  return `The trace keeps ${kept}.${evicted_up_to > 0 ? ' Earlier events have been dropped.' : ''}`;
}

function NoHistories({ trace: { text, isTroubled, limits } }: { trace: FilteredTrace }) {
  if (text !== '') {
    return (
      <Empty title="Nothing matches">
        The filter sees only the first {limits.preview_bytes} bytes of a body. Try its start, an id, a key or a queue
        {isTroubled && ', or show all messages'}.
      </Empty>
    );
  }
  if (isTroubled) return <Empty title="No message in the trace had trouble">Show all messages to see the rest.</Empty>;
  return (
    <Empty title="Nothing traced yet">
      While tracing is on, <a href={hrefTo('publish')}>publish a message</a> and its life shows here.
    </Empty>
  );
}
