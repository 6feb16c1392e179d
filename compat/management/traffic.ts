import { connect } from 'amqplib';
import type { Side } from './brokers.ts';

/** A client that does a little of everything, so that every counter has moved. It stays connected. */
export async function busyClient({ amqpUrl }: Side, vhost: string) {
  const connection = await connect(`${amqpUrl}/${vhost}`, { clientProperties: { connection_name: 'busy' } });
  const channel = await connection.createConfirmChannel();
  for (const emitter of [connection, channel]) emitter.on('error', () => {});
  await channel.assertExchange('events', 'topic');
  await channel.assertQueue('busy', { arguments: { 'x-max-length': 100 } });
  await channel.assertQueue('mine', { exclusive: true, durable: false });
  await channel.bindQueue('busy', 'events', 'job.#');
  for (const key of ['job.1', 'job.2', 'job.3', 'job.4', 'nowhere']) {
    channel.publish('events', key, Buffer.from(key), { persistent: true, timestamp: 1000 + key.charCodeAt(4) });
  }
  await channel.waitForConfirms();
  await channel.get('busy', { noAck: true });
  await channel.prefetch(1);
  await new Promise((delivered) => channel.consume('busy', delivered, { consumerTag: 'worker' }));
  return connection;
}
