// Traffic in which the counts differ from each other, and the value that each metric must then have.
import { connect } from 'amqplib';

const TIMESTAMP = 1_700_000_000;

/** The clients stay connected. The vhost `shop` must exist. */
export async function runWorkedCase(amqpUrl: string) {
  const [first, second] = [await connect(amqpUrl), await connect(`${amqpUrl}/shop`)];
  const [publisher, worker] = [await first.createConfirmChannel(), await first.createChannel()];
  const shop = await second.createChannel();
  const send = (channel: typeof worker, queue: string, count: number, options = {}) => {
    for (let index = 0; index < count; index++)
      channel.sendToQueue(queue, Buffer.from('12345'), { timestamp: TIMESTAMP + index, ...options });
  };
  const deadLettering = { deadLetterExchange: '', deadLetterRoutingKey: 'dead' };
  await publisher.assertQueue('dead');
  await publisher.assertQueue('jobs', deadLettering);
  await publisher.assertQueue('short', { ...deadLettering, maxLength: 1 });
  await publisher.assertQueue('brief', { ...deadLettering, messageTtl: 0 });
  await publisher.assertQueue('fast');
  await publisher.assertQueue('safe', {
    ...deadLettering,
    arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': 0 },
  });
  await publisher.assertQueue('lossy', { messageTtl: 0 });
  await publisher.assertQueue('careful', {
    ...deadLettering,
    messageTtl: 1,
    arguments: { 'x-queue-type': 'quorum', 'x-dead-letter-strategy': 'at-least-once', 'x-overflow': 'reject-publish' },
  });
  await shop.assertQueue('orders');

  const counts = { jobs: 30, short: 4, brief: 2, fast: 8, safe: 1, lossy: 6, careful: 4, nowhere: 7 };
  for (const [queue, count] of Object.entries(counts)) send(publisher, queue, count);
  send(publisher, 'nowhere', 3, { mandatory: true });
  await publisher.waitForConfirms();
  send(shop, 'orders', 9);

  const take = async (queue: string) => {
    const message = await worker.get(queue);
    if (!message) throw new Error(`${queue} is empty`);
    return message;
  };
  const consume = (queue: string, count: number, noAck: boolean) =>
    new Promise<void>((resolve, reject) => {
      let left = count;
      worker.consume(queue, () => --left === 0 && resolve(), { noAck }).catch(reject);
    });
  for (let index = 0; index < 2; index++) await worker.get('jobs', { noAck: true });
  for (let index = 0; index < 4; index++) worker.ack(await take('jobs'));
  worker.reject(await take('jobs'), false);
  worker.reject(await take('jobs'), true);
  worker.reject(await take('safe'), true);
  await worker.get('brief');
  await worker.prefetch(5);
  await consume('jobs', 5, false);
  await consume('fast', 8, true);
  return [first, second];
}

const total = (name: string, strategy?: string): string =>
  `sum(rabbitmq_global_messages_${name}_total{job="totals"${strategy ? `,dead_letter_strategy="${strategy}"` : ''}})`;

/** Queries for the jobs `totals`, `objects`, and `detailed`, which asks for two families in the vhost `/`. */
export const EXPECTED: Record<string, number> = {
  'count(rabbitmq_identity_info{rabbitmq_node=~"rabbit.*@.+",rabbitmq_cluster!=""})': 3,
  'rabbitmq_build_info{job="totals",rabbitmq_version="4.2.5"}': 1,
  'rabbitmq_connections{job="totals"}': 2,
  'rabbitmq_channels{job="totals"}': 3,
  'rabbitmq_queues{job="totals"}': 9,
  // 18 in jobs, 9 in orders, 11 in dead and 1 in short.
  'rabbitmq_queue_messages_ready{job="totals"}': 39,
  'rabbitmq_queue_messages_unacked{job="totals"}': 5,
  [total('received')]: 74,
  [total('received_confirm')]: 65,
  [total('confirmed')]: 65,
  [total('routed')]: 64,
  [total('unroutable_dropped')]: 7,
  [total('unroutable_returned')]: 3,
  [total('delivered')]: 22,
  [total('delivered_consume_manual_ack')]: 5,
  [total('delivered_consume_auto_ack')]: 8,
  [total('delivered_get_manual_ack')]: 7,
  [total('delivered_get_auto_ack')]: 2,
  [total('get_empty')]: 1,
  [total('redelivered')]: 1,
  [total('acknowledged')]: 4,
  [total('dead_lettered_maxlen')]: 3,
  [total('dead_lettered_expired', 'at_most_once')]: 2,
  [total('dead_lettered_expired', 'disabled')]: 6,
  [total('dead_lettered_expired', 'at_least_once')]: 4,
  [total('dead_lettered_confirmed')]: 4,
  [total('dead_lettered_rejected')]: 1,
  [total('dead_lettered_delivery_limit')]: 1,
  'rabbitmq_channel_messages_unroutable_dropped_total{job="totals"}': 7,
  'rabbitmq_channel_messages_unroutable_returned_total{job="totals"}': 3,
  'rabbitmq_alarms_file_descriptor_limit{job="totals"}': 0,

  'sum(rabbitmq_channel_messages_unroutable_dropped_total{job="objects",vhost="/"})': 7,
  'rabbitmq_exchange_messages_unroutable_returned_total{job="objects",vhost="/",exchange=""}': 3,
  'rabbitmq_queue_messages_ready{job="objects",vhost="shop",queue="orders"}': 9,
  'rabbitmq_queue_messages_bytes{job="objects",queue="jobs"}': 115,
  'rabbitmq_queue_head_message_timestamp{job="objects",queue="jobs"}': TIMESTAMP + 7,
  'sum(rabbitmq_queue_messages_published_total{job="objects",queue="jobs"})': 30,

  'rabbitmq_detailed_queue_messages_ready{queue="jobs"}': 18,
  'rabbitmq_detailed_queue_messages_unacked{queue="jobs"}': 5,
  'rabbitmq_detailed_queue_messages_acked_total{queue="jobs"}': 4,
  'rabbitmq_detailed_queue_messages_delivered_total{queue="fast"}': 8,
  'count(rabbitmq_detailed_queue_messages)': 8,
  'absent(rabbitmq_detailed_queue_consumers)': 1,
};
