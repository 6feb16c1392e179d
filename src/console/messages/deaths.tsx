import type { Message, Table } from '../api/types.ts';
import { formatTime, formatValue } from '../components/format.ts';
import { LinkTo, RoutingKey } from '../components/links.tsx';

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

/** A dead letter may have been given another exchange and key. Its first death has those that it was published with. */
export function firstAddressOf(message: Message): { exchange: string; routingKey: string } | undefined {
  const deaths = deathsOf(message);
  const { 'x-first-death-queue': queue, 'x-first-death-reason': reason } = message.properties.headers ?? {};
  const first = deaths.find((death) => death.queue === queue && death.reason === reason) ?? deaths.at(-1);
  const [exchange, keys] = [first?.exchange, first?.['routing-keys']];
  const key: unknown = Array.isArray(keys) && keys[0];
  return typeof exchange === 'string' && typeof key === 'string' ? { exchange, routingKey: key } : undefined;
}

export function FirstAddress({ exchange, routingKey }: { exchange: string; routingKey: string }) {
  return (
    <>
      <LinkTo kind="exchange" name={exchange} /> with <RoutingKey value={routingKey} />
    </>
  );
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
