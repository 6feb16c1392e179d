// Updates a session's state from what the broker accepted and delivered.
import { integerOf, stringOf } from '../../src/message/field.ts';
import type { Method, MethodOf } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { connectionOf } from './program.ts';
import type { Arrival, Channel, Session, UnackedDelivery } from './session.ts';

/** Records the effect of a method that the broker did not refuse. */
export function noteAccepted(session: Session, channel: Channel, method: Method, reply: Method | undefined): void {
  const queue = session.queues.get(channel.queueNameIn(method) ?? '');
  const isDeferred = channel.mode === 'tx' && (method.name === 'basic.publish' || 'deliveryTag' in method);
  if (isDeferred) channel.uncommitted.add(method.name);
  switch (method.name) {
    case 'queue.declare':
      if (reply?.name === 'queue.declare-ok') session.names.learn(method.queue, reply.queue);
      channel.lastDeclared = method.queue;
      if (!queue && !method.passive) noteQueue(session, channel, method);
      break;
    case 'queue.delete':
      if (queue) session.queues.delete(queue.name);
      break;
    case 'exchange.declare':
      if (!method.exchange.startsWith('amq.')) session.exchanges.add(method.exchange);
      break;
    case 'basic.consume':
      if (reply?.name === 'basic.consume-ok') session.names.learn(method.consumerTag, reply.consumerTag);
      if (queue)
        channel.consumers.set(method.consumerTag, {
          queue,
          noAck: method.noAck,
          priority: integerOf(method.arguments.get('x-priority')) ?? 0,
        });
      break;
    case 'basic.cancel':
      channel.consumers.delete(method.consumerTag);
      break;
    case 'basic.get':
      if (!queue || method.noAck || reply?.name !== 'basic.get-ok') break;
      channel.held.push({
        channel,
        queue,
        consumer: undefined,
        tag: reply.deliveryTag,
        lastRacingTag: reply.deliveryTag,
      });
      break;
    case 'basic.qos':
      channel.globalPrefetch = method.global ? method.prefetchCount : 0;
      channel.hasHadPrefetch ||= method.prefetchCount > 0;
      break;
    case 'basic.publish':
      if (isDeferred) for (const target of session.queues.values()) channel.transactionTargets.add(target);
      break;
    case 'basic.ack':
    case 'basic.nack':
    case 'basic.reject':
      noteSettled(channel, channel.heldUnder(method));
      break;
    case 'basic.recover':
    case 'basic.recover-async':
      channel.held = [];
      break;
    case 'confirm.select':
      channel.mode = 'confirm';
      break;
    case 'tx.select':
      channel.mode = 'tx';
      break;
    case 'tx.commit':
    case 'tx.rollback':
      if (method.name === 'tx.rollback') channel.held = channel.unsettled;
      channel.settledInTransaction = [];
      channel.transactionTargets.clear();
      channel.uncommitted.clear();
      break;
    case 'channel.close':
      session.channels.delete(channel.id);
      break;
    case 'connection.close':
      session.forgetConnection(connectionOf(channel.id));
      break;
  }
}

function noteQueue(session: Session, channel: Channel, method: MethodOf<'queue.declare'>): void {
  const type = stringOf(method.arguments.get('x-queue-type'));
  const quorum = type === 'quorum';
  if (quorum) session.quorumNames.add(method.queue);
  session.queues.set(method.queue, {
    name: method.queue,
    quorum,
    stream: type === 'stream',
    deadLetters: method.arguments.has('x-dead-letter-exchange'),
    singleActive: method.arguments.has('x-single-active-consumer'),
    autoDelete: method.autoDelete,
    owner: method.exclusive ? connectionOf(channel.id) : undefined,
    ready: 0,
  });
}

function noteSettled(channel: Channel, settled: UnackedDelivery[]): void {
  channel.held = channel.held.filter((held) => !settled.includes(held));
  if (channel.mode === 'tx') channel.settledInTransaction.push(...settled);
}

/** Answers the closes among these arrivals, and returns whether there were any. */
export function answerCloses(session: Session, arrivals: Arrival[]): boolean {
  const closes = arrivals.filter(({ method }) => method.name === 'channel.close' || method.name === 'connection.close');
  for (const { on, channel, method } of closes) {
    const client = session.connections.get(connectionOf(on));
    client?.send(channel, method.name === 'channel.close' ? 'channel.close-ok' : 'connection.close-ok');
    if (method.name === 'channel.close') session.channels.delete(on);
    else session.forgetConnection(connectionOf(on));
  }
  return closes.length > 0;
}

/** Records the deliveries and cancellations of one step. */
export function noteDeliveries(session: Session, arrivals: Arrival[]): void {
  for (const channel of session.channels.values()) {
    const methods = arrivals.filter(({ on }) => on === channel.id).map(({ method }) => method);
    const deliveries = methods.filter((method) => method.name === 'basic.deliver');
    channel.lastTag += methods.filter(({ name }) => name === 'basic.deliver' || name === 'basic.get-ok').length;
    const raced = tagsRaced(methods);
    if (raced) for (const { deliveryTag } of deliveries) channel.racedTags.add(deliveryTag);
    for (const [name, consumer] of channel.consumers) {
      const wireTag = session.names.toWire(name);
      for (const { consumerTag, deliveryTag: tag } of consumer.noAck ? [] : deliveries) {
        const lastRacingTag = raced ? (deliveries.at(-1)?.deliveryTag ?? tag) : tag;
        if (consumerTag === wireTag)
          channel.held.push({ channel, tag, queue: consumer.queue, consumer, lastRacingTag });
      }
      const cancelled = methods.some((method) => method.name === 'basic.cancel' && method.consumerTag === wireTag);
      if (cancelled) channel.consumers.delete(name);
    }
  }
}

/** Whether one channel received deliveries for more than one consumer in one step. */
export function tagsRaced(methods: Method[]): boolean {
  return new Set(methods.flatMap((method) => (method.name === 'basic.deliver' ? method.consumerTag : []))).size > 1;
}
