import { PartitionProxy } from '../cluster/partition-proxy.ts';
import { until } from '../cluster/until.ts';
import type { Outcome } from '../report.ts';
import type { Node, Nodes } from './nodes.ts';
import { type Flow, faultRounds } from './rounds.ts';

const VHOST = 'federation-rounds';
const QUORUM = { durable: true, arguments: { 'x-queue-type': 'quorum' } };

/** Each broker federates an exchange and a queue from the other. Leveret's links go through the proxy that is cut. */
export async function* federationRounds(nodes: Nodes, rounds: number): AsyncIterable<Outcome> {
  const { leveret, rabbitmq } = nodes;
  const proxy = await PartitionProxy.to(rabbitmq.port);
  const flowOf = async (name: string, kind: 'exchange' | 'queue', from: Node, to: Node): Promise<Flow> => {
    const uri = from.uri(VHOST, from === rabbitmq ? proxy.port : from.port);
    const value = { uri, 'reconnect-delay': 1, 'queue-type': 'quorum' };
    const policy = { pattern: `^${name}$`, 'apply-to': `${kind}s`, definition: { 'federation-upstream': name } };
    await to.api('PUT', `/queues/${VHOST}/${name}`, QUORUM);
    if (kind === 'exchange') {
      await to.api('PUT', `/exchanges/${VHOST}/${name}`, { type: 'direct', durable: true });
      await to.api('POST', `/bindings/${VHOST}/e/${name}/q/${name}`, { routing_key: name });
    }
    await to.api('PUT', `/parameters/federation-upstream/${VHOST}/${name}`, { value });
    await to.api('PUT', `/policies/${VHOST}/${name}`, policy);
    await until(`the link ${name} is running`, async () =>
      (await to.api('GET', `/federation-links/${VHOST}`)).some(
        (link) => link.upstream === name && link.status === 'running',
      ),
    );
    return {
      name,
      from: { node: from, vhost: VHOST, exchange: kind === 'exchange' ? name : '', key: name },
      to: { node: to, vhost: VHOST, queue: name },
    };
  };
  try {
    for (const node of [leveret, rabbitmq]) await node.api('PUT', `/vhosts/${VHOST}`);
    const flows = [
      await flowOf('exchange-in', 'exchange', rabbitmq, leveret),
      await flowOf('queue-in', 'queue', rabbitmq, leveret),
      await flowOf('exchange-out', 'exchange', leveret, rabbitmq),
      await flowOf('queue-out', 'queue', leveret, rabbitmq),
    ];
    yield* faultRounds('federation', nodes, proxy, flows, rounds);
    for (const node of [leveret, rabbitmq]) await node.api('DELETE', `/vhosts/${VHOST}`);
  } finally {
    proxy.close();
  }
}
