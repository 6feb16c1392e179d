import type { Message } from '../../message/message.ts';
import type { Sink } from '../queue/sink.ts';

/**
 * Where a vhost's last message went, since the next often has the same exchange and key. Whatever changes a binding,
 * an exchange, a queue or a reply address must call `clear`. Permissions are no part of a route, and are not cached.
 */
export class RouteCache {
  private exchange: object | undefined = undefined;
  private routingKey = '';
  private sinks: readonly Sink[] = [];

  get(exchange: object, { routingKey, copyKeys }: Message): readonly Sink[] | undefined {
    return exchange === this.exchange && routingKey === this.routingKey && !copyKeys ? this.sinks : undefined;
  }

  /** Call it only for a route that the routing key alone has decided. */
  set(exchange: object, routingKey: string, sinks: readonly Sink[]): void {
    this.exchange = exchange;
    this.routingKey = routingKey;
    this.sinks = sinks;
  }

  clear(): void {
    this.exchange = undefined;
    this.sinks = [];
  }
}
