import { expect, test } from 'vitest';
import { type Fields, WireClient } from '../../compat/wire-client.ts';
import type { Right } from '../../src/auth/rights.ts';
import { field, tableOf } from '../../src/message/field.ts';
import type { Properties } from '../../src/message/generated/properties.ts';
import type { MethodName } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { literally } from '../../src/runtime/pattern/pattern.ts';
import { operatedStage } from '../support/operated.ts';

type Operation = (client: WireClient) => ReturnType<WireClient['call']>;
type Need = `${Right} ${'queue' | 'exchange'} ${string}`;

const RIGHTS = ['configure', 'write', 'read'] as const;
const NO_RIGHTS = { configure: '', write: '', read: '' };

const call =
  <Name extends MethodName>(name: Name, fields: Fields<Name>): Operation =>
  (client) =>
    client.call(1, name, fields);

/** A publish has no reply, so another method follows it. */
const publish =
  (exchange: string, routingKey: string, properties: Properties = {}): Operation =>
  (client) => {
    client.publish(1, { exchange, routingKey }, 'hay', properties);
    return client.call(1, 'basic.qos');
  };

const naming = (key: string, exchange: string) => tableOf({ [key]: field.string(exchange) });
const copying = (header: string, key: string) => ({ headers: tableOf({ [header]: field.array([field.string(key)]) }) });

async function barn(tags: string[] = []) {
  const broker = await operatedStage({
    definitions: {
      queues: [{ name: 'stall' }],
      exchanges: [
        { name: 'chute', type: 'topic' },
        { name: 'trough', type: 'direct' },
      ],
    },
  });
  await broker.addUser('ada', {}, tags);
  /** On a new connection. Gives `allowed`, or the code and text that closed the channel. */
  const attempt = async (operation: Operation) => {
    const client = await WireClient.open(broker.urlFor('ada'));
    await client.call(1, 'channel.open');
    const { method } = await operation(client);
    client.socket.destroy();
    return 'replyText' in method ? `${method.name} ${method.replyCode} ${method.replyText}` : 'allowed';
  };
  return Object.assign(broker, { attempt });
}

const refusal = (right: string, subject: string) =>
  `channel.close 403 ACCESS_REFUSED - ${right} access to ${subject} in vhost '/' refused for user 'ada'`;

/** What each needs, in the order in which it is checked. */
const OPERATIONS: [name: string, operation: Operation, needs: Need[]][] = [
  ['declaring an exchange', call('exchange.declare', { exchange: 'new', type: 'direct' }), ['configure exchange new']],
  [
    'declaring an exchange again',
    call('exchange.declare', { exchange: 'trough', type: 'direct', durable: true }),
    ['configure exchange trough'],
  ],
  [
    'declaring an exchange with an alternate',
    call('exchange.declare', { exchange: 'new', type: 'direct', arguments: naming('alternate-exchange', 'trough') }),
    ['configure exchange new', 'read exchange new', 'write exchange trough'],
  ],
  ['checking an exchange', call('exchange.declare', { exchange: 'trough', passive: true }), []],
  ['deleting an exchange', call('exchange.delete', { exchange: 'trough' }), ['configure exchange trough']],
  ['declaring a queue', call('queue.declare', { queue: 'new' }), ['configure queue new']],
  ['declaring a queue again', call('queue.declare', { queue: 'stall', durable: true }), ['configure queue stall']],
  [
    'declaring a queue that dead-letters',
    call('queue.declare', { queue: 'new', arguments: naming('x-dead-letter-exchange', '') }),
    ['configure queue new', 'read queue new', 'write exchange amq.default'],
  ],
  ['checking a queue', call('queue.declare', { queue: 'stall', passive: true }), []],
  ['deleting a queue', call('queue.delete', { queue: 'stall' }), ['configure queue stall']],
  ['deleting a queue that is not there', call('queue.delete', { queue: 'gone' }), ['configure queue gone']],
  ...(['bind', 'unbind'] as const).flatMap((verb): typeof OPERATIONS => [
    [
      `${verb}ing a queue`,
      call(`queue.${verb}`, { queue: 'stall', exchange: 'chute' }),
      ['write queue stall', 'read exchange chute'],
    ],
    [
      `${verb}ing an exchange`,
      call(`exchange.${verb}`, { destination: 'trough', source: 'chute' }),
      ['write exchange trough', 'read exchange chute'],
    ],
  ]),
  ['publishing', publish('trough', 'stall'), ['write exchange trough']],
  ['publishing to the default exchange', publish('', 'stall'), ['write exchange amq.default']],
  ['getting', call('basic.get', { queue: 'stall' }), ['read queue stall']],
  ['consuming', call('basic.consume', { queue: 'stall' }), ['read queue stall']],
  ['consuming direct replies', call('basic.consume', { queue: 'amq.rabbitmq.reply-to', noAck: true }), []],
  ['purging', call('queue.purge', { queue: 'stall' }), ['read queue stall']],
  ['setting a prefetch', call('basic.qos', { prefetchCount: 1 }), []],
  ['asking for confirms', call('confirm.select', {}), []],
  ['starting a transaction', call('tx.select', {}), []],
];

test.each(OPERATIONS)('%s needs just the rights that RabbitMQ asks for', async (_, operation, needs) => {
  const broker = await barn();
  const parts = needs.map((need) => need.split(' ') as [Right, string, string]);
  const patterns = (toPattern: (names: string[]) => string, given: typeof parts) =>
    Object.fromEntries(
      RIGHTS.map((right) => [right, toPattern(given.flatMap(([of, , name]) => (of === right ? literally(name) : [])))]),
    );

  // Everything but this need and those after it, so that the order shows too.
  for (const [index, [right, kind, name]] of parts.entries()) {
    await broker.permit(
      'ada',
      patterns((names) => `^(?!(${names.join('|')})$)`, parts.slice(index)),
    );
    expect(await broker.attempt(operation)).toBe(refusal(right, `${kind} '${name}'`));
  }

  await broker.permit(
    'ada',
    patterns((names) => names.map((name) => `^${name}$`).join('|'), parts),
  );
  expect(await broker.attempt(operation)).toBe('allowed');
});

test('a refusal does not tell what exists', async () => {
  const broker = await barn();
  await broker.permit('ada', NO_RIGHTS);

  expect(await broker.attempt(call('basic.get', { queue: 'gone' }))).toBe(refusal('read', "queue 'gone'"));
  expect(await broker.attempt(publish('gone', ''))).toBe(refusal('write', "exchange 'gone'"));
});

test('a server-named queue is checked under its generated name, by an unanchored pattern', async () => {
  const broker = await barn();
  const declare = call('queue.declare', { exclusive: true });

  await broker.permit('ada', { configure: '^gen-' });
  expect(await broker.attempt(declare)).toMatch(/403 ACCESS_REFUSED - configure access to queue 'amq\.gen-/);
  await broker.permit('ada', { configure: 'gen-' });
  expect(await broker.attempt(declare)).toBe('allowed');
});

test('topic permissions hold for every key of a publish or a binding, on their exchange alone', async () => {
  const broker = await barn();
  for (const exchange of ['chute', 'trough']) {
    await broker.api('PUT', '/topic-permissions/%2F/ada', { exchange, write: '^{username}\\.', read: '^news' });
  }
  const refused = (right: string, key: string) => refusal(right, `topic '${key}' in exchange 'chute'`);
  const toQueue = (routingKey: string) => ({ queue: 'stall', exchange: 'chute', routingKey });
  const toExchange = (routingKey: string) => ({ destination: 'trough', source: 'chute', routingKey });
  const cases: [Operation, string][] = [
    [publish('chute', 'ada.oats'), 'allowed'],
    [publish('chute', 'bo.oats'), refused('write', 'bo.oats')],
    [publish('chute', 'ada.oats', copying('CC', 'bo.cc')), refused('write', 'bo.cc')],
    [publish('chute', 'ada.oats', copying('BCC', 'bo.bcc')), refused('write', 'bo.bcc')],
    [publish('amq.topic', 'bo.oats'), 'allowed'],
    [publish('trough', 'bo.oats'), 'allowed'],
    [call('queue.bind', toQueue('news.#')), 'allowed'],
    [call('queue.bind', toQueue('#')), refused('read', '#')],
    [call('queue.unbind', toQueue('#')), refused('read', '#')],
    [call('exchange.bind', toExchange('#')), refused('read', '#')],
    [call('exchange.unbind', toExchange('#')), refused('read', '#')],
  ];

  for (const [operation, outcome] of cases) expect(await broker.attempt(operation)).toBe(outcome);

  await broker.api('DELETE', '/topic-permissions/%2F/ada');
  expect(await broker.attempt(publish('chute', 'bo.oats'))).toBe('allowed');
});

test("a user's name in a topic permission is no pattern", async () => {
  const broker = await operatedStage();
  await broker.addUser('a.a');
  await broker.api('PUT', '/topic-permissions/%2F/a.a', { exchange: 'amq.topic', write: '', read: '^{username}$' });
  const client = await broker.logIn('a.a');
  await client.assertQueue('mine');

  await client.bindQueue('mine', 'amq.topic', 'a.a');
  await expect(client.bindQueue('mine', 'amq.topic', 'ada')).rejects.toThrow('403');
});

test.each([
  [[], 'ada', true],
  [[], 'bo', false],
  [[], '', false],
  [['administrator'], 'bo', false],
  [['impersonator'], 'bo', true],
])('ada, with the tags %j, may give the user-id %j: %s', async (tags, userId, isAllowed) => {
  const broker = await barn(tags);
  const refused = `channel.close 406 PRECONDITION_FAILED - user_id property set to '${userId}' but authenticated user was 'ada'`;

  expect(await broker.attempt(publish('', 'stall', { userId }))).toBe(isAllowed ? 'allowed' : refused);
});
