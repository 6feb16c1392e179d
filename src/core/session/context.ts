// What the parts of a session share.
import type { Access } from '../../auth/access.ts';
import type { Counter } from '../../runtime/counter.ts';
import type { Logger } from '../../runtime/logger.ts';
import type { Journal } from '../../storage/journal/journal.ts';
import type { Pending } from '../queue/delivery-loop.ts';
import type { Caller } from '../vhost/caller.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { ChannelOutput, ClientInfo, Output } from './adapter.ts';
import type { ArgumentBudget } from './argument-budget.ts';
import type { ConfirmFaults } from './confirm-faults.ts';
import type { InputFlow } from './input-flow.ts';
import type { Intake } from './intake.ts';
import type { Interceptors } from './interceptors.ts';
import type { PendingDeaths } from './pending-deaths.ts';
import type { ProtocolCounts } from './protocol-counts.ts';

/** The broker's settings that a session obeys. */
export interface SessionLimits {
  readonly nodeName: string;
  readonly maxBodyBytes: number;
  readonly maxTransactionBytes: number;
  readonly maxChannelsPerNode: number;
  readonly maxConsumersPerChannel: number;
  readonly ackTimeoutMs: number;
  readonly defaultPrefetch: number;
  readonly interceptors: Interceptors | undefined;
}

export interface SessionContext extends Caller {
  readonly vhost: VirtualHost;
  readonly access: Access;
  readonly info: ClientInfo;
  readonly output: Output;
  readonly flow: InputFlow;
  readonly pendingDeaths: PendingDeaths;
  readonly consumerArguments: ArgumentBudget;
  readonly intake: Intake;
  readonly limits: SessionLimits;
  readonly logger: Logger;
  readonly protocolCounts: ProtocolCounts | undefined;
  readonly confirmFaults: ConfirmFaults | undefined;
  readonly isDelivering: boolean;
  /** Notes that the client has changed something, which the session's `close` must see stored. */
  noteChange(): void;
}

export interface ChannelContext {
  /** Names the channel in the API and in errors. */
  readonly number: number;
  readonly session: SessionContext;
  readonly output: ChannelOutput;
  readonly counter: Counter;
  /** A channel may close while one of its operations waits. */
  readonly isOpen: boolean;
}

/** Runs `then` once every change so far is synced: at once, if it is already. */
export function whenSynced(journal: Journal, then: () => void): Pending {
  if (!journal.isSynced(journal.ticket)) return journal.synced().then(then);
  then();
  return undefined;
}
