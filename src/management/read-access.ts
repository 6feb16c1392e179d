import { Access } from '../auth/access.ts';
import type { Loss, LossGroup } from '../core/losses/loss.ts';
import type { Queue } from '../core/queue/queue.ts';
import type { TraceRecord } from '../core/trace/event.ts';
import type { VirtualHost } from '../core/vhost/vhost.ts';
import type { Viewer } from '../core/why/viewer.ts';
import type { Message } from '../message/message.ts';
import { DIRECT_REPLY_TO } from '../message/properties.ts';
import type { ApiRequest } from './api-request.ts';

/**
 * The one check behind every route that shows or moves messages: could this user have consumed them? The constructor
 * checks the user's login again, so a route makes a new `ReadAccess` after each wait.
 */
export class ReadAccess implements Viewer {
  readonly access: Access;
  private readonly vhost: VirtualHost;

  constructor(request: ApiRequest) {
    request.authorize();
    this.vhost = request.vhost();
    this.access = new Access(request.user, this.vhost.name);
  }

  /** Throws as a `basic.get` on a new connection would: without the permission, or for an exclusive queue. */
  checkQueue({ name }: Queue): void {
    this.vhost.queueForReading(name, { access: this.access, exclusiveQueues: new Set() });
  }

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
