import Denque from 'denque';
import { admit, submissionOf } from '../../message/admission.ts';
import { BrokerError } from '../../message/errors.ts';
import type { Properties } from '../../message/generated/properties.ts';
import type { Message } from '../../message/message.ts';
import type { Clock } from '../../runtime/clock.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Scheduler, Task } from '../../runtime/scheduler.ts';
import type { Journal } from '../../storage/journal/journal.ts';
import { memoryCost } from '../../storage/queues/entry.ts';
import type { Bindings } from './bindings.ts';
import type { VhostContext } from './context.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Exchange } from './exchange.ts';

/** What may wait while the store is behind. */
const MAX_PENDING_BYTES = 32 * 1024 * 1024;
/** In the scheduler's units. */
const PUBLISH_UNITS = 10;

interface Host {
  readonly name: string;
  readonly isOpen: boolean;
  readonly exchanges: ReadonlyMap<string, Exchange>;
  readonly bindings: Pick<Bindings, 'hasSource'>;
  readonly dispatcher: Dispatcher;
  readonly journal: Journal;
  readonly scheduler: Scheduler;
  readonly clock: Clock;
}

export interface InternalMessage {
  readonly routingKey: string;
  readonly properties: Properties;
  readonly body: Uint8Array;
}

/**
 * Publishes the broker's own messages: events, log lines and the firehose. They are routed in the next turn, because
 * their cause may be in the middle of a queue's step. They hold no client up, so they are dropped if they pile up.
 */
export class InternalPublisher implements Task {
  private readonly pending = new Denque<Message>();
  private pendingBytes = 0;
  private isDropping = false;

  constructor(
    private readonly vhost: Host,
    private readonly context: Pick<VhostContext, 'logger' | 'isAlarmRaised'>,
  ) {}

  /** `make` is called only if something is bound to the exchange. */
  publish(exchangeName: string, make: () => InternalMessage, despiteAlarm = false): void {
    const { vhost } = this;
    const exchange = vhost.exchanges.get(exchangeName);
    if (!exchange || !vhost.isOpen || !vhost.bindings.hasSource(exchange)) return;
    const isHeldUp = this.pendingBytes > MAX_PENDING_BYTES || (!despiteAlarm && this.context.isAlarmRaised());
    const message = isHeldUp ? undefined : this.messageOf(exchangeName, make);
    if (!message) {
      this.noteDrop(exchangeName);
      return;
    }
    this.pending.push(message);
    this.pendingBytes += memoryCost(message);
    vhost.scheduler.runFirst(this);
  }

  resume(): void {
    const { dispatcher, exchanges, journal, scheduler, clock } = this.vhost;
    while (this.vhost.isOpen && !this.pending.isEmpty()) {
      if (scheduler.deferIfSpent(this)) return;
      if (journal.congested) {
        journal.onRoom(this);
        return;
      }
      const message = this.pending.shift() as Message;
      const exchange = exchanges.get(message.exchange);
      this.pendingBytes -= memoryCost(message);
      scheduler.spend(PUBLISH_UNITS);
      if (exchange) dispatcher.enqueue(message, dispatcher.route(exchange, message), clock.nowMs(), undefined);
    }
    if (!this.context.isAlarmRaised()) this.isDropping = false;
  }

  /** Returns undefined if what a client sent does not fit into the message, as when its headers are nested to the limit. */
  private messageOf(exchange: string, make: () => InternalMessage): Message | undefined {
    try {
      const { routingKey, properties, body } = make();
      return admit(submissionOf(exchange, routingKey, properties, body), this.vhost.clock.nowMs());
    } catch (error) {
      if (error instanceof BrokerError || error instanceof InvalidInput) return undefined;
      throw error;
    }
  }

  private noteDrop(exchange: string): void {
    if (this.isDropping) return;
    // The flag is set first, because this warning may itself be published.
    this.isDropping = true;
    this.context.logger.warn({ vhost: this.vhost.name, exchange }, "Some of the broker's own messages are dropped");
  }
}
