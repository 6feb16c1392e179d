import type { Amqp10Pass } from './amqp10-pass.ts';
import type { SourceQueue } from './source-queue.ts';
import type { TargetQueue } from './target-queue.ts';

/** What each way of bringing a queue's messages works with. */
export interface Transfer {
  readonly source: SourceQueue;
  readonly target: TargetQueue;
  /** How many messages were ready at the source. Those that are published later are left for the next run. */
  readonly found: number;
  /** How often the source takes a message back before it drops it. */
  readonly deliveryLimit: number;
  /** Undefined if the queue is read by AMQP 0-9-1 alone. */
  readonly amqp10: Amqp10Pass | undefined;
  /** Opens a further connection to the same queue. It is closed with the transfer. */
  openSource(): Promise<SourceQueue>;
  problem(text: string): void;
  note(text: string): void;
}
