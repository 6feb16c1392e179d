// What the shapes of load share.
import { randomBytes } from 'node:crypto';
import { tableFrom } from '../../src/message/plain.ts';
import type { Leveret, LeveretOptions } from '../leveret.ts';
import type { LoadClient } from '../load-client.ts';

interface Run {
  /** A count at this run's size: all of it, or a tenth. */
  scaled(count: number): number;
  /** The client is closed after the run. */
  client(vhost?: string): Promise<LoadClient>;
  restart(): Promise<void>;
  /** Leaves what came before out of the CPU time and the bytes written. */
  startCounting(): Promise<void>;
  /** Only a shape that is not run on RabbitMQ may use this. */
  readonly leveret: Leveret;
}

export interface Shape {
  readonly name: string;
  /** At full size. */
  readonly description: string;
  readonly runsOnRabbitMQ?: true;
  /** Prepares what the broker needs. `cleanUp` is called once that has stopped. */
  prepare?(): Promise<LeveretOptions & { cleanUp?(): unknown }>;
  /** Throws if the broker does not cope. It may return a remark. */
  run(run: Run): Promise<string | undefined>;
}

export const FANOUT = { exchange: 'amq.fanout' };

export const bodyOf = (bytes: number): Buffer => randomBytes(bytes);

export const namesOf = (count: number, prefix = 'q'): string[] =>
  Array.from({ length: count }, (_, number) => `${prefix}${number}`);

export async function declareAll(client: LoadClient, queues: string[], given: object = {}): Promise<string[]> {
  await client.sendAll(queues, 'queue.declare', (queue) => ({ queue, durable: true, arguments: tableFrom(given) }));
  return queues;
}

export async function fanOutTo(client: LoadClient, count: number, exchange = FANOUT.exchange): Promise<string[]> {
  const queues = await declareAll(client, namesOf(count));
  await client.sendAll(queues, 'queue.bind', (queue) => ({ queue, exchange }));
  return queues;
}

export async function publishAll(
  client: LoadClient,
  count: number,
  ...message: Parameters<LoadClient['publish']>
): Promise<void> {
  await client.repeat(count, () => client.publish(...message));
  await client.untilConfirmed();
}

/** Consumes and acknowledges until this many more have come. */
export async function consumeAll(client: LoadClient, queues: string[], count: number, prefetchCount = 100) {
  const end = client.delivered + count;
  client.onDelivery = ({ method: { deliveryTag } }) => {
    if (client.delivered <= end) client.send('basic.ack', { deliveryTag });
  };
  await client.call('basic.qos', { prefetchCount });
  await client.sendAll(queues, 'basic.consume', (queue) => ({ queue }));
  await client.until(() => client.delivered >= end);
}

export async function checkDepth(client: LoadClient, queue: string | undefined, expected: number): Promise<void> {
  const depth = await client.depthOf(queue as string);
  if (depth !== expected) throw new Error(`${queue} holds ${depth} messages, and should hold ${expected}`);
}

export async function callApi({ httpUrl }: Leveret, method: string, path: string, body?: object | string) {
  return fetch(`${httpUrl}/api${path}`, {
    method,
    headers: { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' },
    body: typeof body === 'object' ? JSON.stringify(body) : (body ?? null),
  });
}

/** As many policies and queues as asked for. Each queue's name matches one policy. */
export async function importPolicies(leveret: Leveret, policyCount: number, queueCount: number): Promise<void> {
  const definition = { 'max-length': 10 };
  const policies = namesOf(policyCount, 'team').map((name) => ({
    vhost: '/',
    name,
    pattern: `^${name}\\.`,
    definition,
  }));
  const queues = namesOf(queueCount).map((name, number) => ({
    vhost: '/',
    name: `team${number % policyCount}.${name}`,
  }));
  // An import is one atomic step, whose stall grows with its size.
  for (const [section, items] of Object.entries({ policies, queues })) {
    while (items.length > 0) {
      const response = await callApi(leveret, 'POST', '/definitions', { [section]: items.splice(0, 100) });
      if (!response.ok) throw new Error(await response.text());
    }
  }
}
