import { randomUUID } from 'node:crypto';
import { Routable } from '../../core/exchange/router.ts';
import { TopicRouter } from '../../core/exchange/topic.ts';
import type { Exchange } from '../../core/vhost/exchange.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import type { DevCapture, MessageWait } from '../../management/dev-controls.ts';
import { EMPTY_TABLE } from '../../message/field.ts';
import type { Message } from '../../message/message.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { Recent, type WithMessage } from './recent.ts';
import { noCaptureReport } from './timeout-report.ts';
import { Unclaimed } from './unclaimed.ts';

const MAX_CAPTURES = 1000;

/** The messages that reach one exchange with a key that fits a topic pattern. It is no binding, so routing ignores it. */
class Capture implements DevCapture {
  readonly id = randomUUID();
  private readonly seen = new Recent<WithMessage>();
  readonly unclaimed = new Unclaimed<WithMessage>();
  private readonly router = new TopicRouter<Capture>();
  private lostFor: string | undefined;

  constructor(
    readonly exchange: string,
    readonly pattern: string,
    private readonly current: { readonly vhost: VirtualHost },
    private readonly running: Map<string, Capture>,
  ) {
    this.router.add({ routingKey: pattern, arguments: EMPTY_TABLE, target: this });
  }

  messages(): Message[] {
    this.checkNotLost();
    return this.seen.all.map(({ message }) => message);
  }

  async waitForMessage(wait: MessageWait): Promise<Message> {
    this.checkNotLost();
    const { message } = await this.unclaimed.next({
      ...wait,
      name: this.exchange,
      subject: `a message in exchange '${this.exchange}'`,
      concerns: () => true,
      report: (timeoutMs, unmatched) => noCaptureReport(this.current.vhost, this, timeoutMs, unmatched),
    });
    return message;
  }

  stop(): void {
    this.running.delete(this.id);
    this.unclaimed.end('The capture was stopped');
  }

  offer(message: Message): void {
    const matches: Capture[] = [];
    this.router.route(new Routable(message), matches);
    if (matches.length === 0) return;
    this.seen.add({ message });
    this.unclaimed.add(this.exchange, { message });
  }

  forget(): void {
    this.seen.clear();
    this.unclaimed.clear();
  }

  lose(cause: string): void {
    this.lostFor = cause;
    this.forget();
    this.unclaimed.end(cause);
    this.stop();
  }

  /** An empty list would let a test pass which asserts that nothing was published. */
  private checkNotLost(): void {
    if (this.lostFor !== undefined) throw new InvalidInput(`${this.lostFor}, which ended this capture.`);
  }
}

/** The captures of one vhost. They name their exchanges, which therefore need not exist yet. */
export class Captures {
  private readonly running = new Map<string, Capture>();

  constructor(private readonly current: { readonly vhost: VirtualHost }) {}

  add(exchange: string, pattern: string): DevCapture {
    if (this.running.size >= MAX_CAPTURES) {
      throw new InvalidInput(
        `vhost '${this.current.vhost.name}' has ${MAX_CAPTURES} captures, which is the limit. Stop some`,
      );
    }
    const capture = new Capture(exchange, pattern, this.current, this.running);
    this.running.set(capture.id, capture);
    return capture;
  }

  find(id: string): DevCapture | undefined {
    return this.running.get(id);
  }

  onPublished(message: Message): void {
    const first = this.current.vhost.exchanges.get(message.exchange);
    if (first && this.running.size > 0) this.offer(this.routeFrom(first, message), message);
  }

  /** The delayed exchange is skipped, because its captures got the message when it was published. */
  onReleased(delayed: Exchange, message: Message): void {
    if (this.running.size > 0) this.offer(this.routeFrom(delayed, message).slice(1), message);
  }

  forget(): void {
    for (const capture of this.running.values()) capture.forget();
  }

  endWaits(cause: string): void {
    for (const capture of this.running.values()) capture.unclaimed.end(cause);
  }

  end(cause: string): void {
    for (const capture of this.running.values()) capture.lose(cause);
  }

  private routeFrom(first: Exchange, message: Message): string[] {
    return this.current.vhost.dispatcher.exchangesOnRoute(first, message).map(({ name }) => name);
  }

  private offer(exchanges: string[], message: Message): void {
    for (const capture of this.running.values()) if (exchanges.includes(capture.exchange)) capture.offer(message);
  }
}
