// Ticks messages, and acts on the ticked ones, or else on all that match.
import { useState } from 'preact/hooks';
import type { Message } from '../api/types.ts';
import { drafts } from '../app/memory.ts';
import { pageKey } from '../app/route.ts';
import { formatCount } from '../components/format.ts';
import { isNarrowed, type Selecting, type Source } from '../messages/search.ts';
import { ExportButton } from './export.tsx';
import { type Change, JobButton } from './job-button.tsx';

const CHANGES: Record<Source['kind'], Change[]> = {
  queue: ['replay', 'move', 'copy', 'delete'],
  stream: ['copy'],
  delayed: [],
};

interface Ticks {
  readonly ids: number[];
  has(message: Message): boolean;
  toggle(message: Message): void;
  set(ids: number[]): void;
}

/** Ticks outlast paging and leaving the page. Each search has its own ticks, so that a filter hides none. */
export function useTicks(search: string): Ticks {
  const [, setTurn] = useState(0);
  const draftKey = `${pageKey()}ticks`;
  const ids: number[] = JSON.parse(drafts.get(draftKey)?.get(search) ?? '[]');
  const set = (to: number[]): void => {
    drafts.set(draftKey, new Map([[search, JSON.stringify([...new Set(to)])]]));
    setTurn((turn) => turn + 1);
  };
  const has = ({ id }: Message): boolean => ids.includes(id);
  const toggle = (message: Message) => set(has(message) ? ids.filter((id) => id !== message.id) : [...ids, message.id]);
  return { ids, has, toggle, set };
}

interface ToolbarProps {
  source: Source;
  selecting: Selecting;
  items: Message[];
  ticks: Ticks | undefined;
}

export function Toolbar({ source, selecting, items, ticks }: ToolbarProps) {
  const ids = ticks?.ids ?? [];
  const chosen = ids.length > 0 ? { ids, partition: selecting.partition } : selecting;
  const which = ids.length > 0 ? 'selected' : isNarrowed(selecting) ? 'matching' : 'all';
  const onPage = items.map(({ id }) => id);
  const clear = () => ticks?.set([]);
  return (
    <div class={`strip toolbar ${items.length === 0 ? 'unused' : ''}`}>
      {ticks ? (
        <label class="check">
          <input
            type="checkbox"
            checked={items.every(ticks.has)}
            onInput={({ currentTarget }) =>
              ticks.set(currentTarget.checked ? [...ids, ...onPage] : ids.filter((id) => !onPage.includes(id)))
            }
          />
          Select page
        </label>
      ) : (
        <span class="muted">To select messages, go to one partition.</span>
      )}
      {ids.length > 0 && (
        <button type="button" class="quiet" onClick={clear}>
          Clear {formatCount(ids.length)} selected
        </button>
      )}
      <div class="actions last">
        <ExportButton source={source} selecting={chosen} which={which} />
        {CHANGES[source.kind].map((action) => (
          <JobButton
            key={action}
            action={action}
            queue={source.name}
            selecting={chosen}
            which={which}
            onStarted={clear}
          />
        ))}
      </div>
    </div>
  );
}
