import type { LossReason } from '../../core/losses/loss-reason.ts';
import type { TraceEvent } from '../../core/trace/event.ts';
import type { Faults, VhostScope } from '../../management/dev-faults.ts';
import type { Warning } from '../../runtime/warning.ts';
import type { InVhost, Message } from '../embedded/types.ts';
import type { BrokerOptions, RunningBroker } from '../options.ts';
import type { TestMessages } from './message-types.ts';

export interface TestBrokerOptions extends Omit<BrokerOptions, 'dataDir'> {
  /** With `manual`, message time stands still until it is advanced. Heartbeats stay on real time. */
  readonly clock?: 'real' | 'manual' | undefined;
  /** The path of a `rabbitmq.conf`. Its listeners and its paths, that of the definitions too, are left out. */
  readonly config?: string | undefined;
  /** Lets shovels and federation links dial other brokers. By default a link with a remote end is left idle. */
  readonly remoteLinks?: boolean | undefined;
  /** The path of an export, whose messages it has at the start and after each reset. Missing queues are declared. */
  readonly messages?: string | undefined;
}

export interface PeekOptions extends InVhost {
  /** By default 1,000. */
  readonly count?: number | undefined;
}

export interface PeekedMessage extends Message {
  /** Only a quorum queue with RabbitMQ 4.3's delayed retry has `delayed` messages. */
  readonly state: 'unacked' | 'delayed' | 'ready';
  readonly redelivered: boolean;
}

export interface TimeoutOptions {
  /** In real time, whatever the broker's clock. By default 2,000. */
  readonly timeoutMs?: number | undefined;
}

export interface MatchOptions extends TimeoutOptions {
  /** Picks the message to wait for. By default any message will do. */
  readonly match?: ((message: Message) => boolean | PromiseLike<boolean>) | undefined;
}

export interface WaitOptions extends InVhost, MatchOptions {}

export interface Settlement {
  /** A delivery without acknowledgements counts as `acked`, and one whose channel closed as `requeued`. */
  readonly outcome: 'acked' | 'rejected' | 'requeued';
  /** As the client got it. */
  readonly message: Message;
}

export interface Capture {
  /** The latest 10,000 messages, up to 64 MiB, oldest first. */
  messages(): Message[];
  /** The oldest captured message that no earlier wait on this capture has returned. */
  waitForMessage(options?: MatchOptions): Promise<Message>;
  /** Captures nothing more, and keeps what it has. */
  stop(): void;
}

export interface ExplainOptions extends InVhost {
  readonly headers?: object | undefined;
}

export interface RouteExplanation {
  /** The queues that would get the message. */
  readonly queues: string[];
  /** The nearest bindings that do not match, each with the reason. */
  readonly misses: { readonly source: string; readonly destination: string; readonly why: string }[];
}

export interface WhyAnswer {
  /** Whether a queue, the record of losses or the trace has the id. */
  readonly known: boolean;
  /** What `leveret why` prints. */
  readonly text: string;
  /** Where the messages with the id are now. `name` is the queue's, or for `delayed` the exchange's. */
  readonly found: {
    readonly state: 'ready' | 'unacked' | 'retrying' | 'dead-letter' | 'stream' | 'delayed';
    readonly name: string;
  }[];
  /** Oldest first. `queue` is undefined for a message that was lost at its exchange. */
  readonly losses: { readonly reason: LossReason; readonly queue: string | undefined }[];
}

export interface AdvanceOptions extends VhostScope {
  /** How long, in real time, a consumer may take over a delivery before time moves on without it. By default 1,000. */
  readonly graceMs?: number | undefined;
}

export interface TestClock {
  /** Milliseconds since 1970. A vhost that was advanced alone is ahead of the broker. */
  now(options?: VhostScope): number;
  /**
   * Runs TTLs, delays, queue expiry and acknowledgement timeouts in order, with all that they set off. Before each step,
   * consumers get the time to settle what they were given.
   */
  advance(ms: number, options?: AdvanceOptions): Promise<void>;
}

export interface TestBroker extends RunningBroker {
  readonly clock: TestClock;
  readonly faults: Faults;
  readonly messages: TestMessages;
  /** Closes clients with 320, and returns to the definitions and the messages that it was started with. */
  reset(options?: VhostScope): Promise<void>;
  /** Closes clients with 320, and comes back on the same port with only what is durable. */
  restart(options?: VhostScope): Promise<void>;
  /** Closes clients with 320, and refuses connections until `start`. */
  stop(options?: VhostScope): Promise<void>;
  /** Comes back on the same port with only what is durable. It does nothing to a broker that is running. */
  start(options?: VhostScope): Promise<void>;
  /** Removes every message, and all memory of it. Connections, consumers, topology and faults stay. */
  clearMessages(options?: VhostScope): Promise<void>;
  /** Lists a queue's messages, with no effect on the queue. */
  peek(queue: string, options?: PeekOptions): Promise<PeekedMessage[]>;
  /**
   * The oldest message to have reached the queue that no earlier wait has returned, whether or not a consumer has
   * taken it since. One that a purge, a deletion or a restart has removed does not count. It has no effect on the
   * queue. A wait that times out says what did happen.
   */
  waitForMessage(queue: string, options?: WaitOptions): Promise<Message>;
  /** The oldest end of a delivery from the queue that no earlier wait has returned. */
  waitForSettlement(queue: string, options?: WaitOptions): Promise<Settlement>;
  /** Resolves once the queue exists and has a consumer. */
  waitForConsumer(queue: string, options?: InVhost & TimeoutOptions): Promise<void>;
  /** Resolves once nothing is unacknowledged, and no queue with a consumer has anything ready. */
  waitForIdle(options?: VhostScope & TimeoutOptions): Promise<void>;
  /**
   * Keeps the messages that reach an exchange from now on with a key that fits a topic pattern, by default `#`. It has no
   * effect on routing, and the exchange need not exist yet.
   */
  capture(exchange: string, pattern?: string, options?: InVhost): Capture;
  /** What works here but is likely to be a mistake, or is refused by a later RabbitMQ. */
  warnings(options?: VhostScope): Warning[];
  /** Says where a message would go, without publishing it. */
  explain(exchange: string, routingKey: string, options?: ExplainOptions): RouteExplanation;
  /** The latest 10,000 events in the lives of messages, oldest first. */
  trace(options?: InVhost): TraceEvent[];
  /** Tells where the messages with this message id or correlation id are, or what became of them. */
  why(id: string, options?: InVhost): Promise<WhyAnswer>;
}
