import type { Guard } from '../../auth/rights.ts';
import type { BrokerError } from '../../message/errors.ts';
import type { Queue } from '../queue/queue.ts';

/** Whoever uses a vhost and may own exclusive queues in it: a session, or the broker itself. */
export interface Caller {
  readonly access: Guard;
  readonly exclusiveQueues: Set<Queue>;
}

/** A client, as its vhost sees it when it stops. */
export interface VhostClient {
  /** From here on the client is neither read nor delivered to. The confirms that it is owed still go out. */
  drain(): void;
  /** Closes the client, and tells it why. */
  dismiss(error: BrokerError): void;
}

/** A caller with every right, for the broker's own work, such as loading definitions. */
export function trustedCaller(): Caller {
  return { access: { check: () => {}, checkTopic: () => {} }, exclusiveQueues: new Set() };
}
