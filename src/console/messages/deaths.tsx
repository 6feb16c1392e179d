import type { Message, Table } from '../api/types.ts';
import { formatTime, formatValue } from '../components/format.ts';
import { LinkTo } from '../components/links.tsx';

const REASONS = new Map([
  ['rejected', 'Rejected by a consumer of'],
  ['expired', 'Expired in'],
  ['maxlen', 'Pushed out by the length limit of'],
  ['delivery_limit', 'Delivered too often from'],
]);

/** Returns the latest death first. A publisher can put anything in this header, so its shape is checked. */
export function deathsOf({ properties }: Message): Table[] {
  const history: unknown = properties.headers?.['x-death'];
  return Array.isArray(history) ? history.filter((death) => typeof death?.queue === 'string') : [];
}

export function DeathHistory({ deaths }: { deaths: Table[] }) {
  return (
    <ol class="timeline" aria-label="Death history">
      {deaths.map(({ reason, queue, count, time }) => (
        <li key={formatValue([queue, reason])} class="warn">
          <p>
            {REASONS.get(formatValue(reason)) ?? 'Died in'} <LinkTo kind="queue" name={formatValue(queue)} />
            {typeof count === 'number' && count > 1 && `, ${count} times`}
          </p>
          {typeof time === 'number' && <time>{formatTime(1000 * time)}</time>}
        </li>
      ))}
    </ol>
  );
}
