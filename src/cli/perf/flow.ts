import type { ClientConnection } from '../../protocols/amqp091/client/connection.ts';
import { Consumer } from './consumer.ts';
import { LatencyRecorder } from './latency-recorder.ts';
import { PublishRing } from './publish-ring.ts';
import { Publisher } from './publisher.ts';
import type { Route } from './route.ts';
import type { Session } from './session.ts';
import { CONFIRMS_OUTSTANDING, type Traffic } from './workloads.ts';

/** A publisher and a consumer, each on its own connection. The publisher stays at most a window ahead. */
export class Flow {
  /** Set only where latency is meaningful. At full speed it would only measure the window. */
  readonly latencyRecorder: LatencyRecorder | undefined;
  private readonly publisher: Publisher;
  private readonly consumer: Consumer;
  private publishing = false;
  private pacer: NodeJS.Timeout | undefined;

  static async open(session: Session, route: Route, traffic: Traffic): Promise<Flow> {
    const flow = new Flow(session, route, traffic, [await session.connect(), await session.connect()]);
    if (traffic.durable)
      await flow.publisher.connection.call({ name: 'confirm.select', nowait: false }, 'confirm.select-ok');
    await flow.consumer.subscribe();
    return flow;
  }

  private constructor(
    private readonly session: Session,
    private readonly route: Route,
    private readonly traffic: Traffic,
    [sending, receiving]: [ClientConnection, ClientConnection],
  ) {
    const { window, rate, backlog } = traffic;
    const advance = (): void => this.advance();
    // With a backlog, a slot of the ring is freed by its confirm, and not by the window.
    const ringWindow = backlog ? Math.max(window, CONFIRMS_OUTSTANDING) : window;
    const ring = new PublishRing(route, { ...traffic, window: ringWindow }, sending.frameMax);
    this.publisher = new Publisher(sending, ring, advance);
    this.consumer = new Consumer(receiving, route.queues, traffic, advance);
    if (!backlog && (rate || window === 1)) this.latencyRecorder = new LatencyRecorder(window, rate);
  }

  /** How many deliveries the consumer has finished with. */
  get consumed(): number {
    return this.traffic.acked ? this.consumer.acked : this.consumer.received;
  }

  get published(): number {
    return this.publisher.published;
  }

  get unconfirmed(): number {
    return this.traffic.durable ? this.published - this.publisher.confirmed : 0;
  }

  get undelivered(): number {
    return this.published * this.route.queues.length - this.consumer.received;
  }

  start(): void {
    this.publishing = true;
    this.latencyRecorder?.start(performance.now());
    if (this.traffic.rate) this.pacer = setInterval(() => this.advance(), 1);
    this.advance();
  }

  stop(): void {
    this.publishing = false;
    clearInterval(this.pacer);
    this.advance();
  }

  async close(): Promise<void> {
    await Promise.all([this.publisher.connection.close(), this.consumer.close()]);
  }

  private advance(): void {
    const { consumer, publisher, latencyRecorder } = this;
    const { acked, durable, window, backlog = 0 } = this.traffic;
    const queues = this.route.queues.length;
    const nowMs = latencyRecorder ? performance.now() : 0;
    latencyRecorder?.arrivedUpTo(Math.floor(consumer.received / queues), nowMs);

    // Delaying the acks keeps the consumer behind, because of its prefetch limit.
    const mayAck = backlog && this.publishing ? publisher.confirmed - backlog : Infinity;
    if (acked) consumer.ackUpTo(Math.min(consumer.received, mayAck));

    if (this.publishing) {
      const total = Math.min(
        Math.floor(this.consumed / queues) + backlog + window,
        durable ? publisher.confirmed + CONFIRMS_OUTSTANDING : Infinity,
        latencyRecorder?.due(nowMs) ?? Infinity,
      );
      latencyRecorder?.sentUpTo(total, nowMs);
      publisher.publishUpTo(total);
    } else {
      this.session.check();
    }
  }
}
