import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { Requester } from '../../core/session/adapter.ts';
import type { Channel } from '../../core/session/channel.ts';
import type { Declaring } from '../../core/session/declaring.ts';
import { notFound } from '../../message/errors.ts';
import type { BindingDefinition } from '../../storage/catalog/definitions.ts';
import type { Method, MethodOf } from './codec/generated/protocol.ts';

/** Translates a channel's methods of the exchange and queue classes. */
export class TopologyMethods {
  private lastQueue = '';

  constructor(
    private readonly declaring: Declaring,
    private readonly channel: Channel,
    private readonly send: (method: Method) => void,
  ) {}

  /** An empty name means the queue that was last declared on this channel. */
  queueNamed(name: string): string {
    if (name === '' && this.lastQueue === '') throw notFound('no previously declared queue');
    return name || this.lastQueue;
  }

  declareExchange(method: MethodOf<'exchange.declare'>): Pending {
    const { exchange: name, type, durable, autoDelete, internal } = method;
    const requester = this.requester<void>(method.nowait, () => ({ name: 'exchange.declare-ok' }));
    if (!method.passive) {
      const definition = { name, type, durable, autoDelete, internal, arguments: method.arguments };
      return this.declaring.declareExchange(definition, requester);
    }
    this.declaring.checkExchange(name);
    requester.reply?.();
    return undefined;
  }

  deleteExchange({ exchange, ifUnused, nowait }: MethodOf<'exchange.delete'>): Pending {
    const requester = this.requester(nowait, () => ({ name: 'exchange.delete-ok' }));
    return this.declaring.deleteExchange(exchange, ifUnused, requester);
  }

  changeExchangeBinding(method: MethodOf<'exchange.bind' | 'exchange.unbind'>): Pending {
    const { name, source, destination, routingKey, arguments: given } = method;
    const binding: BindingDefinition = {
      source,
      destinationKind: 'exchange',
      destination,
      routingKey,
      arguments: given,
    };
    const requester = this.requester(method.nowait, () => ({ name: `${name}-ok` }));
    return name === 'exchange.bind'
      ? this.declaring.bind(binding, requester)
      : this.declaring.unbind(binding, requester);
  }

  changeQueueBinding(method: MethodOf<'queue.bind' | 'queue.unbind'>): Pending {
    const destination = this.queueNamed(method.queue);
    const binding: BindingDefinition = {
      source: method.exchange,
      destinationKind: 'queue',
      destination,
      routingKey: method.queue === '' && method.routingKey === '' ? destination : method.routingKey,
      arguments: method.arguments,
    };
    const isBind = method.name === 'queue.bind';
    const requester = this.requester(isBind && method.nowait, () => ({ name: `${method.name}-ok` }));
    return isBind ? this.declaring.bind(binding, requester) : this.declaring.unbind(binding, requester);
  }

  declareQueue(method: MethodOf<'queue.declare'>): Pending {
    const { queue: name, passive, durable, exclusive, autoDelete } = method;
    return this.declaring.declareQueue(
      { name, passive, durable, exclusive, autoDelete, arguments: method.arguments },
      this.requester(method.nowait, (status) => ({ name: 'queue.declare-ok', ...status })),
      (declared) => {
        this.lastQueue = declared;
      },
    );
  }

  purgeQueue({ queue, nowait }: MethodOf<'queue.purge'>): Pending {
    const requester = this.requester<number>(nowait, (messageCount) => ({ name: 'queue.purge-ok', messageCount }));
    return this.declaring.purgeQueue(this.queueNamed(queue), requester);
  }

  deleteQueue(method: MethodOf<'queue.delete'>): Pending {
    const { queue, nowait } = method;
    const requester = this.requester<number>(nowait, (messageCount) => ({ name: 'queue.delete-ok', messageCount }));
    return this.declaring.deleteQueue(this.queueNamed(queue), method, requester);
  }

  private requester<Result>(nowait: boolean, replyOf: (result: Result) => Method): Requester<Result> {
    return {
      channel: this.channel,
      isWaiting: () => this.channel.isOpen,
      reply: nowait ? undefined : (result) => this.send(replyOf(result)),
    };
  }
}
