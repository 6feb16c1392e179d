import { Access } from '../../auth/access.ts';
import type { Message } from '../../message/message.ts';
import { DIRECT_REPLY_TO } from '../../message/properties.ts';
import type { Loss, LossGroup } from '../losses/loss.ts';
import type { TraceRecord } from '../trace/event.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { Viewer } from './viewer.ts';

/** Which messages a user may see in a search, a trace or the record of losses: those that the user could have consumed. */
export class ReadAccess implements Viewer {
  constructor(
    private readonly vhost: VirtualHost,
    readonly access: Access,
  ) {}

  /** For a message that is in no queue, as when it is delayed: the user could have bound a queue to receive it. */
  allowsInExchange(exchangeName: string, message: Message): boolean {
    const exchange = this.vhost.exchanges.get(exchangeName);
    const destinations = exchange?.delays ? this.vhost.dispatcher.route(exchange, message) : [];
    return (
      this.allowsBinding(exchangeName, message.routingKey) && this.allowsAnyOf(destinations.map(({ name }) => name))
    );
  }

  /** An event outside any queue, such as a publish, needs its exchange and one of the queues that its message reached. */
  allowsEvent({ event: { queue, exchange, routingKey }, visits, destinations }: TraceRecord): boolean {
    if (queue !== undefined) return this.allowsQueue(queue, visits.get(queue)?.owner);
    if (!this.allowsExchange(exchange)) return false;
    if (visits.size > 0) return [...visits].some(([name, { owner }]) => this.allowsQueue(name, owner));
    return this.allowsUnqueued(exchange, routingKey, destinations);
  }

  allowsSearching(queue: string): boolean {
    return this.allowsQueue(queue, this.ownerOf(queue));
  }

  allowsExchange(exchange: string): boolean {
    return this.access.allows('read', 'exchange', exchange);
  }

  allowsGroup({ place, name }: LossGroup): boolean {
    return this.access.allows('read', place, name);
  }

  allowsLoss({ place, name }: LossGroup, { owner, routingKey = '' }: Loss): boolean {
    if (place === 'queue') return this.allowsQueue(name, owner);
    return this.allowsExchange(name) && this.allowsUnqueued(name, routingKey, []);
  }

  /** For a message that has reached no queue, and whose exchange the user may read. */
  private allowsUnqueued(exchange: string, routingKey: string, destinations: readonly string[]): boolean {
    if (exchange !== '') return this.allowsBinding(exchange, routingKey) && this.allowsAnyOf(destinations);
    // No one can bind to the default exchange: its key names a queue, or the one channel that awaits a direct reply.
    if (routingKey.startsWith(DIRECT_REPLY_TO)) return this.access.user.isOperator;
    return this.allowsQueue(routingKey, this.ownerOf(routingKey));
  }

  private allowsBinding(exchange: string, routingKey: string): boolean {
    return this.allowsExchange(exchange) && this.access.allowsTopic('read', exchange, routingKey);
  }

  /** A message that would reach no queue needs no permission on one. */
  private allowsAnyOf(queues: readonly string[]): boolean {
    return queues.length === 0 || queues.some((name) => this.allowsQueue(name, this.ownerOf(name)));
  }

  /** `owner` is the access of the connection that the queue is exclusive to, if any. */
  private allowsQueue(name: string, owner: object | undefined): boolean {
    const { user } = this.access;
    const isOthers = owner instanceof Access && owner.user !== user && !user.isOperator;
    return !isOthers && this.access.allows('read', 'queue', name);
  }

  private ownerOf(name: string): object | undefined {
    const queue = this.vhost.queues.get(name);
    return queue && this.vhost.ownerOf(queue)?.access;
  }
}
