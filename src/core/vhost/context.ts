import type { Advisor } from '../../runtime/advisor.ts';
import type { Clock } from '../../runtime/clock.ts';
import type { Counter } from '../../runtime/counter.ts';
import type { Logger } from '../../runtime/logger.ts';
import type { TurnClock } from '../../runtime/turns.ts';
import type { LossBudget } from '../losses/loss-budget.ts';
import type { QueueTypeName } from '../queue/queue-types.ts';
import type { Tap } from '../trace/tap.ts';
import type { Version } from '../version/versions.ts';
import type { Events } from './events.ts';
import type { MessageObserver } from './message-observer.ts';
import type { Policies } from './policies.ts';

/** What the configuration says about declarations, in every vhost. */
export interface DeclareSettings {
  readonly nodeName: string;
  /** This and `maxExchanges` count over all vhosts. */
  readonly maxQueues: number;
  readonly maxExchanges: number;
  /** No new queue or exchange may have one of these types. Those that exist keep working. */
  readonly disabledQueueTypes: readonly QueueTypeName[];
  readonly disabledExchangeTypes: readonly string[];
  /** Whether a quorum queue may be declared again as a classic one. */
  readonly relaxesQuorumRedeclare: boolean;
}

export type Counted = 'queues' | 'exchanges';

/** What a vhost gets from its broker. With test controls, each vhost has its own clock, advisor and observer. */
export interface VhostContext {
  readonly advisor?: Advisor | undefined;
  readonly observer?: MessageObserver | undefined;
  readonly events: Events | undefined;
  readonly isAlarmRaised: () => boolean;
  readonly version: Version;
  readonly clock: Clock;
  readonly turnClock: TurnClock;
  readonly logger: Logger;
  readonly lossBudget: LossBudget;
  readonly counter: Counter;
  readonly countersByQueueType: ReadonlyMap<QueueTypeName, Counter>;
  /** The queue type for a vhost that sets none of its own. */
  readonly defaultQueueType: string;
  readonly declareSettings: DeclareSettings;
  readonly countInBroker: (kind: Counted) => number;
}

/** A vhost's description and limits. A negative limit means no limit. */
export interface VhostProfile {
  readonly description: string;
  readonly tags: readonly string[];
  readonly defaultQueueType?: string | undefined;
  readonly protectedFromDeletion?: boolean | undefined;
  /** Whether the firehose is on. It is stored so that every node of a cluster knows. */
  readonly tracing?: boolean | undefined;
  readonly limits: Readonly<Partial<Record<'max-connections' | 'max-queues', number>>>;
}

/** What a vhost keeps when it is closed and opened again. */
export interface VhostConfig {
  profile: VhostProfile;
  readonly policies: Policies;
  readonly tap: Tap;
}

export const PLAIN_PROFILE: VhostProfile = { description: '', tags: [], limits: {} };

export function isReached(limit: number | undefined, count: number): boolean {
  return limit !== undefined && limit >= 0 && count >= limit;
}
