import type { Message } from 'amqplib';

/** Binds a queue to one of the broker's own exchanges. The result takes what has come since its last call. */
export async function listenTo(broker, exchange: string, key = '#', client = undefined) {
  const listener = client ?? (await broker.client());
  const { queue } = await listener.assertQueue('', { exclusive: true });
  await listener.bindQueue(queue, `amq.rabbitmq.${exchange}`, key);
  const take = async (): Promise<Message[]> => {
    await broker.engine.idle();
    return listener.drain(queue);
  };
  await take();
  return take;
}

export const keysOf = (messages: Message[]) => messages.map(({ fields }) => fields.routingKey);
