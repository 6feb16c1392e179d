import fc from 'fast-check';
import { expect, test } from 'vitest';
import { startTestBroker } from '../../../src/server/testing/index.ts';
import { apiOf, kit } from '../../support/kit.ts';

const [EXCHANGES, QUEUES] = [
  ['e0', 'e1', 'e2', 'e3'],
  ['q0', 'q1', 'q2'],
];
const keyOf = (...words: string[]) =>
  fc.array(fc.constantFrom(...words), { maxLength: 2 }).map((parts) => parts.join('.'));
const headers = fc.record({ a: fc.constantFrom(1, 'x'), b: fc.constant(1) }, { requiredKeys: [] });
const type = fc.constantFrom('direct', 'topic', 'headers', 'fanout', 'x-consistent-hash');
const exchange = fc.record({
  type,
  isDelayed: fc.boolean(),
  alternate: fc.option(fc.constantFrom(...EXCHANGES), { nil: undefined, freq: 2 }),
});
const binding = fc.record({
  source: fc.nat(EXCHANGES.length - 1),
  destination: fc.constantFrom(...EXCHANGES, ...QUEUES, ...QUEUES),
  key: keyOf('a', 'b', '*', '#'),
  wanted: headers,
  match: fc.constantFrom('all', 'any'),
});
const message = fc.record({
  to: fc.constantFrom(...EXCHANGES),
  key: keyOf('a', 'b'),
  headers,
  cc: fc.array(keyOf('a', 'b'), { maxLength: 1 }),
});

test('it agrees with real routing on generated topologies', async () => {
  let routed = 0;
  const topologies = [
    fc.array(exchange, { minLength: 4, maxLength: 4 }),
    fc.array(binding, { minLength: 4, maxLength: 12 }),
    fc.array(message, { minLength: 8 }),
  ];
  const agrees = fc.asyncProperty(...topologies, async (exchanges, bindings, messages) => {
    const definitions = {
      queues: QUEUES.map((name) => ({ name })),
      exchanges: exchanges.map(({ type, isDelayed, alternate }, index) => ({
        name: EXCHANGES[index],
        type: isDelayed ? 'x-delayed-message' : type,
        arguments: { 'x-delayed-type': type, 'alternate-exchange': alternate },
      })),
      bindings: bindings.map(({ source, destination, key, wanted, match }) => ({
        source: EXCHANGES[source],
        destination,
        destination_type: QUEUES.includes(destination) ? 'queue' : 'exchange',
        routing_key: exchanges[source].type === 'x-consistent-hash' ? '1' : key,
        arguments: { ...wanted, 'x-match': match },
      })),
    };
    const broker = await startTestBroker({ definitions });
    for (const { to, key, cc, ...rest } of messages) {
      const options = { headers: { ...rest.headers, CC: cc } };
      const before = broker.trace().length;
      await broker.publish(to, key, '', options);
      const reached = broker
        .trace()
        .slice(before)
        .flatMap(({ queue }) => queue ?? []);
      expect(broker.explain(to, key, options).queues).toEqual(reached);
      routed += reached.length;
    }
    await broker.close();
  });
  await fc.assert(agrees, { numRuns: 60 });
  expect(routed).toBeGreaterThan(200);
});

test.each([
  ['amq.direct', 'invoice', {}, 'invoices', {}, "the key is 'invoices', not 'invoice'"],
  ['amq.topic', 'order.*.eu', {}, 'order.paid.us', {}, "'order.*.eu' has 'eu' where the key has 'us'"],
  ['amq.topic', 'order.*', {}, 'order.paid.us', {}, "'order.*' needs 2 words, and the key has 3"],
  ['amq.topic', 'order.#.eu', {}, 'order.a.b.us', {}, "'order.#.eu' has 'eu' where the key has 'us'"],
  ['amq.topic', 'order.*.#', {}, 'order', {}, "'order.*.#' needs at least 2 words, and the key has 1"],
  [
    'amq.headers',
    '',
    { tons: 5, cold: true },
    '',
    { tons: '5' },
    "the header 'tons' is '5', not 5; the header 'cold' is missing",
  ],
])('%s, bound with %j %j, says why %j %j misses', async (exchange, pattern, wanted, key, headers, why) => {
  const { broker, client } = await kit();
  for (const queue of ['far', 'near']) await client.assertQueue(queue);
  await client.bindQueue('far', exchange, 'something.else.entirely.x', { a: 1, b: 2, c: 3 });
  await client.bindQueue('near', exchange, pattern, wanted);

  const { queues, misses } = broker.explain(exchange, key, { headers });

  expect([queues, misses[0]]).toEqual([[], { source: exchange, destination: 'near', why }]);
});

test.each([
  ['order.*.created', 'order.created', "'order.*.created' needs 3 words, and the key has 2"],
  ['order.europe.created', 'order.created', "'order.europe.created' needs 3 words, and the key has 2"],
  ['order.created', 'order.europe.created', "'order.created' needs 2 words, and the key has 3"],
  ['order.#.craeted', 'order.created', "'order.#.craeted' has 'craeted' where the key has 'created'"],
])('%s is nearer to %s than short patterns that share no word with it', async (pattern, key, why) => {
  const { broker, client } = await kit();
  await client.assertQueue('q');
  for (const other of ['user.#', 'offer.#', 'cart.#', 'mail.#', 'tax.#', '*', pattern])
    await client.bindQueue('q', 'amq.topic', other);

  expect(broker.explain('amq.topic', key).misses[0].why).toBe(why);
});

test('over HTTP it names each exchange on the way, and the bindings that matched', async () => {
  const { broker, client } = await kit({ httpPort: 0 });
  await client.assertExchange('front', 'direct', { alternateExchange: 'amq.topic' });
  await client.assertQueue('jobs');
  for (const pattern of ['a.*', 'b.*', '#']) await client.bindQueue('jobs', 'amq.topic', pattern);

  expect((await apiOf(broker)('POST', '/exchanges/%2F/front/explain', { routing_key: 'a.1' })).json).toMatchObject({
    queues: ['jobs'],
    steps: [
      { exchange: 'front', outcome: 'alternate', alternate: 'amq.topic', bindings: [] },
      { exchange: 'amq.topic', outcome: 'matched', bindings: [{ routing_key: 'a.*' }, { routing_key: '#' }] },
    ],
    misses: [{ routing_key: 'b.*' }],
  });
  expect(broker.explain('', 'job').misses).toMatchObject([{ destination: 'jobs' }]);
});
