import { expect, onTestFinished, test } from 'vitest';
import { startTestBroker } from '../../../src/server/testing/index.ts';
import { keysOf, listenTo } from '../../core/events/support.ts';
import { dial, Q, stompStage } from './support.ts';

async function kit() {
  const broker = await startTestBroker({ stompPort: 0, clock: 'manual' });
  onTestFinished(() => broker.close());
  return { broker, client: await dial(broker.stompPort).connect() };
}

test('the API and the metrics show a client by its protocol', async () => {
  const broker = await stompStage();
  const client = await broker.stomp();
  await client.call('SUBSCRIBE', { ...Q, id: 'mine' });
  await client.call('SEND', Q);
  await (await broker.client()).send('q', ['a', 'b']);
  const metrics = await (await fetch(`${broker.httpUrl}/metrics`)).text();

  expect(await broker.api('GET', '/connections')).toContainEqual(
    expect.objectContaining({ protocol: 'STOMP 1.2', user: 'guest', channels: 1 }),
  );
  expect(await broker.api('GET', '/consumers')).toMatchObject([{ consumer_tag: 'T_mine' }]);
  expect(await broker.api('GET', '/health/checks/protocol-listener/stomp')).toMatchObject({ status: 'ok' });
  for (const line of [
    'messages_received_total{protocol="stomp"} 1',
    'messages_received_total{protocol="amqp091"} 2',
    'messages_delivered_total{protocol="stomp",queue_type="rabbit_classic_queue"} 3',
    'messages_delivered_total{protocol="amqp091",queue_type="rabbit_classic_queue"} 0',
    'consumers{protocol="stomp"} 1',
  ]) {
    expect(metrics).toContain(`rabbitmq_global_${line}\n`);
  }
});

test("the kit's clock expires a message, and its trace shows that", async () => {
  const { broker, client } = await kit();
  await client.call('SEND', { ...Q, expiration: 60_000, 'amqp-message-id': 'm' }, 'x');

  await broker.clock.advance(60_000);

  expect(JSON.stringify(await broker.trace())).toMatch(/published.*expired/);
});

test('an alarm blocks a client once it has published, and consumers go on', async () => {
  const { broker, client } = await kit();
  const reader = await dial(broker.stompPort).connect();
  await broker.faults.blockPublishers();

  await client.call('SEND', Q, 'first');
  client.write('SEND', Q, 'second');
  await reader.call('SUBSCRIBE', Q);
  await reader.call('BEGIN', { transaction: 't' });

  expect(reader.frames.map(({ body }) => String(body))).toEqual(['first']);
  await broker.faults.unblockPublishers();
  expect([await reader.nextText(), await reader.nextText()]).toEqual(['first', 'second']);
});

test("the kit's faults reach these clients", async () => {
  const { broker, client } = await kit();
  await client.call('SUBSCRIBE', Q);
  await broker.faults.holdConfirms();
  client.write('SEND', { ...Q, receipt: 'held' }, 'x');
  await client.next();
  expect(client.frames).toEqual([]);
  await broker.faults.releaseConfirms();
  await client.next('RECEIPT');

  await broker.faults.cancelConsumers('q');
  await expect(client.next()).rejects.toThrow('Server cancelled subscription');
  await broker.faults.nackPublishes(1);
  await expect(client.call('SEND', Q)).rejects.toThrow('Message refused');

  const dropped = await dial(broker.stompPort).connect();
  await broker.faults.dropConnections();
  await expect(dropped.next()).rejects.toThrow('closed');
});

test('a stopped test broker closes its STOMP port, and a start opens it again', async () => {
  const { broker, client } = await kit();
  await client.call('SEND', { ...Q, persistent: true }, 'kept');

  await broker.stop();
  await expect(dial(broker.stompPort).connect()).rejects.toThrow('closed');
  await broker.start();

  const reader = await dial(broker.stompPort).connect();
  await reader.call('SUBSCRIBE', Q);
  expect(await reader.nextText()).toBe('kept');
});

test("the event exchange tells of a client's life", async () => {
  const broker = await stompStage({ settings: { eventVhost: '/' } });
  const take = await listenTo(broker, 'event');
  const client = await broker.stomp();

  await client.call('SUBSCRIBE', { ...Q, id: 1 });
  await client.call('DISCONNECT');

  const events = await take();
  expect(keysOf(events)).toEqual([
    'user.authentication.success',
    'connection.created',
    'channel.created',
    'queue.created',
    'consumer.created',
    'channel.closed',
    'consumer.deleted',
    'connection.closed',
  ]);
  expect(events[1].properties.headers).toMatchObject({ protocol: 'STOMP 1.2', auth_mechanism: 'ANONYMOUS' });
});

test('a message can be searched for and asked about, and a shovel moves it whole', async () => {
  const broker = await stompStage();
  const client = await broker.stomp();
  const headers = { 'amqp-message-id': 'm', note: 'é\\c\\n', persistent: 'true', 'content-length': '3' };
  await client.call('SEND', { ...Q, ...headers }, 'a\0b');

  expect((await broker.api('POST', '/queues/%2F/q/search', {})).items).toMatchObject([
    { properties: { message_id: 'm', headers: { note: 'é:\n' } } },
  ]);
  expect((await broker.api('GET', '/why/%2F?id=m')).sentences.join()).toContain("'q'");
  await client.call('SUBSCRIBE', { destination: '/queue/far' });
  const value = { 'src-uri': 'amqp://', 'src-queue': 'q', 'dest-uri': 'amqp://', 'dest-queue': 'far' };
  await broker.api('PUT', '/parameters/shovel/%2F/s', { value });

  expect(await client.next()).toMatchObject({ headers, body: Buffer.from('a\0b') });
});
