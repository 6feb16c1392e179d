// Shapes in which consumers hold much, or are many.
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../compat/cluster/until.ts';
import { tableFrom } from '../../src/message/plain.ts';
import { bodyOf, checkDepth, declareAll, namesOf, publishAll, type Shape } from './shape.ts';

const TO_Q = { routingKey: 'q' };

export const CONSUMER_SHAPES: Shape[] = [
  {
    name: 'no-prefetch',
    description: 'A consumer with no prefetch and no acks, on 1500000 messages',
    async run({ client, scaled }) {
      const [publisher, consumer, count] = [await client(), await client(), scaled(1_500_000)];
      await declareAll(publisher, ['q']);
      await publishAll(publisher, count, TO_Q, bodyOf(16));
      await consumer.call('basic.consume', { queue: 'q' });
      for (let before = -1; before < consumer.delivered; await sleep(500)) before = consumer.delivered;
      const held = consumer.delivered;
      consumer.onDelivery = ({ method: { deliveryTag } }) => {
        if (deliveryTag % 1000 === 0) consumer.send('basic.ack', { deliveryTag, multiple: true });
      };
      consumer.send('basic.ack', { deliveryTag: held, multiple: true });
      await consumer.until(() => consumer.delivered === count);
      return `it got ${held} before it had to ack`;
    },
  },
  {
    name: 'lingering',
    description: '40000 × 16 B linger amid messages of 2700 B that pass',
    async run({ client, scaled }) {
      const [publisher, consumer, count] = [await client(), await client(), scaled(40_000)];
      const [small, large] = [bodyOf(16), bodyOf(2700)];
      await declareAll(publisher, ['q', 'passing']);
      await consumer.call('basic.consume', { queue: 'passing', noAck: true });
      await publisher.repeat(4 * count, (number) =>
        number % 4 === 0 ? publisher.publish(TO_Q, small, {}) : publisher.publish({ routingKey: 'passing' }, large, {}),
      );
      await consumer.until(() => consumer.delivered === 3 * count);
      await checkDepth(publisher, 'q', count);
    },
  },
  {
    name: 'leaving',
    description: '30000 consumers of one queue leave at once',
    async run({ client, scaled, startCounting }) {
      const consumer = await client();
      await declareAll(consumer, ['q']);
      await consumer.sendAll(namesOf(scaled(30_000)), 'basic.consume', (consumerTag) => ({ queue: 'q', consumerTag }));
      await startCounting();
      await consumer.call('channel.close');
    },
  },
  {
    name: 'rejects',
    description: '100000 unacknowledged × 2 KB are rejected in shuffled order, to a dead-letter exchange',
    async run({ client, scaled, startCounting }) {
      const [consumer, count] = [await client(), scaled(100_000)];
      await declareAll(consumer, ['q'], { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' });
      await declareAll(consumer, ['dead']);
      await publishAll(consumer, count, TO_Q, bodyOf(2000));
      await consumer.call('basic.consume', { queue: 'q' });
      await consumer.until(() => consumer.delivered === count);
      await startCounting();
      // A multiplier that shares no factor with the count visits every tag once.
      await consumer.repeat(count, (number) =>
        consumer.send('basic.reject', { deliveryTag: 1 + ((number * 61_803) % count) }),
      );
      await until('all are dead', async () => (await consumer.depthOf('dead')) === count, 600_000);
    },
  },
  {
    name: 'readers',
    description: '200 readers of a stream of 20000 × 256 B',
    async run({ client, scaled, startCounting }) {
      const [publisher, count] = [await client(), 20_000];
      await declareAll(publisher, ['q'], { 'x-queue-type': 'stream' });
      await publishAll(publisher, count, TO_Q, bodyOf(256));
      const readers = await Promise.all(namesOf(scaled(200)).map(() => client()));
      await startCounting();
      await Promise.all(
        readers.map(async (reader) => {
          reader.onDelivery = ({ method: { deliveryTag } }) => {
            if (deliveryTag % 100 === 0) reader.send('basic.ack', { deliveryTag, multiple: true });
          };
          await reader.call('basic.qos', { prefetchCount: 200 });
          await reader.call('basic.consume', { queue: 'q', arguments: tableFrom({ 'x-stream-offset': 'first' }) });
          await reader.until(() => reader.delivered === count);
        }),
      );
    },
  },
];
