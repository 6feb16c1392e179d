import { NO_BYTES } from '../../message/bytes.ts';
import { tableFrom } from '../../message/plain.ts';
import type { Broker } from '../broker/broker.ts';
import { EVENT_EXCHANGE, type Events } from '../vhost/events.ts';
import { catalogEventsOf } from './catalog-events.ts';

/** RabbitMQ's name for the broker itself, as the one who acts. */
const INTERNAL_USER = 'rmq-internal';
const PERSISTENT = 2;

/** Publishes events to `amq.rabbitmq.event`. Each is a message with headers and no body. */
export class EventExchange implements Events {
  private broker: Broker | undefined = undefined;
  private user = INTERNAL_USER;

  constructor(readonly vhost: string) {}

  /** No event is emitted before this call, so reading the store at a start causes none. */
  attach(broker: Broker): void {
    this.broker = broker;
    broker.store.catalog.onChange = (kind, before, after) => {
      for (const [name, fields] of catalogEventsOf(kind, before, after)) this.emit(name, fields);
    };
  }

  emit(routingKey: string, fields: object): void {
    const { broker, user } = this;
    const vhost = broker?.vhosts.find(this.vhost);
    if (!broker || !vhost) return;
    const make = () => {
      const nowMs = vhost.clock.nowMs();
      const common = {
        node: broker.settings.nodeName,
        user_who_performed_action: user,
        timestamp_in_ms: Math.floor(nowMs),
      };
      const headers = tableFrom({ ...fields, ...common });
      const properties = { deliveryMode: PERSISTENT, timestamp: BigInt(Math.floor(nowMs / 1000)), headers };
      return { routingKey, properties, body: NO_BYTES };
    };
    vhost.internalPublisher.publish(EVENT_EXCHANGE, make, routingKey.startsWith('alarm.'));
  }

  actingAs<Result>(user: string, act: () => Result): Result {
    const outer = this.user;
    this.user = user;
    try {
      return act();
    } finally {
      this.user = outer;
    }
  }
}
