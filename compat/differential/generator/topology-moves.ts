// Moves that declare, bind and delete. A move returns no steps if the model has nothing for it to act on.
import { EMPTY_TABLE, tableOf } from '../../../src/message/field.ts';
import { method } from '../../wire-client.ts';
import { call, SERVER_NAMED, type Step } from '../program.ts';
import type { BrokerModel } from './broker-model.ts';
import type { ExchangePlan, QueuePlan } from './layout.ts';
import { headersBinding, integer, routingKey, topicPattern } from './values.ts';

const nowait = (model: BrokerModel) => ({ nowait: model.uses('nowait', 30) });

/** Declares the missing parts of the layout, and gives each a first binding. */
export function build(model: BrokerModel): Step[] {
  const exchanges = model.layout.exchanges.filter((exchange) => !model.exchanges.has(exchange));
  const queues = model.layout.queues.filter((queue) => !model.queues.has(queue));
  const steps = [
    ...exchanges.map((exchange) => declareExchange(model, exchange)),
    ...queues.map((queue) => declareQueue(model, queue)),
  ];
  for (const exchange of model.layout.exchanges) {
    for (const queue of exchange.feeds ?? model.layout.queues) {
      const isNew = exchanges.includes(exchange) || queues.includes(queue);
      if (isNew && model.random.percent(exchange.feeds ? 95 : 45)) steps.push(bindQueue(model, exchange, queue));
    }
  }
  return steps;
}

function declareExchange(model: BrokerModel, exchange: ExchangePlan): Step {
  model.exchanges.add(exchange);
  return call(model.anyChannel(), 'exchange.declare', { ...exchange.declaration, ...nowait(model) });
}

function declareQueue(model: BrokerModel, queue: QueuePlan): Step {
  const on = model.channelFor(queue);
  model.queues.set(queue, on);
  return call(on, 'queue.declare', {
    ...queue.declaration,
    ...(!queue.name.startsWith(SERVER_NAMED) && nowait(model)),
  });
}

export function redeclare(model: BrokerModel): Step[] {
  const [queue, exchange] = [model.anyQueue(), model.anyExchange()];
  const passive = model.random.percent(50);
  if (exchange && model.random.percent(30)) {
    return [call(model.anyChannel(), 'exchange.declare', { ...exchange.declaration, passive })];
  }
  if (!queue) return [];
  if (!passive && !queue.name.startsWith(SERVER_NAMED)) return [declareQueue(model, queue)];
  const on = model.channelToTakeFrom(queue, 'get');
  if (!on) return [];
  const declare = call(on, 'queue.declare', { queue: queue.name, passive: true });
  // The empty name means the queue last declared on the channel.
  return !queue.stream && model.random.percent(40) ? [declare, call(on, 'basic.get')] : [declare];
}

function criteria(model: BrokerModel, source: ExchangePlan) {
  const { random } = model;
  const { type } = source.declaration;
  const idle = random.percent(15) ? tableOf({ note: integer(random, 1) }) : EMPTY_TABLE;
  return {
    routingKey: type === 'topic' ? topicPattern(random) : routingKey(random),
    arguments: type === 'headers' ? headersBinding(random) : idle,
    ...nowait(model),
  };
}

function bindQueue(model: BrokerModel, source: ExchangePlan, queue: QueuePlan): Step {
  const binding = method('queue.bind', { queue: queue.name, exchange: source.name, ...criteria(model, source) });
  model.bindings.push(binding);
  return call(model.channelFor(queue), 'queue.bind', binding);
}

export function bind(model: BrokerModel): Step[] {
  const source = model.anyExchange();
  const queue = model.random.pick(source?.feeds ?? model.layout.queues);
  return source && queue && model.queues.has(queue) ? [bindQueue(model, source, queue)] : [];
}

export function bindExchanges(model: BrokerModel): Step[] {
  const [source, destination] = [model.anyExchange(), model.anyExchange()];
  if (!source || !destination || source.feeds) return [];
  const ends = { source: source.name, destination: destination.name };
  const binding = method('exchange.bind', { ...ends, ...criteria(model, source) });
  model.bindings.push(binding);
  return [call(model.anyChannel(), 'exchange.bind', binding)];
}

export function unbind(model: BrokerModel): Step[] {
  const binding = model.random.pick(model.bindings);
  if (!binding) return [];
  const nearMiss = model.random.percent(20);
  if (!nearMiss) model.dropBindings((other) => other === binding);
  const table = nearMiss ? tableOf({ note: integer(model.random, 1) }) : new Map([...binding.arguments].reverse());
  const shared = { routingKey: binding.routingKey, arguments: table };
  if (binding.name === 'exchange.bind') {
    const { source, destination } = binding;
    return [call(model.anyChannel(), 'exchange.unbind', { source, destination, ...shared, ...nowait(model) })];
  }
  const queue = model.layout.queues.find(({ name }) => name === binding.queue);
  if (!queue) return [];
  return [call(model.channelFor(queue), 'queue.unbind', { queue: queue.name, exchange: binding.exchange, ...shared })];
}

export function purge(model: BrokerModel): Step[] {
  const queue = model.anyWorkQueue();
  return queue ? [call(model.channelFor(queue), 'queue.purge', { queue: queue.name, ...nowait(model) })] : [];
}

export function deleteQueue(model: BrokerModel): Step[] {
  const queue = model.anyQueue();
  if (!queue) return [];
  const on = model.channelFor(queue);
  const conditions = { ifUnused: model.uses('mistakes', 20), ifEmpty: model.uses('mistakes', 20) };
  model.dropQueue(queue);
  return [call(on, 'queue.delete', { queue: queue.name, ...conditions, ...nowait(model) })];
}

export function deleteExchange(model: BrokerModel): Step[] {
  const exchange = model.anyExchange();
  if (!exchange) return [];
  const fields = { exchange: exchange.name, ifUnused: model.uses('mistakes', 30), ...nowait(model) };
  model.dropExchange(exchange);
  return [call(model.anyChannel(), 'exchange.delete', fields)];
}
