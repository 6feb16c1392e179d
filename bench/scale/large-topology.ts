// Many durable queues with ten bindings each, and a connection for every two of them.
import type { WireClient } from '../../compat/wire-client.ts';
import { callExpectingOk, openClient, takeDelivery, untilConfirmed } from '../client.ts';

export const BINDINGS_PER_QUEUE = 10;
export const QUEUES_PER_CONNECTION = 2;

/** How many clients work at once. */
const WORKERS = 50;

const queueName = (queue: number): string => `queue-${queue}`;

/** Half of the bindings are direct and half have wildcards. Each routing key matches only its own binding. */
function bindingsOf(queue: number) {
  return Array.from({ length: BINDINGS_PER_QUEUE }, (_, index) => {
    const routingKey = `tenant${queue}.kind${index}.created`;
    return index % 2
      ? { exchange: 'amq.topic', routingKey, bindingKey: `tenant${queue}.kind${index}.*` }
      : { exchange: 'amq.direct', routingKey, bindingKey: routingKey };
  });
}

export class LargeTopology {
  private clients: WireClient[] = [];
  private readonly connections: number;

  constructor(
    private readonly broker: { readonly url: string },
    private readonly queues: number,
  ) {
    this.connections = queues / QUEUES_PER_CONNECTION;
  }

  declare(): Promise<void> {
    return this.administer((client, queue) =>
      callExpectingOk(client, 1, 'queue.declare', { queue: queueName(queue), durable: true }),
    );
  }

  bind(): Promise<void> {
    return this.administer(async (client, queue) => {
      for (const { exchange, bindingKey } of bindingsOf(queue)) {
        await callExpectingOk(client, 1, 'queue.bind', { queue: queueName(queue), exchange, routingKey: bindingKey });
      }
    });
  }

  connect(): Promise<void> {
    return inParallel(this.connections, async (index) => {
      const client = await openClient(this.broker.url);
      this.clients[index] = client;
      await callExpectingOk(client, 1, 'confirm.select');
      for (const queue of this.queuesOf(index))
        await callExpectingOk(client, 1, 'basic.consume', { queue: queueName(queue) });
    });
  }

  /**
   * Each connection publishes a persistent message through every binding of the next one, which checks and acks them.
   */
  exchangeMessages(): Promise<void> {
    return inParallel(this.connections, async (index) => {
      const neighbour = (index + 1) % this.connections;
      const [sender, receiver] = [this.clients[index], this.clients[neighbour]] as [WireClient, WireClient];
      const bindings = this.queuesOf(neighbour).flatMap(bindingsOf);
      for (const { exchange, routingKey } of bindings) {
        sender.publish(1, { exchange, routingKey }, routingKey, { deliveryMode: 2 });
      }
      await untilConfirmed(sender, bindings.length);
      const awaited = new Set(bindings.map(({ routingKey }) => routingKey));
      while (awaited.size > 0) {
        const { method, body } = await takeDelivery(receiver);
        if (!awaited.delete(String(body))) throw new Error(`connection ${neighbour} got a stray message: ${body}`);
        receiver.send(1, 'basic.ack', { deliveryTag: method.deliveryTag });
      }
    });
  }

  async disconnect(): Promise<void> {
    await inParallel(this.connections, (index) => (this.clients[index] as WireClient).close());
    this.clients = [];
  }

  delete(): Promise<void> {
    return this.administer((client, queue) =>
      callExpectingOk(client, 1, 'queue.delete', { queue: queueName(queue), ifEmpty: true }),
    );
  }

  private queuesOf(connection: number): number[] {
    return Array.from({ length: QUEUES_PER_CONNECTION }, (_, index) => connection * QUEUES_PER_CONNECTION + index);
  }

  private async administer(work: (client: WireClient, queue: number) => Promise<unknown>): Promise<void> {
    const clients = await Promise.all(Array.from({ length: WORKERS }, () => openClient(this.broker.url)));
    await inParallel(this.queues, (queue, worker) => work(clients[worker] as WireClient, queue));
    await Promise.all(clients.map((client) => client.close()));
  }
}

async function inParallel(count: number, work: (index: number, worker: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  await Promise.all(
    Array.from({ length: WORKERS }, async (_, worker) => {
      while (next < count) await work(next++, worker);
    }),
  );
}
