import type { Queue } from '../queue/queue.ts';
import type { Kind } from './names.ts';

export type Right = 'configure' | 'write' | 'read';

/** What someone may do in a vhost. Each check throws 403. */
export interface Guard {
  check(right: Right, kind: Kind, name: string): void;
  checkTopic(right: 'write' | 'read', exchange: string, routingKey: string): void;
}

/** Whoever uses a vhost, and owns exclusive queues in it: a connection. */
export interface Caller {
  readonly access: Guard;
  readonly exclusiveQueues: Set<Queue>;
}

/** The broker itself, as when it loads definitions. */
export function trustedCaller(): Caller {
  return { access: { check: () => {}, checkTopic: () => {} }, exclusiveQueues: new Set() };
}
