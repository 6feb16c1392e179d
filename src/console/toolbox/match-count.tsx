// How many messages match, and their groups. A count reads the whole source, so it is dated and not polled.
import { useEffect, useState } from 'preact/hooks';
import type { Group } from '../../core/toolbox/report.ts';
import { onApiEvent } from '../api/http.ts';
import { hrefWith } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { counted, formatCount, formatTime, nameText } from '../components/format.ts';
import { ErrorMessage } from '../components/states.tsx';
import { jsonOfText } from '../components/values.ts';
import { conditionsIn, FIRST_PAGE, type Source, selectingIn } from '../messages/search.ts';
import { conditionsOfGroup, whereOf } from './conditions.ts';
import { useReadOnlyJob } from './job.ts';

export function MatchCount({ source }: { source: Source }) {
  const { query } = useScope();
  const { by, where } = query;
  const [turn, setTurn] = useState(0);
  const countAgain = () => setTurn((before) => before + 1);
  useEffect(() => onApiEvent('changed', countAgain), []);
  const named = { [source.kind === 'delayed' ? 'exchange' : 'queue']: jsonOfText(source.name) };
  const asked = by || where ? { action: 'count', ...named, ...selectingIn(query, source), by } : undefined;
  const { data: job, error, isDone, atMs = 0 } = useReadOnlyJob(asked, turn);
  if (!asked) return null;
  const [largest] = job?.groups ?? [];
  return (
    <section class="strip" aria-label="Matches">
      {error && <ErrorMessage error={error} />}
      <div class="actions">
        <span aria-live="polite" aria-busy={!isDone}>
          {job && (
            <strong>
              {formatCount(job.matched)} of {counted(job.examined, 'message')}{' '}
            </strong>
          )}
          <span class="muted">{isDone ? job && `matched at ${formatTime(atMs)}` : 'Counting…'}</span>
        </span>
        <button type="button" class="quiet" onClick={countAgain}>
          Count again
        </button>
      </div>
      {job?.reason && <p class="banner warn">The count stopped early: {job.reason}.</p>}
      {by && largest && (
        <ul class="groups" aria-label="Groups">
          {job?.groups?.map((group) => (
            <GroupRow key={JSON.stringify(group.value)} field={by} group={group} share={group.count / largest.count} />
          ))}
        </ul>
      )}
      {job && job.ungrouped > 0 && (
        <p class="muted">Smaller groups, which are not listed, have {counted(job.ungrouped, 'message')}.</p>
      )}
    </section>
  );
}

function GroupRow({ field, group: { value, count }, share }: { field: string; group: Group; share: number }) {
  const { query } = useScope();
  const conditions = conditionsOfGroup(field, value);
  const label = value === null ? <i>without it</i> : <code>{nameText(value)}</code>;
  const href =
    conditions && hrefWith({ ...FIRST_PAGE, by: undefined, where: whereOf([...conditionsIn(query), ...conditions]) });
  return (
    <li>
      {href ? <a href={href}>{label}</a> : label}
      <span class="number">{formatCount(count)}</span>
      <progress aria-hidden="true" value={share} />
    </li>
  );
}
