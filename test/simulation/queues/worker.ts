import type { Content } from '../../../src/message/content.ts';
import { field, tableOf } from '../../../src/message/field.ts';
import type { Method } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';
import { Actor } from '../actor.ts';
import { bodyOf } from '../body.ts';
import type { Random } from '../random.ts';
import type { Run } from '../run.ts';
import type { ExpectedLosses } from './losses.ts';
import { type Copy, type Model, newCopy } from './model.ts';
import { ALL_QUEUES, declareQueue, FANNED_OUT, MAX_DELAY_MS, PUBLISHED_TO, QUEUES } from './topology.ts';

/** What the clients of one run share. */
export interface Context {
  readonly run: Run;
  readonly model: Model;
  readonly losses: ExpectedLosses;
  readonly random: Random;
  readonly counts: Record<
    'published' | 'confirmed' | 'delivered' | 'deadLetters' | 'commits' | 'purges' | 'deletions',
    number
  >;
}

interface Held {
  readonly copy: Copy;
  readonly from: string;
}

/** A client that acts at random and updates the model. It uses either confirms or transactions. */
export class Worker {
  readonly actor: Actor;
  /** The unsettled deliveries by tag, including those whose settlement is not committed yet. */
  readonly held = new Map<number, Held>();
  private readonly answered = new Set<number>();
  private readonly consumers = new Map<string, { queue: string; noAck: boolean }>();
  private getting = { queue: '', noAck: false };
  private unconfirmed: Copy[][] = [];
  private confirmedTag = 0;
  private uncommitted = { published: [] as Copy[], acked: [] as Copy[] };
  private readonly run: Run;
  private readonly model: Model;
  private readonly losses: ExpectedLosses;
  private readonly random: Random;
  private readonly counts: Context['counts'];

  constructor(
    { run, model, losses, random, counts }: Context,
    private readonly transactional: boolean,
  ) {
    this.run = run;
    this.model = model;
    this.losses = losses;
    this.random = random;
    this.counts = counts;
    this.actor = new Actor(run, (method, content) => this.hear(method, content as Content));
    this.actor.do(transactional ? 'tx.select' : 'confirm.select');
  }

  step(everyone: Worker[]): void {
    if (this.actor.isBusy) return;
    const roll = this.random.below(100);
    if (roll < 42) this.publish();
    else if (roll < 54) this.get();
    else if (roll < 57) this.consume();
    else if (roll < 62) this.cancel();
    else if (roll < 84) this.answer();
    else if (roll < 96) this.synchronise();
    else this.clear(everyone);
  }

  stepDuringStop(): void {
    if (this.actor.isBusy || !this.actor.isOpen) return;
    if (this.random.oneIn(4)) this.answer();
    else this.publish();
  }

  quit(): void {
    for (const held of this.held.values()) this.noteVerdict(held, 'requeue');
    this.actor.close();
    this.held.clear();
    this.uncommitted.published = [];
  }

  publish(
    target = this.random.pick([...PUBLISHED_TO, 'all', 'all', 'all']),
    size = this.random.pick([0, 20, 20, 3000, 9000]),
  ): void {
    const { random } = this;
    const id = ++this.counts.published;
    const [priority, persistent] = [random.pick([0, 3, 7]), !random.oneIn(4)];
    const queues = target === 'all' ? FANNED_OUT : [target];
    const copies = queues.map((queue) => newCopy({ id, size, priority, persistent }, queue));
    if (this.transactional) {
      this.uncommitted.published.push(...copies);
    } else {
      this.model.enqueue(copies);
      this.unconfirmed.push(copies);
    }
    const exchange = { all: 'amq.fanout', due: 'later' }[target] ?? '';
    const headers = tableOf({ 'x-delay': field.long(random.below(MAX_DELAY_MS)) });
    const ttl = QUEUES[target]?.mixedTtls && random.oneIn(2) && { expiration: String(random.pick([500, 2000])) };
    const properties = { headers, priority, deliveryMode: persistent ? 2 : 1, ...ttl };
    this.actor.publish({ exchange, routingKey: target }, properties, bodyOf(id, size));
  }

  get(queue = this.random.pick(ALL_QUEUES), noAck = this.random.oneIn(5)): Promise<void> | undefined {
    this.getting = { queue, noAck };
    return this.actor.do('basic.get', this.getting);
  }

  private consume(): void {
    const consumer = { queue: this.random.pick(ALL_QUEUES), noAck: this.random.oneIn(6) };
    const consumerTag = String(this.random.below(2 ** 30));
    this.consumers.set(consumerTag, consumer);
    this.actor.do('basic.qos', { prefetchCount: this.random.pick([0, 1, 3]) });
    this.actor.do('basic.consume', { ...consumer, consumerTag });
  }

  private cancel(): void {
    const [consumerTag] = this.consumers.keys();
    if (!consumerTag) return;
    this.actor.do('basic.cancel', { consumerTag });
    this.consumers.delete(consumerTag);
  }

  private answer(): void {
    const open = [...this.held].filter(([tag]) => !this.answered.has(tag));
    if (open.length === 0) return;
    const [deliveryTag, { copy, from }] = this.random.pick(open);
    if (this.transactional) {
      this.answered.add(deliveryTag);
      this.uncommitted.acked.push(copy);
      this.actor.do('basic.ack', { deliveryTag });
      return;
    }
    this.held.delete(deliveryTag);
    const verdict = this.random.pick(['ack', 'ack', 'requeue', QUEUES[from]?.neverRejected ? 'requeue' : 'reject']);
    this.noteVerdict({ copy, from }, verdict);
    if (verdict === 'ack') this.actor.do('basic.ack', { deliveryTag });
    else
      this.actor.do(deliveryTag % 2 ? 'basic.reject' : 'basic.nack', { deliveryTag, requeue: verdict === 'requeue' });
  }

  private noteVerdict({ copy, from }: Held, verdict: string): void {
    const isDropped = verdict === 'reject' && !QUEUES[from]?.deadLetters;
    // Only the deletion of its queue removes a message that a consumer holds.
    if (copy.fate !== 'kept' && verdict !== 'ack') this.losses.add(from, 'deleted');
    else if (isDropped) this.losses.add(from, 'rejected');
    if (verdict === 'ack' || isDropped) this.model.remove(copy);
  }

  private synchronise(): void {
    if (!this.transactional) {
      this.awaitSync(() =>
        this.actor.do('exchange.declare', { exchange: 'amq.fanout', type: 'fanout', durable: true }),
      );
      return;
    }
    const transaction = this.uncommitted;
    const rollsBack = this.random.oneIn(5);
    if (!rollsBack) for (const tag of this.answered) this.held.delete(tag);
    this.answered.clear();
    this.uncommitted = { published: [], acked: [] };
    if (rollsBack) {
      this.actor.do('tx.rollback');
      return;
    }
    this.counts.commits++;
    this.model.commit(transaction);
    this.awaitSync(() => this.actor.do('tx.commit'));
  }

  /** Purges a queue, or deletes it and declares it anew. */
  clear(everyone: Worker[], queue = this.random.pick(['plain', 'ranked'])): void {
    // Behind a get, the purge would take effect at a time that the model cannot know. A transaction has already routed.
    if (everyone.some((worker) => worker.actor.waitingFor === 'basic.get')) return;
    const deletes = this.random.oneIn(4) && everyone.every((worker) => worker.uncommitted.published.length === 0);
    // What has come back for a job counts as unacknowledged, and a purge spares it. The model does not know which that is.
    if (!deletes && this.run.broker.vhost('/').queues.get(queue).scanner?.withheld.size > 0) return;
    this.counts[deletes ? 'deletions' : 'purges']++;
    // The command first makes the deliveries that a commit in progress made room for, so those count as held.
    this.actor.do(deletes ? 'queue.delete' : 'queue.purge', { queue, nowait: true });
    const held = new Set(everyone.flatMap((worker) => [...worker.held.values()].map(({ copy }) => copy)));
    for (const copy of this.model.keptIn(queue)) {
      if (!held.has(copy)) this.losses.add(queue, deletes ? 'deleted' : 'purged');
      if (!held.has(copy) || deletes) this.model.remove(copy);
    }
    if (deletes) declareQueue(this.actor, queue);
  }

  private awaitSync(command: () => Promise<void> | undefined): void {
    const onSynced = this.model.barrier();
    void Promise.resolve(command()).then(() => this.actor.isOpen && onSynced());
  }

  private hear(method: Method, content: Content): void {
    if (method.name === 'basic.cancel') this.consumers.delete(method.consumerTag);
    if (method.name === 'basic.ack') {
      for (const copy of this.unconfirmed.splice(0, method.deliveryTag - this.confirmedTag).flat()) {
        copy.confirmed = true;
        this.counts.confirmed++;
      }
      this.confirmedTag = method.deliveryTag;
    }
    if (method.name !== 'basic.deliver' && method.name !== 'basic.get-ok') return;
    const { queue, noAck } =
      (method.name === 'basic.deliver' && this.consumers.get(method.consumerTag)) || this.getting;
    const copy = this.model.deliver({ queue, content, redelivered: method.redelivered });
    this.counts.delivered++;
    if (queue === 'dead') this.counts.deadLetters++;
    if (noAck) this.model.remove(copy);
    else this.held.set(method.deliveryTag, { copy, from: queue });
  }
}
