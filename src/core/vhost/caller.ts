import type { Guard } from '../../auth/rights.ts';
import type { Queue } from '../queue/queue.ts';

/** Whoever uses a vhost, and owns exclusive queues in it: a connection. */
export interface Caller {
  readonly access: Guard;
  readonly exclusiveQueues: Set<Queue>;
}

/** The broker itself, as when it loads definitions. */
export function trustedCaller(): Caller {
  return { access: { check: () => {}, checkTopic: () => {} }, exclusiveQueues: new Set() };
}
