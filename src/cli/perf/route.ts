import { EMPTY_TABLE, field, tableOf } from '../../message/field.ts';
import type { ClientConnection } from '../../protocols/amqp091/client/connection.ts';
import { FANOUT_QUEUES, TOPIC_KEYS, type Traffic } from './workloads.ts';

const QUORUM = tableOf({ 'x-queue-type': field.string('quorum') });
const DECLARATION = { passive: false, autoDelete: false, nowait: false, arguments: EMPTY_TABLE };

/** The exchange, queues and bindings that one publisher's messages go through. Each queue gets every message once. */
export class Route {
  readonly exchange: string;
  readonly queues: string[];
  /** The keys are used in turn, and all have the same length. */
  readonly routingKeys: string[];
  private readonly bindingKeys: string[];

  constructor(
    name: string,
    private readonly traffic: Traffic,
  ) {
    this.exchange = traffic.route === 'queue' ? '' : name;
    this.queues = traffic.route === 'fanout' ? numbers(FANOUT_QUEUES).map((n) => `${name}.${n}`) : [name];
    if (traffic.route === 'topic') {
      this.routingKeys = numbers(TOPIC_KEYS).map((n) => `orders.shop${n}.eu.created`);
      this.bindingKeys = numbers(TOPIC_KEYS).map((n, index) =>
        index % 2 ? `orders.shop${n}.#` : `*.shop${n}.*.created`,
      );
    } else {
      this.routingKeys = [this.exchange ? '' : name];
      this.bindingKeys = this.exchange ? [''] : [];
    }
  }

  async declare(connection: ClientConnection): Promise<void> {
    const { exchange, traffic } = this;
    if (exchange) {
      await connection.call(
        { name: 'exchange.declare', ...DECLARATION, exchange, type: traffic.route, durable: false, internal: false },
        'exchange.declare-ok',
      );
    }
    for (const queue of this.queues) {
      const settings = { durable: true, exclusive: false, arguments: traffic.quorum ? QUORUM : EMPTY_TABLE };
      await connection.call({ name: 'queue.declare', ...DECLARATION, queue, ...settings }, 'queue.declare-ok');
      const binding = { name: 'queue.bind', queue, exchange, nowait: false, arguments: EMPTY_TABLE } as const;
      await Promise.all(
        this.bindingKeys.map((routingKey) => connection.call({ ...binding, routingKey }, 'queue.bind-ok')),
      );
    }
  }

  async countReady(connection: ClientConnection): Promise<number> {
    let total = 0;
    for (const queue of this.queues) {
      const query = { ...DECLARATION, queue, passive: true, durable: true, exclusive: false };
      total += (await connection.call({ name: 'queue.declare', ...query }, 'queue.declare-ok')).messageCount;
    }
    return total;
  }

  async remove(connection: ClientConnection): Promise<void> {
    const { exchange } = this;
    const regardless = { ifUnused: false, nowait: false };
    if (exchange) await connection.call({ name: 'exchange.delete', exchange, ...regardless }, 'exchange.delete-ok');
    for (const queue of this.queues) {
      await connection.call({ name: 'queue.delete', queue, ifEmpty: false, ...regardless }, 'queue.delete-ok');
    }
  }
}

function numbers(count: number): string[] {
  return Array.from({ length: count }, (_, n) => String(n).padStart(String(count - 1).length, '0'));
}
