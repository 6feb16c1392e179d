import { expect, onTestFinished, test, vi } from 'vitest';
import type { Fields, WireClient } from '../../../../compat/wire-client.ts';
import { field, tableOf } from '../../../../src/message/field.ts';
import type { Clock } from '../../../../src/runtime/clock.ts';
import { stageWithBystander } from './bystander.ts';

/** More than the calls that fit on Node's stack. */
const EXCHANGES = 15_000;
/** Each death rewrites the history of all before it, so this chain is short, and its test measures the stack instead. */
const QUEUES = 100;

const link = (index: number) => `link ${index}`;

function declareExchanges(client: WireClient, fieldsOf: (index: number) => Fields<'exchange.declare'>): void {
  for (let index = 0; index <= EXCHANGES; index++) {
    client.send(1, 'exchange.declare', { exchange: link(index), type: 'fanout', nowait: true, ...fieldsOf(index) });
  }
}

function bindEachToNext(client: WireClient): void {
  for (let index = 0; index < EXCHANGES; index++) {
    client.send(1, 'exchange.bind', { source: link(index), destination: link(index + 1), nowait: true });
  }
}

async function bindQueueToLast(client: WireClient): Promise<void> {
  await client.call(1, 'queue.declare', { queue: 'end' });
  await client.call(1, 'queue.bind', { queue: 'end', exchange: link(EXCHANGES) });
}

/** Follows how deep the stack gets, at each reading of the clock. */
function watchStack(clock: Clock) {
  const [{ stackTraceLimit }, nowMs, stack] = [Error, clock.nowMs.bind(clock), { deepest: 0 }];
  Error.stackTraceLimit = Infinity;
  const spy = vi.spyOn(clock, 'nowMs').mockImplementation(() => {
    stack.deepest = Math.max(stack.deepest, String(new Error().stack).split('\n').length);
    return nowMs();
  });
  onTestFinished(() => {
    Error.stackTraceLimit = stackTraceLimit;
    spy.mockRestore();
  });
  return stack;
}

test(`a message goes round a ring of ${EXCHANGES} bound exchanges, once`, async () => {
  const broker = await stageWithBystander();
  const client = await broker.wire();
  declareExchanges(client, () => ({}));
  bindEachToNext(client);
  await client.call(1, 'exchange.bind', { source: link(EXCHANGES), destination: link(0) });
  await bindQueueToLast(client);

  client.publish(1, { exchange: link(0) }, 'far');

  const { method, body } = await client.call(1, 'basic.get', { queue: 'end' });
  expect([method, String(body)]).toMatchObject([{ messageCount: 0 }, 'far']);
  await broker.expectBystanderGoesOn();
});

test(`a message falls through ${EXCHANGES} alternate exchanges`, async () => {
  const broker = await stageWithBystander();
  const client = await broker.wire();
  declareExchanges(client, (index) => ({
    arguments: tableOf({ 'alternate-exchange': field.string(link(index + 1)) }),
  }));
  await bindQueueToLast(client);

  client.publish(1, { exchange: link(0) }, 'far');

  expect(String((await client.call(1, 'basic.get', { queue: 'end' })).body)).toBe('far');
  await broker.expectBystanderGoesOn();
});

test(`deleting a queue takes ${EXCHANGES} auto-delete exchanges with it`, async () => {
  const broker = await stageWithBystander();
  const client = await broker.wire();
  declareExchanges(client, () => ({ autoDelete: true }));
  bindEachToNext(client);
  await bindQueueToLast(client);
  const lookUpFirst = async () =>
    (await client.call(1, 'exchange.declare', { exchange: link(0), passive: true })).method;
  expect(await lookUpFirst()).toMatchObject({ name: 'exchange.declare-ok' });

  await client.call(1, 'queue.delete', { queue: 'end' });

  expect(await lookUpFirst()).toMatchObject({ replyCode: 404 });
  await broker.expectBystanderGoesOn();
});

test(`a message is dead-lettered through ${QUEUES} queues, by expiry and by length in turn`, async () => {
  const broker = await stageWithBystander();
  const client = await broker.wire();
  for (let index = 0; index < QUEUES; index++) {
    const passOn = tableOf({
      [index % 2 ? 'x-message-ttl' : 'x-max-length']: field.long(0),
      'x-dead-letter-exchange': field.string(''),
      'x-dead-letter-routing-key': field.string(link(index + 1)),
    });
    client.send(1, 'queue.declare', { queue: link(index), nowait: true, arguments: passOn });
  }
  await client.call(1, 'queue.declare', { queue: link(QUEUES) });
  const stack = watchStack(broker.clock);

  client.publish(1, { routingKey: link(0) }, 'far');

  await client.call(1, 'basic.consume', { queue: link(QUEUES) });
  const { properties, body } = await client.expect(1, 'basic.deliver');
  expect(String(body)).toBe('far');
  expect(properties?.headers?.get('x-death')?.value).toHaveLength(QUEUES);
  expect(stack.deepest).toBeGreaterThan(0);
  expect(stack.deepest).toBeLessThan(QUEUES);
  await broker.expectBystanderGoesOn();
});
