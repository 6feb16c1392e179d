// Shapes in which one message, or one step, reaches many queues.
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../compat/cluster/until.ts';
import { tableFrom } from '../../src/message/plain.ts';
import { PERSISTENT } from '../load-client.ts';
import { untilWritesEnd } from '../process-stats.ts';
import {
  bodyOf,
  checkDepth,
  consumeAll,
  declareAll,
  FANOUT,
  fanOutTo,
  importPolicies,
  namesOf,
  publishAll,
  type Shape,
} from './shape.ts';

const fanout = (name: string, messages: number, bytes: number, width: number): Shape => ({
  name,
  description: `${messages} × ${bytes} B to ${width} queues`,
  async run({ client, scaled, startCounting }) {
    const publisher = await client();
    const queues = await fanOutTo(publisher, scaled(width));
    await startCounting();
    await publishAll(publisher, messages, FANOUT, bodyOf(bytes));
    await checkDepth(publisher, queues.at(-1), messages);
  },
});

export const WIDE_SHAPES: Shape[] = [
  fanout('burst', 3000, 16, 10_000),
  { ...fanout('fanout', 200, 4000, 1000), runsOnRabbitMQ: true },
  {
    name: 'expiry',
    description: '40000 messages expire during a stop, and dead-letter to 200 queues',
    async run({ client, scaled, leveret, startCounting }) {
      const [count, ttlMs] = [40_000, 3000];
      const before = await client();
      const queues = await fanOutTo(before, scaled(200));
      await declareAll(before, ['expiring'], { 'x-message-ttl': ttlMs, 'x-dead-letter-exchange': FANOUT.exchange });
      await publishAll(before, count, { routingKey: 'expiring' }, bodyOf(16));
      await startCounting();
      await leveret.restart(() => sleep(ttlMs));
      const after = await client();
      await checkDepth(after, 'expiring', 0);
      await checkDepth(after, queues.at(-1), count);
    },
  },
  {
    name: 'delays',
    description: '1024 delayed messages fall due together, for 4000 queues',
    async run({ client, scaled, leveret, startCounting }) {
      const [count, delayMs, exchange] = [1024, 2000, 'later'];
      const before = await client();
      const type = { type: 'x-delayed-message', arguments: tableFrom({ 'x-delayed-type': 'fanout' }) };
      await before.call('exchange.declare', { exchange, durable: true, ...type });
      const queues = await fanOutTo(before, scaled(4000), exchange);
      await publishAll(before, count, { exchange }, bodyOf(16), {
        ...PERSISTENT,
        headers: tableFrom({ 'x-delay': delayMs }),
      });
      await startCounting();
      await leveret.restart(() => sleep(delayMs));
      const after = await client();
      await until('all have arrived', async () => (await after.depthOf(queues.at(-1) as string)) === count, 600_000);
    },
  },
  {
    name: 'backlogs',
    description: '1000 queues × 4000 × 16 B, a restart, and a consumer on each with a prefetch of 1',
    async run({ client, scaled, restart, startCounting }) {
      const before = await client();
      const queues = await fanOutTo(before, scaled(1000));
      await publishAll(before, 4000, FANOUT, bodyOf(16));
      await startCounting();
      await restart();
      await consumeAll(await client(), queues, 200 * queues.length, 1);
    },
  },
  {
    name: 'large-body',
    description: 'One 8 MiB message waits in 200 queues, whose consumers connect after a restart',
    runsOnRabbitMQ: true,
    async run({ client, scaled, restart, startCounting }) {
      const before = await client();
      const queues = await fanOutTo(before, scaled(200));
      await publishAll(before, 1, FANOUT, bodyOf(8 * 2 ** 20));
      await restart();
      await startCounting();
      const consumers = await Promise.all(queues.map(() => client()));
      await Promise.all(consumers.map((consumer, number) => consumeAll(consumer, queues.slice(number, number + 1), 1)));
    },
  },
  {
    name: 'large-publishers',
    description: '40 connections publish 2 × 15 MiB each at once',
    async run({ client, scaled }) {
      const publishers = await Promise.all(namesOf(scaled(40)).map(() => client()));
      const body = bodyOf(15 * 2 ** 20);
      await declareAll(publishers[0], ['q']);
      await Promise.all(publishers.map((publisher) => publishAll(publisher, 2, { routingKey: 'q' }, body)));
    },
  },
  {
    name: 'deletes',
    description: '200 × 10 KB in 500 queues, which are deleted one by one',
    async run({ client, scaled, leveret, startCounting }) {
      const publisher = await client();
      const queues = await fanOutTo(publisher, scaled(500));
      await publishAll(publisher, 200, FANOUT, bodyOf(10_000));
      await startCounting();
      for (const queue of queues) await publisher.call('queue.delete', { queue });
      await untilWritesEnd(leveret.pid);
    },
  },
  {
    name: 'churn',
    description: '20000 durable queues are declared, used and deleted',
    async run({ client, scaled, leveret }) {
      const publisher = await client();
      const queues = await declareAll(publisher, namesOf(scaled(20_000)));
      await publisher.repeat(queues.length, (number) => publisher.publish({ routingKey: queues[number] }, bodyOf(100)));
      await publisher.untilConfirmed();
      await publisher.sendAll(queues, 'queue.delete', (queue) => ({ queue }));
      const startMs = performance.now();
      await untilWritesEnd(leveret.pid);
      return `its writes ended ${((performance.now() - startMs) / 1000).toFixed(1)} s later`;
    },
  },
  {
    name: 'headers',
    description: '1000 messages to an exchange with 100000 header bindings',
    async run({ client, scaled, startCounting }) {
      const [publisher, exchange] = [await client(), 'amq.headers'];
      const headersOf = (tenant: string) => tableFrom({ region: 'north', tenant });
      const tenants = namesOf(scaled(100_000), 't');
      await declareAll(publisher, ['q']);
      await publisher.sendAll(tenants, 'queue.bind', (tenant) => ({
        queue: 'q',
        exchange,
        arguments: headersOf(tenant),
      }));
      await startCounting();
      await publishAll(publisher, 1000, { exchange }, bodyOf(16), { headers: headersOf(tenants.at(-1) as string) });
      await checkDepth(publisher, 'q', 1000);
    },
  },
  {
    name: 'policies',
    description: 'A start with 1500 policies and 1500 queues',
    async run({ scaled, leveret, startCounting }) {
      await importPolicies(leveret, scaled(1500), scaled(1500));
      await startCounting();
      await leveret.restart();
    },
  },
];
