import { Consumer } from './consumer.ts';
import { startMeter, type Throughput } from './meter.ts';
import { PublishRing } from './publish-ring.ts';
import { Publisher } from './publisher.ts';
import type { Session } from './session.ts';
import type { ClientPair } from './timed.ts';

export interface BacklogOptions {
  readonly messages: number;
  readonly brokerPid?: number | undefined;
}

/** Publishes with no consumer, until the last message is confirmed. The window limits unconfirmed messages. */
export async function fill(
  session: Session,
  { route, traffic }: ClientPair,
  options: BacklogOptions,
): Promise<Throughput> {
  const { messages, brokerPid } = options;
  const connection = await session.connect();
  await connection.call({ name: 'confirm.select', nowait: false }, 'confirm.select-ok');
  const publisher: Publisher = new Publisher(connection, new PublishRing(route, traffic, connection.frameMax), () => {
    publisher.publishUpTo(Math.min(messages, publisher.confirmed + traffic.window));
    session.check();
  });
  session.status = () => `${publisher.confirmed} of ${messages} confirmed`;

  const stopMeter = startMeter(brokerPid);
  publisher.afterRead();
  await session.until(() => publisher.confirmed === messages);
  const throughput = stopMeter(messages);
  await connection.close();
  return throughput;
}

/** Consumes what a fill left, until the broker has taken the last ack. */
export async function drain(
  session: Session,
  { route, traffic }: ClientPair,
  options: BacklogOptions,
): Promise<Throughput> {
  const { messages, brokerPid } = options;
  const connection = await session.connect();
  const consumer: Consumer = new Consumer(connection, route.queues, traffic, () => {
    consumer.ackUpTo(consumer.received);
    session.check();
  });
  session.status = () => `${consumer.received} of ${messages} delivered`;

  const stopMeter = startMeter(brokerPid);
  await consumer.subscribe();
  await session.until(() => consumer.acked >= messages);
  await consumer.close();
  return stopMeter(messages);
}
