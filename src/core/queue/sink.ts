import type { Message } from '../../message/message.ts';
import type { Publisher } from './length-limit.ts';

/** What became of a publish. Over several targets, the greatest counts. */
export const Outcome = {
  accepted: 0,
  /** Accepted, and safe once the journal's next batch is synced. */
  storing: 1,
  refused: 2,
} as const;
export type Outcome = (typeof Outcome)[keyof typeof Outcome];

/** Where routing ends: a queue, or something that stands in for one. */
export interface Sink {
  readonly name: string;
  /** The last routing that reached it, by which each takes it only once. */
  routedIn: number;
  publish(message: Message, nowMs: number, publisher: Publisher | undefined): Outcome;
}
