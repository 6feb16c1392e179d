import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { PERSISTENT } from '../../../bench/load-client.ts';
import {
  bodyOf,
  checkDepth,
  declareAll,
  FANOUT,
  fanOutTo,
  namesOf,
  publishAll,
} from '../../../bench/overload/shape.ts';
import { tableFrom } from '../../../src/message/plain.ts';
import { loadStage } from '../../support/load.ts';

const UNITS_PER_TURN = 2000;
/** Each of these shapes is over a hundred turns' worth. A turn may overrun by one step and a slice for new input. */
const MAX_UNITS = 3 * UNITS_PER_TURN;
const WIDTH = 100;

async function withFanout(exchange = FANOUT.exchange) {
  const broker = await loadStage({ unitsPerTurn: UNITS_PER_TURN });
  const client = await broker.load();
  const delayed = { type: 'x-delayed-message', arguments: tableFrom({ 'x-delayed-type': 'fanout' }) };
  await client.call('exchange.declare', { exchange: 'later', durable: true, ...delayed });
  return { broker, client, last: (await fanOutTo(client, WIDTH, exchange)).at(-1) };
}

test('a burst to many queues takes turns', async () => {
  const { broker, client, last } = await withFanout();

  await publishAll(client, 1000, FANOUT, bodyOf(16));

  await checkDepth(client, last, 1000);
  expect(broker.store.scheduler.peakUnits).toBeLessThan(MAX_UNITS);
});

test('messages that expired during a stop are dead-lettered in turns', async () => {
  const { broker, client, last } = await withFanout();
  await declareAll(client, ['expiring'], { 'x-message-ttl': 1000, 'x-dead-letter-exchange': FANOUT.exchange });
  await publishAll(client, 1000, { routingKey: 'expiring' }, bodyOf(16));

  await broker.restart(() => broker.clock.advance(1000));
  await broker.advance(0);

  await checkDepth(await broker.load(), last, 1000);
  expect(broker.store.scheduler.peakUnits).toBeLessThan(MAX_UNITS);
});

test('delayed messages that fall due together are released in turns', async () => {
  const { broker, client, last } = await withFanout('later');
  const headers = tableFrom({ 'x-delay': 1000 });
  await publishAll(client, 1000, { exchange: 'later' }, bodyOf(16), { ...PERSISTENT, headers });

  await broker.advance(1000);

  await checkDepth(client, last, 1000);
  expect(broker.store.scheduler.peakUnits).toBeLessThan(MAX_UNITS);
});

test('what a client sent before it hung up is all carried out, though it had to yield', async () => {
  const { broker, last } = await withFanout();
  const hasty = await broker.wire();

  hasty.socket.cork();
  for (let count = 0; count < 500; count++) hasty.publish(1, FANOUT, 'last words');
  hasty.socket.end();
  await hasty.until(() => hasty.closed);
  await broker.engine.idle();

  await checkDepth(await broker.load(), last, 500);
});

test('a message is tested against few of many header bindings', async () => {
  const broker = await loadStage({ unitsPerTurn: UNITS_PER_TURN });
  const [client, exchange] = [await broker.load(), 'amq.headers'];
  const headersOf = (tenant: string) => tableFrom({ region: 'north', tenant });
  await declareAll(client, ['q']);
  await client.sendAll(namesOf(5000, 't'), 'queue.bind', (tenant) => ({
    queue: 'q',
    exchange,
    arguments: headersOf(tenant),
  }));
  const { scheduler } = broker.store;
  const spend = scheduler.spend.bind(scheduler);
  let units = 0;
  scheduler.spend = (more) => {
    units += more;
    spend(more);
  };

  await publishAll(client, 100, { exchange }, bodyOf(16), { headers: headersOf('t4999') });

  await checkDepth(client, 'q', 100);
  expect(units / 100).toBeLessThan(50);
});

test('a store that lags holds up its own publishers, and not those whose messages it never writes', async () => {
  const broker = await loadStage();
  const [durable, transient, consumer] = [await broker.load(), await broker.load(), await broker.load()];
  await declareAll(durable, ['stored', 'passing']);
  await consumer.call('basic.consume', { queue: 'passing', noAck: true });
  broker.engine.writes.shut();
  const filling = publishAll(durable, 300, { routingKey: 'stored' }, bodyOf(100_000));
  await expect.poll(() => broker.store.journal.congested, { interval: 1 }).toBe(true);

  await publishAll(transient, 5000, { routingKey: 'passing' }, bodyOf(1000), {});

  expect(broker.store.journal.backpressure.backlogBytes).toBeLessThan(9 * 2 ** 20);
  broker.engine.writes.open();
  await filling;
});

async function withTakenJobs(count: number) {
  const { broker, client, last } = await withFanout();
  await declareAll(client, ['jobs'], { 'x-dead-letter-exchange': FANOUT.exchange });
  await publishAll(client, count, { routingKey: 'jobs' }, bodyOf(16));
  await client.call('basic.consume', { queue: 'jobs' });
  await client.until(() => client.delivered === count);
  return { broker, client, last };
}

test('a request after many rejects finds their dead letters, which took turns', async () => {
  const { broker, client, last } = await withTakenJobs(500);

  client.send('basic.nack', { multiple: true });

  await checkDepth(client, last, 500);
  expect(broker.store.scheduler.peakUnits).toBeLessThan(MAX_UNITS);
});

test('a close is answered only once its rejects are stored', async () => {
  const { broker, client, last } = await withTakenJobs(500);

  client.send('basic.nack', { multiple: true });
  await client.close();
  await broker.crash();

  await checkDepth(await broker.load(), last, 500);
});

test('a stop carries out the rejects that wait for their turn', async () => {
  const { broker, client, last } = await withTakenJobs(500);

  client.send('basic.nack', { multiple: true });
  while (broker.core.vhost('/').anyQueue('jobs').unacked.count > 0) await nextTurn();
  await broker.restart();

  await checkDepth(await broker.load(), last, 500);
});

test('a large message that many queues refuse is dead-lettered in turns', async () => {
  const broker = await loadStage({ unitsPerTurn: UNITS_PER_TURN });
  const [client, publisher] = [await broker.load(), await broker.wire()];
  const refusing = { 'x-max-length': 0, 'x-overflow': 'reject-publish-dlx' };
  await declareAll(client, ['dead']);
  await declareAll(client, namesOf(WIDTH), {
    ...refusing,
    'x-dead-letter-exchange': '',
    'x-dead-letter-routing-key': 'dead',
  });
  await client.sendAll(namesOf(WIDTH), 'queue.bind', (queue) => ({ queue, ...FANOUT }));

  publisher.publish(1, FANOUT, bodyOf(300_000));

  const { method } = await publisher.call(1, 'queue.declare', { queue: 'dead', passive: true });
  expect(method).toMatchObject({ messageCount: WIDTH });
  expect(broker.store.scheduler.peakUnits).toBeLessThan(MAX_UNITS);
});
