import type { Queue } from '../../../core/queue/queue.ts';
import { checkNotDefaultExchange, withoutLineBreaks } from '../../../core/vhost/names.ts';
import type { VirtualHost } from '../../../core/vhost/vhost.ts';
import { notFound } from '../../../message/errors.ts';
import { DIRECT_REPLY_TO } from '../../../message/properties.ts';
import type { BindingDefinition } from '../../../storage/catalog/definitions.ts';
import type { Method, MethodOf } from '../codec/generated/protocol.ts';
import { type Pending, type Port, replyWhenSynced } from './port.ts';

/** A channel's methods of the exchange and queue classes. */
export class Declaring {
  private lastQueue = '';
  private readonly vhost: VirtualHost;

  constructor(private readonly port: Port) {
    this.vhost = port.client.vhost;
  }

  /** An empty name means the queue last declared on this channel. */
  queueNamed(name: string): string {
    if (name === '' && this.lastQueue === '') throw notFound('no previously declared queue');
    return name || this.lastQueue;
  }

  declareExchange(method: MethodOf<'exchange.declare'>): Pending {
    const { type, durable, autoDelete, internal } = method;
    const name = withoutLineBreaks(method.exchange);
    if (method.passive) {
      checkNotDefaultExchange(name);
      this.vhost.exchange(name);
    } else {
      const definition = { name, type, durable, autoDelete, internal, arguments: method.arguments };
      this.vhost.declareExchange(definition, this.port.client);
    }
    return this.reply(method.nowait, durable && !method.passive, { name: 'exchange.declare-ok' });
  }

  deleteExchange({ exchange, ifUnused, nowait }: MethodOf<'exchange.delete'>): Pending {
    const durable = this.vhost.deleteExchange(withoutLineBreaks(exchange), ifUnused, this.port.client);
    return this.reply(nowait, durable, { name: 'exchange.delete-ok' });
  }

  changeExchangeBinding(method: MethodOf<'exchange.bind' | 'exchange.unbind'>): Pending {
    const durable = this.changeBinding(method.name === 'exchange.bind', { ...method, destinationKind: 'exchange' });
    return this.reply(method.nowait, durable, { name: `${method.name}-ok` });
  }

  changeQueueBinding(method: MethodOf<'queue.bind' | 'queue.unbind'>): Pending {
    const destination = this.queueNamed(method.queue);
    const binds = method.name === 'queue.bind';
    const durable = this.changeBinding(binds, {
      source: method.exchange,
      destinationKind: 'queue',
      destination,
      routingKey: method.queue === '' && method.routingKey === '' ? destination : method.routingKey,
      arguments: method.arguments,
    });
    return this.reply(binds && method.nowait, durable, { name: `${method.name}-ok` });
  }

  declareQueue(method: MethodOf<'queue.declare'>): Pending {
    const { passive, durable, exclusive, autoDelete, nowait } = method;
    const { client } = this.port;
    const name = withoutLineBreaks(method.queue);
    if (name.startsWith(DIRECT_REPLY_TO)) return this.declareReplyAddress(name, nowait);

    const queue = passive
      ? this.vhost.queue(name, client)
      : this.vhost.declareQueue({ name, durable, exclusive, autoDelete, arguments: method.arguments }, client);
    this.lastQueue = queue.name;
    queue.noteUse();
    return this.whenUpToDate(queue, () =>
      this.reply(nowait, !passive && queue.definition.durable, {
        name: 'queue.declare-ok',
        queue: queue.name,
        messageCount: queue.readyCount,
        consumerCount: queue.reportedConsumerCount,
      }),
    );
  }

  purgeQueue(method: MethodOf<'queue.purge'>): Pending {
    const queue = this.vhost.queueForReading(this.queueNamed(method.queue), this.port.client);
    return this.whenUpToDate(queue, () =>
      this.reply(method.nowait, queue.definition.durable, { name: 'queue.purge-ok', messageCount: queue.purge() }),
    );
  }

  deleteQueue(method: MethodOf<'queue.delete'>): Pending {
    const queue = this.vhost.findQueueForDeleting(withoutLineBreaks(this.queueNamed(method.queue)), this.port.client);
    // A queue that is gone may have gone only a moment ago.
    if (!queue) return this.reply(method.nowait, true, { name: 'queue.delete-ok', messageCount: 0 });
    return this.whenUpToDate(queue, () => {
      const messageCount = this.vhost.deleteQueue(queue, method);
      return this.reply(method.nowait, queue.definition.durable, { name: 'queue.delete-ok', messageCount });
    });
  }

  private declareReplyAddress(name: string, nowait: boolean): Pending {
    if (!this.vhost.replies.isLive(name)) throw this.vhost.missing('queue', name);
    this.lastQueue = name;
    return this.reply(nowait, false, { name: 'queue.declare-ok', queue: name, messageCount: 0, consumerCount: 1 });
  }

  private changeBinding(binds: boolean, asked: BindingDefinition): boolean {
    const binding = {
      source: withoutLineBreaks(asked.source),
      destinationKind: asked.destinationKind,
      destination: withoutLineBreaks(asked.destination),
      routingKey: asked.routingKey,
      arguments: asked.arguments,
    };
    return binds ? this.vhost.bind(binding, this.port.client) : this.vhost.unbind(binding, this.port.client);
  }

  private whenUpToDate(queue: Queue, act: () => Pending): Pending {
    return queue.whenUpToDate(() => (this.port.isOpen ? act() : undefined));
  }

  private reply(nowait: boolean, durable: boolean, reply: Method): Pending {
    if (nowait) return undefined;
    if (durable) return replyWhenSynced(this.port, reply);
    this.port.send(reply);
    return undefined;
  }
}
