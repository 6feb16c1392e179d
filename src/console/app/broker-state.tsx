import { ApiError, request } from '../api/http.ts';
import { type Polled, useApi, usePolling } from '../api/polling.ts';
import type { Alarm, Identity } from '../api/types.ts';
import { formatTime } from '../components/format.ts';
import type { Tone } from '../components/page.tsx';

/** A broker that takes this long over its cheapest request counts as hung. */
const HUNG_AFTER_MS = 5000;

const ALARMS: Record<Alarm['kind'], [summary: string, advice: string]> = {
  memory: ['Publishers are blocked: the broker is low on memory.', 'Consume or purge messages, or give it more.'],
  disk: ['Publishers are blocked: the broker is low on disk space.', 'Consume or purge messages, or free some space.'],
  writes: [
    'Publishers are blocked: the broker cannot write to its store.',
    'It keeps trying, and confirms nothing until it can. Check its disk or its database.',
  ],
  slow_write: [
    'The broker is waiting for its store.',
    'It confirms no persistent message and saves no change until then. Check its disk or its database.',
  ],
  store: ['The broker’s store is damaged or cannot be read.', 'Check its disk or its database, and see its log.'],
  other: ['Publishers are blocked.', 'See the broker’s log.'],
};

export interface BrokerState {
  readonly user: Polled<Identity>;
  /** Why the broker serves nothing, if it does not. */
  readonly outage: ApiError | undefined;
  readonly alarms: Alarm[];
}

export function useBrokerState(): BrokerState {
  const user = usePolling('whoami', () => request<Identity>('GET', 'whoami', undefined, { timeoutMs: HUNG_AFTER_MS }));
  const alarms = useApi<Alarm[]>('alarms').data ?? [];
  return { user, alarms, outage: user.error instanceof ApiError && user.error.isOutage ? user.error : undefined };
}

export function StatusLight({ state: { outage, alarms } }: { state: BrokerState }) {
  const [tone, text]: [Tone, string] = outage
    ? ['bad', 'offline']
    : alarms.length
      ? ['bad', 'alarm']
      : ['good', 'live'];
  return <span class={`pulse ${tone}`}>{text}</span>;
}

/** `node` is the one that serves the console. An alarm on any other is shown with that node's name. */
export function StateBanner({ state: { user, outage, alarms }, node }: { state: BrokerState; node: string }) {
  if (!outage && alarms.length === 0) return null;
  return (
    <div class="state" role="alert">
      {outage ? (
        <p class="banner bad">
          <strong>{outage.message}</strong> {user.atMs && `What you see is from ${formatTime(user.atMs)}. `}
          {outage.advice}
        </p>
      ) : (
        alarms.map(({ kind, cause, node: where }) => (
          <p key={`${where} ${kind}`} class="banner bad">
            <strong>{ALARMS[kind][0]}</strong> {where !== node && `This is on the node ${where}. `}
            {cause && `The cause: ${cause.replace(/\.$/, '')}. `}
            {ALARMS[kind][1]}
          </p>
        ))
      )}
    </div>
  );
}
