// Each broker may hash a key to a different queue, so these scenarios check only stability and shares.
import { field, tableOf } from '../../../src/message/field.ts';
import type { Properties } from '../../../src/message/generated/properties.ts';
import type { WireClient } from '../../wire-client.ts';
import type { Client, Options } from '../harness/client.ts';
import { scenario } from '../harness/scenario.ts';

const MESSAGES = 200;
const QUEUES = ['a', 'b', 'c'];

type Message = (index: number) => Properties & { key?: string };
/** The queues that each message reached. */
type Placement = string[][];

const byKey: Message = (index) => ({ key: `key-${index}` });

function ring(client: Client, weights: Record<string, number>, options?: Options): Client {
  client.exchange('x', 'x-consistent-hash', options);
  for (const queue of QUEUES) client.queue(queue);
  for (const [queue, weight] of Object.entries(weights)) client.bind(queue, 'x', String(weight));
  return client;
}

async function place(wire: WireClient, channel: number, message: Message): Promise<Placement> {
  const placement: Placement = Array.from({ length: MESSAGES }, () => []);
  for (const index of placement.keys()) {
    const { key = '', ...properties } = message(index);
    wire.publish(channel, { exchange: 'x', routingKey: key }, String(index), properties);
  }
  for (const queue of QUEUES) {
    // The count comes from a get, because RabbitMQ lets a passive declare overtake the publishes.
    const first = await wire.call(channel, 'basic.get', { queue, noAck: true });
    if (first.method.name !== 'basic.get-ok') continue;
    const gets = Array.from({ length: first.method.messageCount }, () => ({ queue, noAck: true }));
    for (const get of gets) wire.send(channel, 'basic.get', get);
    await wire.until(() => wire.inbox.length >= gets.length);
    for (const { body } of [first, ...wire.inbox.splice(0)]) placement[Number(body)]?.push(queue);
  }
  return placement;
}

function spread(client: Client, what: string, message: Message): void {
  client.observe(`publishes ${MESSAGES} messages ${what}, twice`, async (wire, channel) => {
    const first = await place(wire, channel, message);
    const isStable = String(first) === String(await place(wire, channel, message));
    const copies = [...new Set(first.map((queues) => queues.length))];
    return `copies of each: ${copies}; queues used: ${new Set(first.flat()).size}; the same both times: ${isStable}`;
  });
}

function shareOf(client: Client, queue: string, [least, most]: [number, number]): void {
  client.observe(`publishes ${MESSAGES} keys`, async (wire, channel) => {
    const received = (await place(wire, channel, byKey)).flat().filter((name) => name === queue);
    const percent = (100 * received.length) / MESSAGES;
    return `${queue} has ${percent >= least && percent <= most ? `${least} to ${most}` : percent}%`;
  });
}

export const consistentHash = [
  scenario('the binding key is a weight', ({ client }) => {
    ring(client, {}).publish('x', 'k', 'no bindings', { mandatory: true });
    for (const weight of ['0', '-1', 'heavy', '', '1.5', ' 1', '+2', '03']) client.bind('a', 'x', weight);
    client.unbind('b', 'x', 'heavy');
  }),

  scenario('each key goes to one queue, stably', ({ client }) => {
    spread(ring(client, { a: 1, b: 1, c: 1 }), 'with different keys', byKey);
    spread(client, 'with one key', (index) => ({ key: 'k', messageId: `${index}` }));
  }),

  scenario('shares follow the weights', ({ client }) => {
    shareOf(ring(client, { a: 1, b: 3 }), 'b', [63, 87]);
  }),

  scenario('a second binding of a queue adds no weight', ({ client }) => {
    shareOf(ring(client, { a: 1, b: 1 }).bind('b', 'x', '20'), 'b', [35, 65]);
  }),

  scenario('adding a queue moves keys only to that queue', ({ client }) => {
    ring(client, { a: 1, b: 1 }).observe('publishes before and after binding c', async (wire, channel) => {
      const before = (await place(wire, channel, byKey)).flat();
      await wire.call(channel, 'queue.bind', { queue: 'c', exchange: 'x', routingKey: '1' });
      const moved = (await place(wire, channel, byKey)).flat().filter((queue, index) => queue !== before[index]);
      return `keys moved to ${[...new Set(moved)].sort()}; fewer than half of them: ${moved.length < MESSAGES / 2}`;
    });
  }),

  scenario('an unbound or deleted queue gets no more', ({ client }) => {
    ring(client, { a: 1, b: 2, c: 1 }).unbind('a', 'x', '1').deleteQueue('b').queue('b');
    shareOf(client, 'c', [100, 100]);
  }),

  scenario('hashing a header', ({ client }) => {
    ring(client, { a: 1, b: 1, c: 1 }, { 'hash-header': 'h' });
    spread(client, 'with different headers', (index) => ({ headers: tableOf({ h: field.string(`${index}`) }) }));
    spread(client, 'with different integers', (index) => ({ headers: tableOf({ h: field.long(index) }) }));
    spread(client, 'with different keys and no header', byKey);
  }),

  ...Object.entries<Message>({
    message_id: (index) => ({ messageId: `${index}` }),
    correlation_id: (index) => ({ correlationId: `${index}` }),
    timestamp: (index) => ({ timestamp: BigInt(index) }),
  }).map(([property, message]) =>
    scenario(`hashing ${property}`, ({ client }) => {
      spread(ring(client, { a: 1, b: 1, c: 1 }, { 'hash-property': property }), 'that differ in it', message);
      spread(client, 'with different keys and without it', byKey);
    }),
  ),

  scenario('what cannot be hashed', ({ client }) => {
    client.exchange('x', 'x-consistent-hash', { 'hash-header': 'h', 'hash-property': 'message_id' });
    client.exchange('x', 'x-consistent-hash', { 'hash-property': 'app_id' });
  }),
];
