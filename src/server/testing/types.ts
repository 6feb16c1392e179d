import type { Faults } from '../../core/broker/faults.ts';
import type { TraceEvent } from '../../core/trace/event.ts';
import type { InVhost, Message } from '../embedded/types.ts';
import type { BrokerOptions, RunningBroker } from '../options.ts';

export interface TestBrokerOptions extends Omit<BrokerOptions, 'dataDir'> {
  /** With `manual`, message time stands still until it is advanced. Heartbeats stay on real time. */
  readonly clock?: 'real' | 'manual' | undefined;
}

export interface PeekedMessage extends Message {
  readonly state: 'unacked' | 'ready';
  readonly redelivered: boolean;
}

export interface WaitOptions extends InVhost {
  /** Picks the message to wait for. By default any message will do. */
  readonly match?: ((message: Message) => boolean | PromiseLike<boolean>) | undefined;
  /** In real time, whatever the broker's clock. By default 2,000. */
  readonly timeoutMs?: number | undefined;
}

export interface RouteExplanation {
  /** The queues that would get the message. */
  readonly queues: string[];
  /** The nearest bindings that do not match, each with the reason. */
  readonly misses: { readonly source: string; readonly destination: string; readonly why: string }[];
}

export interface TestBroker extends RunningBroker {
  readonly clock: {
    /** Milliseconds since 1970. */
    now(): number;
    /** Runs TTLs, delays, queue expiry and acknowledgement timeouts in order, with all that they set off. */
    advance(ms: number): Promise<void>;
  };
  readonly faults: Faults;
  /** Closes clients with 320, and returns to the definitions that it was started with. */
  reset(): Promise<void>;
  /** Closes clients with 320, and comes back on the same port with only what is durable. */
  restart(): Promise<void>;
  /** Lists a queue's messages, by default the first 1,000, with no effect on the queue. */
  peek(queue: string, options?: InVhost & { readonly count?: number | undefined }): Promise<PeekedMessage[]>;
  /**
   * The oldest message to have reached the queue that no earlier wait has returned, whether or not a consumer has
   * taken it since. One that a purge, a deletion or a restart has removed does not count. It has no effect on the
   * queue. A wait that times out says what did happen.
   */
  waitForMessage(queue: string, options?: WaitOptions): Promise<Message>;
  /** Says where a message would go, without publishing it. */
  explain(
    exchange: string,
    routingKey: string,
    options?: InVhost & { readonly headers?: object | undefined },
  ): RouteExplanation;
  /** The latest 10,000 events in the lives of messages, oldest first. */
  trace(options?: InVhost): TraceEvent[];
}
