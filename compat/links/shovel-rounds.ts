import { PartitionProxy } from '../cluster/partition-proxy.ts';
import type { Outcome } from '../report.ts';
import type { Node, Nodes } from './nodes.ts';
import { type Flow, faultRounds } from './rounds.ts';

const VHOST = 'shovel-rounds';

/** Two shovels run on Leveret. One pushes to RabbitMQ, and the other pulls from it. */
export async function* shovelRounds(nodes: Nodes, rounds: number): AsyncIterable<Outcome> {
  const { leveret, rabbitmq } = nodes;
  const proxy = await PartitionProxy.to(rabbitmq.port);
  const uriOf = (node: Node) => (node === leveret ? `amqp:///${VHOST}` : node.uri(VHOST, proxy.port));
  const flowOf = async (name: string, from: Node, to: Node): Promise<Flow> => {
    for (const node of [from, to]) {
      const quorum = { durable: true, arguments: { 'x-queue-type': 'quorum' } };
      await node.api('PUT', `/queues/${VHOST}/${name}`, quorum);
    }
    const ends = { 'src-uri': uriOf(from), 'src-queue': name, 'dest-uri': uriOf(to), 'dest-queue': name };
    await leveret.api('PUT', `/parameters/shovel/${VHOST}/${name}`, { value: { ...ends, 'reconnect-delay': 0.2 } });
    return {
      name,
      from: { node: from, vhost: VHOST, exchange: '', key: name },
      to: { node: to, vhost: VHOST, queue: name },
    };
  };
  try {
    for (const node of [leveret, rabbitmq]) await node.api('PUT', `/vhosts/${VHOST}`);
    const flows = [await flowOf('push', leveret, rabbitmq), await flowOf('pull', rabbitmq, leveret)];
    yield* faultRounds('shovels', nodes, proxy, flows, rounds);
    await leveret.api('DELETE', `/vhosts/${VHOST}`);
  } finally {
    proxy.close();
  }
}
