// Acts on the selected messages, or else on all that match.
import type { Message } from '../api/types.ts';
import { formatCount } from '../components/format.ts';
import { isNarrowed, type Selecting, type Source } from '../messages/search.ts';
import { ExportButton } from './export.tsx';
import { type Change, JobButton } from './job-button.tsx';
import type { Selection } from './selection.ts';

const CHANGES: Record<Source['kind'], Change[]> = {
  queue: ['replay', 'move', 'copy', 'delete'],
  stream: ['copy'],
  delayed: [],
};

interface ToolbarProps {
  source: Source;
  selecting: Selecting;
  items: Message[];
  selection: Selection | undefined;
}

export function Toolbar({ source, selecting, items, selection }: ToolbarProps) {
  const selected = selection?.keys ?? [];
  const ids = selected.map(({ id }) => id);
  const chosen = ids.length > 0 ? { ids, partition: selecting.partition } : selecting;
  const which = ids.length > 0 ? 'selected' : isNarrowed(selecting) ? 'matching' : 'all';
  return (
    <div class={`strip toolbar ${items.length === 0 ? 'unused' : ''}`}>
      {selection ? (
        <label class="check">
          <input
            type="checkbox"
            checked={items.every(selection.has)}
            onInput={({ currentTarget }) => (currentTarget.checked ? selection.add(items) : selection.remove(items))}
          />
          Select page
        </label>
      ) : (
        <span class="muted">To select messages, go to one partition.</span>
      )}
      {ids.length > 0 && (
        <button type="button" class="quiet" onClick={selection?.clear}>
          Clear {formatCount(ids.length)} selected
        </button>
      )}
      <div class="actions last">
        <ExportButton source={source} selecting={chosen} selected={selected} which={which} />
        {CHANGES[source.kind].map((action) => (
          <JobButton
            key={action}
            action={action}
            queue={source.name}
            selecting={chosen}
            selected={selected}
            which={which}
            onStarted={selection?.clear}
          />
        ))}
      </div>
    </div>
  );
}
