// A request and its reply, with direct reply-to. The server runs in the broker's process and needs no socket.
import assert from 'node:assert/strict';
import { connect } from 'amqplib';
import { startBroker } from 'leveret';

const broker = await startBroker({ port: 0, definitions: { queues: [{ name: 'square' }] } });

async function serve() {
  for await (const request of broker.consume('square')) {
    const { replyTo, correlationId } = request.properties;
    await broker.publish('', replyTo, String(Number(request.text) ** 2), { correlationId });
    request.ack();
  }
}
const serving = serve();

const connection = await connect(broker.url);
const channel = await connection.createChannel();
const replyTo = 'amq.rabbitmq.reply-to';
const reply = await new Promise((resolve) => {
  channel.consume(replyTo, resolve, { noAck: true }).then(() => {
    channel.sendToQueue('square', Buffer.from('12'), { replyTo, correlationId: 'first' });
  });
});

assert.deepEqual([reply.properties.correlationId, reply.content.toString()], ['first', '144']);
console.log(`12 squared is ${reply.content}`);
await connection.close();
await broker.close();
await serving;
