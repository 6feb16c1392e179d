// Moves that receive, settle or requeue messages.
import { tableOf } from '../../../src/message/field.ts';
import { call, SERVER_NAMED, type Step, settle } from '../program.ts';
import type { BrokerModel } from './broker-model.ts';
import type { QueuePlan } from './layout.ts';
import { integer } from './values.ts';

export function consume(model: BrokerModel): Step[] {
  const { random } = model;
  const queue = model.anyWorkQueue();
  const rivals = model.consumers.filter((consumer) => consumer.queue === queue);
  if (!queue || rivals.length >= 3 || rivals.some((rival) => rival.exclusive && random.percent(75))) return [];

  const on = model.channelToTakeFrom(queue, 'consume');
  if (!on) return [];
  const serverNamed = model.uses('serverNames', 40);
  const tag = `${serverNamed ? `${SERVER_NAMED}-` : ''}c${model.nextSerial()}`;
  const exclusive = model.uses('exclusiveConsumers', rivals.length > 0 ? 15 : 50);
  const refused = !queue.quorum && rivals.some((rival) => exclusive || rival.exclusive);
  if (refused) model.dropChannel(on);
  else model.consumers.push({ on, tag, queue, exclusive });

  const ranked = model.uses('consumerPriorities', 65);
  const subscribe = call(on, 'basic.consume', {
    queue: queue.name,
    consumerTag: tag,
    exclusive,
    noAck: model.uses('noAck', 30),
    noLocal: random.percent(5),
    nowait: !serverNamed && model.uses('nowait', 30),
    arguments: tableOf(ranked ? { 'x-priority': integer(random, random.pick([-1, 0, 1, 5])) } : {}),
  });
  if (!model.uses('prefetch', 60)) return [subscribe];
  return [call(on, 'basic.qos', { prefetchCount: random.pick([1, 1, 2, 3]) }), subscribe];
}

export function cancel(model: BrokerModel): Step[] {
  const consumer = model.random.pick(model.consumers);
  if (!consumer) return [];
  model.dropConsumers((other) => other === consumer);
  return [call(consumer.on, 'basic.cancel', { consumerTag: consumer.tag, nowait: model.uses('nowait', 30) })];
}

export function get(model: BrokerModel): Step[] {
  const queue = model.anyWorkQueue();
  return queue ? getFrom(model, queue) : [];
}

function getFrom(model: BrokerModel, queue: QueuePlan): Step[] {
  const on = model.channelToTakeFrom(queue, 'get');
  if (!on) return [];
  if (queue.quorum && queue.declaration.arguments.get('x-single-active-consumer')?.value) {
    if (!model.uses('mistakes', 20)) return [];
    model.dropChannel(on);
  }
  return [call(on, 'basic.get', { queue: queue.name, noAck: model.uses('noAck', 30) })];
}

export function settleDelivery(model: BrokerModel): Step[] {
  const { random } = model;
  const pick = random.below(12);
  const multiple = random.percent(30);
  const requeue = random.percent(model.has('deadLetters') ? 45 : 75);
  return [
    random.weighted([
      [3, settle('basic.ack', pick, { multiple })],
      [4, settle('basic.nack', pick, { multiple, requeue })],
      [3, settle('basic.reject', pick, { requeue })],
    ]),
  ];
}

/** Rejects one message repeatedly, which takes it round a dead-letter cycle or up to a delivery limit. */
export function rejectRepeatedly(model: BrokerModel): Step[] {
  const { random } = model;
  const queue = model.anyWorkQueue();
  if (!queue) return [];
  const fetch = model.consumers.some((consumer) => consumer.queue === queue) ? [] : getFrom(model, queue);
  const requeue = random.percent(queue.quorum ? 85 : 35);
  return Array.from({ length: random.between(1, 3) }, () => [...fetch, settle('basic.reject', -1, { requeue })]).flat();
}

export function settleEverything(model: BrokerModel): Step[] {
  const on = model.anyChannel();
  if (model.random.percent(40)) return [call(on, 'basic.ack', { multiple: true })];
  return [call(on, 'basic.nack', { multiple: true, requeue: model.random.percent(60) })];
}

export function recover(model: BrokerModel): Step[] {
  const name = model.random.percent(80) ? 'basic.recover' : 'basic.recover-async';
  return [call(model.anyChannel(), name, { requeue: true })];
}

export function setPrefetch(model: BrokerModel): Step[] {
  return [call(model.anyChannel(), 'basic.qos', { prefetchCount: model.random.below(4) })];
}

export function setGlobalPrefetch(model: BrokerModel): Step[] {
  const on = model.random.pick(model.consumers)?.on ?? model.anyChannel();
  return [call(on, 'basic.qos', { prefetchCount: model.random.pick([0, 1, 1, 2, 3]), global: true })];
}

export function closeChannel(model: BrokerModel): Step[] {
  const on = model.anyChannel();
  model.dropChannel(on);
  return [call(on, 'channel.close', { replyCode: 200 })];
}

export function closeConnection(model: BrokerModel): Step[] {
  const on = model.anyChannel();
  model.dropConnection(on);
  return [call(on, 'connection.close', { replyCode: 200 })];
}
