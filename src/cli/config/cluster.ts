import type { ClusterOptions } from '../../cluster/node.ts';
import { isWildcard } from '../../runtime/addresses.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Layers } from '../../server/config/layers.ts';
import { endpoint, secret } from '../../server/config/values.ts';
import { DEFAULT_PORT } from '../../server/launch.ts';
import type { ListenerOptions } from '../../server/listeners.ts';
import { locationOf } from '../../storage/engines/postgres/location.ts';

const CLUSTER_PORT_OFFSET = 20_000;

/**
 * Returns undefined for a standalone broker. If a store, a folder or memory are set together, the highest layer wins.
 */
export function clusterOptionsOf(layers: Layers, listeners: ListenerOptions[]): ClusterOptions | undefined {
  const [store, advertised] = [layers.get('leveret.store', secret), layers.get('leveret.advertise', endpoint)];
  const chosen = layers.latestOf(['leveret.store', 'leveret.data_dir', 'leveret.memory']);
  if (store === undefined || chosen?.key !== 'leveret.store') {
    if (advertised && store === undefined) throw new InvalidInput('--advertise needs --store postgres://…');
    return undefined;
  }
  locationOf(store);
  const amqp = listeners.find(({ protocol }) => protocol === 'amqp') as ListenerOptions;
  const { host = '127.0.0.1', port = amqp.port && amqp.port + CLUSTER_PORT_OFFSET } = advertised ?? {};
  if (port > 65_535)
    throw new InvalidInput(`The AMQP port plus ${CLUSTER_PORT_OFFSET} is no port. Give --advertise HOST:PORT`);
  if (isWildcard(host)) throw new InvalidInput(`--advertise must be an address that other nodes can dial, not ${host}`);
  // In a container, the advertised address may not be one that the node can listen on.
  const listenHost = advertised?.host && amqp.host && isWildcard(amqp.host) ? amqp.host : host;
  return { store, host, port, listenHost };
}

/** Nodes on one machine are told apart by their ports. */
export function nodeNameFor(listeners: ListenerOptions[], plainName: string): string {
  const { port } = listeners.find(({ protocol }) => protocol === 'amqp') as ListenerOptions;
  return port === DEFAULT_PORT ? plainName : plainName.replace('@', `-${port || process.pid}@`);
}
