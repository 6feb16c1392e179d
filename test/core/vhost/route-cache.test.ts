import fc from 'fast-check';
import { expect, test } from 'vitest';
import { draftMessage } from '../../../src/message/admission.ts';
import { field, tableOf } from '../../../src/message/field.ts';
import { operatedStage } from '../../support/operated.ts';

const QUEUES = ['a', 'b'];
const EXCHANGES = {
  direct: { type: 'direct' },
  fanout: { type: 'fanout' },
  headers: { type: 'headers' },
  spare: { type: 'fanout' },
  hashed: { type: 'x-consistent-hash', arguments: { 'hash-property': 'message_id' } },
  delayed: { type: 'x-delayed-message', arguments: { 'x-delayed-type': 'fanout' } },
};
const PROPERTIES = [
  {},
  { messageId: 'one' },
  { messageId: 'two' },
  { headers: tableOf({ kind: field.string('a') }) },
  { headers: tableOf({ 'x-delay': field.long(1000) }) },
  { headers: tableOf({ CC: field.array([field.string('1')]) }) },
];

const queue = fc.constantFrom(...QUEUES);
const exchange = fc.constantFrom(...Object.keys(EXCHANGES));
const destination = fc.oneof(
  queue.map((name) => `q/${name}`),
  exchange.map((name) => `e/${name}`),
);
const declaring = (name: string) => ['PUT', `/exchanges/%2F/${name}`, EXCHANGES[name]];

/** A request that may change where the watched exchange leads. */
function changeAround(watched: string) {
  const binding = fc.tuple(fc.oneof(fc.constant(watched), exchange), destination);
  const wanted = (from: string) => ({ routing_key: '1', arguments: from === 'headers' ? { kind: 'a' } : {} });
  return fc.oneof(
    { arbitrary: queue.map((name) => ['PUT', `/queues/%2F/${name}`, {}]), weight: 2 },
    queue.map((name) => ['DELETE', `/queues/%2F/${name}`]),
    { arbitrary: exchange.map(declaring), weight: 2 },
    exchange.map((name) => ['DELETE', `/exchanges/%2F/${name}`]),
    { arbitrary: binding.map(([from, to]) => ['POST', `/bindings/%2F/e/${from}/${to}`, wanted(from)]), weight: 4 },
    { arbitrary: binding.map(([from, to]) => ['DELETE', `/bindings/%2F/e/${from}/${to}/1`]), weight: 4 },
    exchange.map((name) => ['PUT', '/policies/%2F/p', { pattern: '.*', definition: { 'alternate-exchange': name } }]),
    fc.constant(['DELETE', '/policies/%2F/p']),
  );
}

const trial = fc.oneof(fc.tuple(fc.constant(''), queue, fc.array(changeAround('direct'))), {
  arbitrary: exchange.chain((name) =>
    fc.tuple(
      fc.constant(name),
      fc.constant('1'),
      fc.array(changeAround(name)).map((changes) => [declaring(name), ...changes]),
    ),
  ),
  weight: 4,
});

test('a cached route is the one that routing finds, after any change and for any message', async () => {
  const operated = await operatedStage();
  const { dispatcher, exchanges } = operated.core.vhost('/');

  await fc.assert(
    fc.asyncProperty(trial, async ([name, key, changes]) => {
      for (const [verb, path, body] of changes) {
        const before = exchanges.get(name);
        if (before) dispatcher.route(before, draftMessage(name, key, {}));
        // Many changes name something that is missing, and are refused.
        await operated.api(verb, path, body).catch((error) => expect(error.message).toMatch(/^40[045] /));

        const first = exchanges.get(name);
        for (const message of first ? PROPERTIES.map((properties) => draftMessage(name, key, properties)) : []) {
          const [cached, fresh] = [dispatcher.route(first, message), dispatcher.routeAfresh(first, message)];
          expect(cached.map((sink) => fresh.indexOf(sink))).toEqual([...fresh.keys()]);
        }
      }
    }),
    { numRuns: 80 },
  );
});

test('a reply address that has closed leads to its consumer no more', async () => {
  const vhost = (await operatedStage()).core.vhost('/');
  let replies = 0;
  const message = draftMessage(
    '',
    vhost.replies.open(() => replies++),
    {},
  );
  const send = () =>
    vhost.dispatcher.enqueue(message, vhost.dispatcher.route(vhost.exchange(''), message), 0, undefined);
  send();

  vhost.replies.close(message.routingKey);
  send();

  expect(replies).toBe(1);
});
