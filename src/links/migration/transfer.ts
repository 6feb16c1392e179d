import type { RescueFile } from './rescue-file.ts';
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
  readonly rescue: RescueFile;
  /** Opens a further connection to the same queue. It is closed with the transfer. */
  openSource(): Promise<SourceQueue>;
  problem(text: string): void;
  note(text: string): void;
}
