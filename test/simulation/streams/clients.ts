import type { Content } from '../../../src/message/content.ts';
import { field, integerOf, stringOf, tableOf } from '../../../src/message/field.ts';
import { headersOf, type Message } from '../../../src/message/message.ts';
import { Actor } from '../actor.ts';
import type { Random } from '../random.ts';
import type { Run } from '../run.ts';
import type { Reader, Reading, StreamModel } from './model.ts';

export const STREAM = 'events';
const KEYS = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];

export interface Context {
  readonly run: Run;
  readonly model: StreamModel;
  readonly random: Random;
  readonly counts: Record<'published' | 'confirmed' | 'delivered' | 'joined' | 'died', number>;
}

export class Publisher {
  private readonly actor: Actor;
  /** Message ids, indexed by delivery tag minus one. */
  private readonly ids: number[] = [];
  private confirmedTag = 0;

  constructor(private readonly context: Context) {
    this.actor = new Actor(context.run, (method) => {
      if (method.name !== 'basic.ack') return;
      for (const id of this.ids.slice(this.confirmedTag, method.deliveryTag)) context.model.confirmed.add(id);
      context.counts.confirmed += method.deliveryTag - this.confirmedTag;
      this.confirmedTag = method.deliveryTag;
    });
    this.actor.do('confirm.select');
  }

  publish(): void {
    if (!this.actor.isOpen) return;
    const { random, counts } = this.context;
    const headers = tableOf({ 'x-partition-key': field.string(random.pick(KEYS)), id: field.long(++counts.published) });
    this.ids.push(counts.published);
    this.actor.publish({ routingKey: STREAM }, { headers }, Buffer.alloc(random.pick([0, 20, 20, 3000, 9000])));
  }
}

export class Member implements Reader {
  private readonly actor: Actor;
  readonly held = new Map<number, Reading>();

  constructor(
    readonly group: string,
    private readonly context: Context,
  ) {
    context.counts.joined++;
    context.model.readers.add(this);
    this.actor = new Actor(context.run, (method, content) => {
      if (method.name === 'basic.deliver') this.receive(method.deliveryTag, content as Content);
    });
    const given = tableOf({ 'x-stream-group': field.string(group), 'x-stream-offset': field.string('first') });
    this.actor.do('basic.qos', { prefetchCount: context.random.pick([1, 3, 20]) });
    this.actor.do('basic.consume', { queue: STREAM, consumerTag: 'member', arguments: given });
  }

  answer(verdict: string): void {
    if (this.held.size === 0 || !this.actor.isOpen) return;
    // Any other command ends a run of acks first, which may deliver more. The model must see that in its order.
    if (verdict !== 'ack') this.actor.do('channel.flow', { active: true });
    const [deliveryTag, reading] = this.context.random.pick([...this.held].slice(0, 3));
    this.held.delete(deliveryTag);
    if (verdict !== 'requeue') this.context.model.finish(this.group, reading);
    if (verdict === 'ack') this.actor.do('basic.ack', { deliveryTag });
    else this.actor.do('basic.reject', { deliveryTag, requeue: verdict === 'requeue' });
  }

  cancel(): void {
    this.actor.do('basic.cancel', { consumerTag: 'member' });
  }

  die(): void {
    this.context.counts.died++;
    this.context.model.readers.delete(this);
    this.actor.close();
  }

  private receive(deliveryTag: number, content: Content): void {
    const headers = headersOf(content as Message);
    const [partition, offset, id] = ['x-stream-partition', 'x-stream-offset', 'id'].map(
      (name) => integerOf(headers.get(name)) as number,
    );
    const reading = { partition, offset, id, key: stringOf(headers.get('x-partition-key')) as string };
    this.context.model.deliver(this, reading);
    this.context.counts.delivered++;
    this.held.set(deliveryTag, reading);
  }
}
