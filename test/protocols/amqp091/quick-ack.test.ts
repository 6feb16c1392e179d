import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { WireClient } from '../../../compat/wire-client.ts';
import { FrameType } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';
import { startManualBroker } from '../../support/manual-broker.ts';
import { stage } from '../../support/stage.ts';

async function connected(platform = 'Node.JS v20.19.0') {
  const manual = await startManualBroker();
  const client = await WireClient.open(manual.url, { platform });
  onTestFinished(async () => {
    client.socket.destroy();
    await manual.close();
  });
  await client.call(1, 'channel.open');
  for (const queue of ['work', 'idle']) await client.call(1, 'queue.declare', { queue });
  const [session] = manual.broker.clients.sessions;
  const handshakeBytes = client.socket.bytesWritten - session.counter.total('recv_oct');
  return {
    client,
    /** How many heartbeats answer a write that is read by itself. */
    async heartbeatsFor(write = () => client.publish(1, { routingKey: 'work' }, 'job')) {
      const before = client.heartbeats;
      write();
      const sent = client.socket.bytesWritten;
      while (session.counter.total('recv_oct') < sent - handshakeBytes) await nextTurn();
      await nextTurn();
      await client.call(1, 'basic.qos');
      return client.heartbeats - before;
    },
  };
}

test('a client that only publishes is sent nothing, so it may exit without reading', async () => {
  const { heartbeatsFor } = await connected();
  expect(await heartbeatsFor()).toBe(0);
});

test('a client is answered while it has a consumer, on any channel', async () => {
  const { client, heartbeatsFor } = await connected();
  await client.call(2, 'channel.open');
  await client.call(2, 'basic.consume', { queue: 'idle', consumerTag: 'c' });
  expect(await heartbeatsFor()).toBe(1);

  await client.call(2, 'basic.cancel', { consumerTag: 'c' });

  expect(await heartbeatsFor()).toBe(0);
});

test('the ack of a get is answered, and later publishes are not', async () => {
  const { client, heartbeatsFor } = await connected();
  await heartbeatsFor();
  await client.call(1, 'basic.get', { queue: 'work' });

  expect(await heartbeatsFor(() => client.send(1, 'basic.ack', { deliveryTag: 1 }))).toBe(1);
  expect(await heartbeatsFor()).toBe(0);
});

test('with confirms, half a publish gets a heartbeat, and a whole one only its confirm', async () => {
  const { client, heartbeatsFor } = await connected();
  await client.call(1, 'confirm.select');
  expect(await heartbeatsFor()).toBe(0);

  await client.call(2, 'channel.open');
  expect(await heartbeatsFor(() => client.send(2, 'basic.publish', { routingKey: 'work' }))).toBe(1);
});

test('a heartbeat is not answered', async () => {
  const { client, heartbeatsFor } = await connected();
  await client.call(1, 'basic.consume', { queue: 'idle' });
  expect(await heartbeatsFor(() => client.sendFrame(FrameType.heartbeat, 0))).toBe(0);
});

test.each(['Python 3.12.1', 'PHP', ''])(
  'a client on the platform "%s" may not be reading, and is sent nothing',
  async (platform) => {
    const { client, heartbeatsFor } = await connected(platform);
    await client.call(1, 'basic.consume', { queue: 'idle' });
    expect(await heartbeatsFor()).toBe(0);
  },
);

test('amqplib is recognised', async () => {
  const broker = await stage();
  const client = await broker.client();
  await client.consume((await client.assertQueue('idle')).queue, () => {});
  const unconfirmed = await client.model.createChannel();
  const answer = once(client.model.connection.stream, 'data');

  unconfirmed.sendToQueue('nowhere', Buffer.from('job'));

  expect((await answer)[0][0]).toBe(FrameType.heartbeat);
});
