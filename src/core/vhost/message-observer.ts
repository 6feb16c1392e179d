import type { Message } from '../../message/message.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { Queue } from '../queue/queue.ts';
import type { Verdict } from '../queue/verdict.ts';
import type { TraceObserver } from '../trace/trace.ts';
import type { Exchange } from './exchange.ts';

/** Shows a vhost's messages to the test controls. It is called in the middle of a queue's step, so it only takes note. */
export interface MessageObserver extends TraceObserver {
  /** A delayed exchange passes on a message that is due. */
  onReleased(exchange: Exchange, message: Message): void;
  /** `entry` is undefined for a delivery that needs no answer. */
  onDelivered(queue: Queue, message: Message, entry: Entry | undefined, to: 'consumer' | 'get'): void;
  onSettled(queue: Queue, entry: Entry, verdict: Verdict): void;
}
