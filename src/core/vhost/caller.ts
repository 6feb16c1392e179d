import type { Guard } from '../../auth/rights.ts';
import type { BrokerError } from '../../message/errors.ts';
import type { Queue } from '../queue/queue.ts';

/** Whoever uses a vhost, and owns exclusive queues in it: a connection. */
export interface Caller {
  readonly access: Guard;
  readonly exclusiveQueues: Set<Queue>;
}

/** A client, as its vhost sees it when it stops. */
export interface VhostClient {
  /** From here on it is neither read nor delivered to. The confirms that it is owed still go out. */
  drain(): void;
  /** Closes it, and tells it why. */
  dismiss(error: BrokerError): void;
}

/** The broker itself, as when it loads definitions. */
export function trustedCaller(): Caller {
  return { access: { check: () => {}, checkTopic: () => {} }, exclusiveQueues: new Set() };
}
