// Moves that declare, bind and delete. A move returns no steps if the model has nothing for it to act on.
import { EMPTY_TABLE, tableOf } from '../../../src/message/field.ts';
import { method } from '../../wire-client.ts';
import { call, SERVER_NAMED, type Step } from '../program.ts';
import type { ExchangePlan, QueuePlan } from './layout.ts';
import type { Sketch } from './sketch.ts';
import { headersBinding, integer, routingKey, topicPattern } from './values.ts';

const nowait = (sketch: Sketch) => ({ nowait: sketch.uses('nowait', 30) });

/** Declares the missing parts of the layout, and gives each a first binding. */
export function build(sketch: Sketch): Step[] {
  const exchanges = sketch.layout.exchanges.filter((exchange) => !sketch.exchanges.has(exchange));
  const queues = sketch.layout.queues.filter((queue) => !sketch.queues.has(queue));
  const steps = [
    ...exchanges.map((exchange) => declareExchange(sketch, exchange)),
    ...queues.map((queue) => declareQueue(sketch, queue)),
  ];
  for (const exchange of sketch.layout.exchanges) {
    for (const queue of exchange.feeds ?? sketch.layout.queues) {
      const isNew = exchanges.includes(exchange) || queues.includes(queue);
      if (isNew && sketch.random.percent(exchange.feeds ? 95 : 45)) steps.push(bindQueue(sketch, exchange, queue));
    }
  }
  return steps;
}

function declareExchange(sketch: Sketch, exchange: ExchangePlan): Step {
  sketch.exchanges.add(exchange);
  return call(sketch.anyChannel(), 'exchange.declare', { ...exchange.declaration, ...nowait(sketch) });
}

function declareQueue(sketch: Sketch, queue: QueuePlan): Step {
  const on = sketch.channelFor(queue);
  sketch.queues.set(queue, on);
  return call(on, 'queue.declare', {
    ...queue.declaration,
    ...(!queue.name.startsWith(SERVER_NAMED) && nowait(sketch)),
  });
}

export function redeclare(sketch: Sketch): Step[] {
  const [queue, exchange] = [sketch.anyQueue(), sketch.anyExchange()];
  const passive = sketch.random.percent(50);
  if (exchange && sketch.random.percent(30)) {
    return [call(sketch.anyChannel(), 'exchange.declare', { ...exchange.declaration, passive })];
  }
  if (!queue) return [];
  if (!passive && !queue.name.startsWith(SERVER_NAMED)) return [declareQueue(sketch, queue)];
  const on = sketch.channelToTakeFrom(queue, 'get');
  if (!on) return [];
  const declare = call(on, 'queue.declare', { queue: queue.name, passive: true });
  // The empty name means the queue last declared on the channel.
  return !queue.stream && sketch.random.percent(40) ? [declare, call(on, 'basic.get')] : [declare];
}

function criteria(sketch: Sketch, source: ExchangePlan) {
  const { random } = sketch;
  const { type } = source.declaration;
  const idle = random.percent(15) ? tableOf({ note: integer(random, 1) }) : EMPTY_TABLE;
  return {
    routingKey: type === 'topic' ? topicPattern(random) : routingKey(random),
    arguments: type === 'headers' ? headersBinding(random) : idle,
    ...nowait(sketch),
  };
}

function bindQueue(sketch: Sketch, source: ExchangePlan, queue: QueuePlan): Step {
  const binding = method('queue.bind', { queue: queue.name, exchange: source.name, ...criteria(sketch, source) });
  sketch.bindings.push(binding);
  return call(sketch.channelFor(queue), 'queue.bind', binding);
}

export function bind(sketch: Sketch): Step[] {
  const source = sketch.anyExchange();
  const queue = sketch.random.pick(source?.feeds ?? sketch.layout.queues);
  return source && queue && sketch.queues.has(queue) ? [bindQueue(sketch, source, queue)] : [];
}

export function bindExchanges(sketch: Sketch): Step[] {
  const [source, destination] = [sketch.anyExchange(), sketch.anyExchange()];
  if (!source || !destination || source.feeds) return [];
  const ends = { source: source.name, destination: destination.name };
  const binding = method('exchange.bind', { ...ends, ...criteria(sketch, source) });
  sketch.bindings.push(binding);
  return [call(sketch.anyChannel(), 'exchange.bind', binding)];
}

export function unbind(sketch: Sketch): Step[] {
  const binding = sketch.random.pick(sketch.bindings);
  if (!binding) return [];
  const nearMiss = sketch.random.percent(20);
  if (!nearMiss) sketch.dropBindings((other) => other === binding);
  const table = nearMiss ? tableOf({ note: integer(sketch.random, 1) }) : new Map([...binding.arguments].reverse());
  const shared = { routingKey: binding.routingKey, arguments: table };
  if (binding.name === 'exchange.bind') {
    const { source, destination } = binding;
    return [call(sketch.anyChannel(), 'exchange.unbind', { source, destination, ...shared, ...nowait(sketch) })];
  }
  const queue = sketch.layout.queues.find(({ name }) => name === binding.queue);
  if (!queue) return [];
  return [call(sketch.channelFor(queue), 'queue.unbind', { queue: queue.name, exchange: binding.exchange, ...shared })];
}

export function purge(sketch: Sketch): Step[] {
  const queue = sketch.anyWorkQueue();
  return queue ? [call(sketch.channelFor(queue), 'queue.purge', { queue: queue.name, ...nowait(sketch) })] : [];
}

export function deleteQueue(sketch: Sketch): Step[] {
  const queue = sketch.anyQueue();
  if (!queue) return [];
  const on = sketch.channelFor(queue);
  const conditions = { ifUnused: sketch.uses('mistakes', 20), ifEmpty: sketch.uses('mistakes', 20) };
  sketch.dropQueue(queue);
  return [call(on, 'queue.delete', { queue: queue.name, ...conditions, ...nowait(sketch) })];
}

export function deleteExchange(sketch: Sketch): Step[] {
  const exchange = sketch.anyExchange();
  if (!exchange) return [];
  const fields = { exchange: exchange.name, ifUnused: sketch.uses('mistakes', 30), ...nowait(sketch) };
  sketch.dropExchange(exchange);
  return [call(sketch.anyChannel(), 'exchange.delete', fields)];
}
