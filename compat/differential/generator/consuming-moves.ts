// Moves that receive, settle or requeue messages.
import { tableOf } from '../../../src/message/field.ts';
import { call, SERVER_NAMED, type Step, settle } from '../program.ts';
import type { QueuePlan } from './layout.ts';
import type { Sketch } from './sketch.ts';
import { integer } from './values.ts';

export function consume(sketch: Sketch): Step[] {
  const { random } = sketch;
  const queue = sketch.anyWorkQueue();
  const rivals = sketch.consumers.filter((consumer) => consumer.queue === queue);
  if (!queue || rivals.length >= 3 || rivals.some((rival) => rival.exclusive && random.percent(75))) return [];

  const on = sketch.channelToTakeFrom(queue, 'consume');
  if (!on) return [];
  const serverNamed = sketch.uses('serverNames', 40);
  const tag = `${serverNamed ? `${SERVER_NAMED}-` : ''}c${sketch.nextSerial()}`;
  const exclusive = sketch.uses('exclusiveConsumers', rivals.length > 0 ? 15 : 50);
  const refused = !queue.quorum && rivals.some((rival) => exclusive || rival.exclusive);
  if (refused) sketch.dropChannel(on);
  else sketch.consumers.push({ on, tag, queue, exclusive });

  const ranked = sketch.uses('consumerPriorities', 65);
  const subscribe = call(on, 'basic.consume', {
    queue: queue.name,
    consumerTag: tag,
    exclusive,
    noAck: sketch.uses('noAck', 30),
    noLocal: random.percent(5),
    nowait: !serverNamed && sketch.uses('nowait', 30),
    arguments: tableOf(ranked ? { 'x-priority': integer(random, random.pick([-1, 0, 1, 5])) } : {}),
  });
  if (!sketch.uses('prefetch', 60)) return [subscribe];
  return [call(on, 'basic.qos', { prefetchCount: random.pick([1, 1, 2, 3]) }), subscribe];
}

export function cancel(sketch: Sketch): Step[] {
  const consumer = sketch.random.pick(sketch.consumers);
  if (!consumer) return [];
  sketch.dropConsumers((other) => other === consumer);
  return [call(consumer.on, 'basic.cancel', { consumerTag: consumer.tag, nowait: sketch.uses('nowait', 30) })];
}

export function get(sketch: Sketch): Step[] {
  const queue = sketch.anyWorkQueue();
  return queue ? getFrom(sketch, queue) : [];
}

function getFrom(sketch: Sketch, queue: QueuePlan): Step[] {
  const on = sketch.channelToTakeFrom(queue, 'get');
  if (!on) return [];
  if (queue.quorum && queue.declaration.arguments.get('x-single-active-consumer')?.value) {
    if (!sketch.uses('mistakes', 20)) return [];
    sketch.dropChannel(on);
  }
  return [call(on, 'basic.get', { queue: queue.name, noAck: sketch.uses('noAck', 30) })];
}

export function settleDelivery(sketch: Sketch): Step[] {
  const { random } = sketch;
  const pick = random.below(12);
  const multiple = random.percent(30);
  const requeue = random.percent(sketch.has('deadLetters') ? 45 : 75);
  return [
    random.weighted([
      [3, settle('basic.ack', pick, { multiple })],
      [4, settle('basic.nack', pick, { multiple, requeue })],
      [3, settle('basic.reject', pick, { requeue })],
    ]),
  ];
}

/** Rejects one message repeatedly, which takes it round a dead-letter cycle or up to a delivery limit. */
export function keepRefusing(sketch: Sketch): Step[] {
  const { random } = sketch;
  const queue = sketch.anyWorkQueue();
  if (!queue) return [];
  const fetch = sketch.consumers.some((consumer) => consumer.queue === queue) ? [] : getFrom(sketch, queue);
  const requeue = random.percent(queue.quorum ? 85 : 35);
  return Array.from({ length: random.between(1, 3) }, () => [...fetch, settle('basic.reject', -1, { requeue })]).flat();
}

export function settleEverything(sketch: Sketch): Step[] {
  const on = sketch.anyChannel();
  if (sketch.random.percent(40)) return [call(on, 'basic.ack', { multiple: true })];
  return [call(on, 'basic.nack', { multiple: true, requeue: sketch.random.percent(60) })];
}

export function recover(sketch: Sketch): Step[] {
  const name = sketch.random.percent(80) ? 'basic.recover' : 'basic.recover-async';
  return [call(sketch.anyChannel(), name, { requeue: true })];
}

export function setPrefetch(sketch: Sketch): Step[] {
  return [call(sketch.anyChannel(), 'basic.qos', { prefetchCount: sketch.random.below(4) })];
}

export function setGlobalPrefetch(sketch: Sketch): Step[] {
  const on = sketch.random.pick(sketch.consumers)?.on ?? sketch.anyChannel();
  return [call(on, 'basic.qos', { prefetchCount: sketch.random.pick([0, 1, 1, 2, 3]), global: true })];
}

export function closeChannel(sketch: Sketch): Step[] {
  const on = sketch.anyChannel();
  sketch.dropChannel(on);
  return [call(on, 'channel.close', { replyCode: 200 })];
}

export function closeConnection(sketch: Sketch): Step[] {
  const on = sketch.anyChannel();
  sketch.dropConnection(on);
  return [call(on, 'connection.close', { replyCode: 200 })];
}
