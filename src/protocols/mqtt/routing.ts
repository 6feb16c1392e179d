import type { Sink } from '../../core/queue/sink.ts';
import type { Routing } from '../../core/session/publishing.ts';
import type { Exchange } from '../../core/vhost/exchange.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import type { Message } from '../../message/message.ts';
import type { Subscriptions } from './subscriptions.ts';

/** Adds MQTT's two rules to a vhost's routing: `no local`, and the retain flag. */
export class MqttRouting implements Routing {
  /** Whether the last message reached more than the store of retained messages. */
  foundSubscribers = false;

  constructor(
    private readonly vhost: VirtualHost,
    private readonly own?: Subscriptions,
  ) {}

  route(exchange: Exchange, message: Message): readonly Sink[] {
    const { dispatcher, retained } = this.vhost;
    const reached = dispatcher.route(exchange, message);
    const sinks = this.own?.withoutLocal(reached, message) ?? reached;
    this.foundSubscribers = sinks.length > 0;
    return retained.addTo(sinks, message);
  }
}
