import { exchangeAlias, path } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { Kind } from '../api/types.ts';
import { hrefTo } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { formatCount, formatTime } from '../components/format.ts';
import { RoutingKey } from '../components/links.tsx';
import { Name } from '../components/name.tsx';
import { Badge, Card } from '../components/page.tsx';
import { Loaded } from '../components/states.tsx';

const MAX_LISTED = 10;

interface Loss {
  readonly at: number;
  readonly count: number;
  readonly text: string;
  readonly routing_key: string | null;
  readonly message_id: string | null;
  readonly correlation_id: string | null;
}

interface Losses {
  readonly since: number;
  readonly counts: Record<string, number>;
  readonly losses: Loss[];
}

export function LossesCard({ kind, name }: { kind: Kind; name: string }) {
  const subject = kind === 'exchange' ? exchangeAlias(name) : name;
  const polled = useApi<Losses>(path`losses/${useScope().vhost}?${kind}=${subject}&limit=${MAX_LISTED}`);
  return (
    <Card title="Recent losses">
      <Loaded polled={polled}>
        {({ since, counts, losses }) => {
          const totals = Object.entries(counts);
          return (
            <div class="detail">
              <p>
                {totals.map(([reason, count]) => (
                  <Badge key={reason} tone="warn">
                    {formatCount(count)} {reason}
                  </Badge>
                ))}
                <span class="muted">
                  {totals.length === 0 && 'Nothing has been lost here'} since {formatTime(since)}.
                  {losses.length === MAX_LISTED && ' These are the latest:'}
                </span>
              </p>
              {losses.length > 0 && (
                <ol class="timeline">
                  {losses.map((loss, index) => (
                    <LossEntry key={index} loss={loss} />
                  ))}
                </ol>
              )}
            </div>
          );
        }}
      </Loaded>
    </Card>
  );
}

function LossEntry({ loss }: { loss: Loss }) {
  const id = loss.message_id ?? loss.correlation_id;
  return (
    <li class="warn">
      <div>
        <p>{loss.text}.</p>
        <p class="actions muted">
          {loss.routing_key !== null && <RoutingKey value={loss.routing_key} />}
          {id && (
            <a href={hrefTo('find', undefined, { id })}>
              <Name of={id} />
            </a>
          )}
        </p>
      </div>
      <time>{formatTime(loss.at)}</time>
    </li>
  );
}
