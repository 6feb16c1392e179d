// The names of what a link declares at its upstream. They are RabbitMQ's, so Leveret can take over its queues.
import { createHash } from 'node:crypto';
import { fitsShortString, MAX_SHORTSTR_BYTES } from '../../message/text.ts';

export const digestOf = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 8);

/** A name that AMQP cannot carry is cut, and ends in a digest of the whole. */
export function fitted(name: string): string {
  if (fitsShortString(name)) return name;
  const end = `~${digestOf(name)}`;
  const { read } = new TextEncoder().encodeInto(name, new Uint8Array(MAX_SHORTSTR_BYTES - end.length));
  return name.slice(0, read) + end;
}

interface Place {
  readonly vhost: string;
  readonly exchange: string;
}

/** The queue in which an upstream exchange's messages wait for one downstream exchange. */
export function upstreamQueueName(upstream: Place, downstream: Place, clusterName: string): string {
  const isSameVhost = upstream.vhost === downstream.vhost;
  const differences = [
    ...(isSameVhost ? [] : [downstream.vhost]),
    ...(isSameVhost && upstream.exchange === downstream.exchange ? [] : [downstream.exchange]),
  ];
  return fitted(`federation: ${upstream.exchange} -> ${[clusterName, ...differences].join(':')}`);
}
