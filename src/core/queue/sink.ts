import type { Message } from '../../message/message.ts';
import type { Publisher } from './length-limit.ts';

/** The result of a publish. With several targets, the highest value wins. */
export const Outcome = {
  accepted: 0,
  /** Accepted, and safe once the journal's next batch is synced. */
  storing: 1,
  refused: 2,
} as const;
export type Outcome = (typeof Outcome)[keyof typeof Outcome];

/** A final destination of routing: a queue, or a stand-in for one. */
export interface Sink {
  readonly name: string;
  /** The number of the last routing that reached this sink, so that one routing delivers to it only once. */
  routedIn: number;
  /** `copies` is the number of sinks that get this message. */
  publish(message: Message, nowMs: number, publisher: Publisher | undefined, copies: number): Outcome;
  /** See `Queue.whenCaughtUp`. */
  whenCaughtUp?(): Promise<boolean> | undefined;
}
