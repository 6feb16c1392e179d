// Moves that publish, and that confirm or commit what was published.
import { field, tableOf } from '../../../src/message/field.ts';
import type { Properties } from '../../../src/message/generated/properties.ts';
import { call, LOGIN, OWN, publish, type Step } from '../program.ts';
import { type BrokerModel, sourceOf } from './broker-model.ts';
import type { ExchangePlan, QueuePlan } from './layout.ts';
import { AN_HOUR_MS, carriedValue, filterValue, matchedHeaders, routingKey } from './values.ts';

export function publishMessage(model: BrokerModel): Step[] {
  const { random } = model;
  const open = [...model.exchanges].filter(({ declaration }) => !declaration.internal);
  const exchange = !model.deadLettersCanOvertake && random.percent(55) ? random.pick(open) : undefined;
  const fields = {
    exchange: exchange?.name ?? '',
    routingKey: keyFor(model, exchange),
    mandatory: model.uses('mandatory', 60),
  };
  const body = `m${model.nextSerial()}`.padEnd(random.pick([0, 0, 0, 6, 12]), '-');
  return [publish(model.anyChannel(), fields, random.percent(3) ? '' : body, propertiesFor(model, exchange))];
}

/** Publishes enough for one queue to reach a limit, or to have an order worth comparing. */
export function fillQueue(model: BrokerModel): Step[] {
  const [on, routingKey] = [model.anyChannel(), model.anyQueue()?.name];
  if (!routingKey) return [];
  return Array.from({ length: model.random.between(2, 5) }, () =>
    publish(on, { routingKey }, `m${model.nextSerial()}`, propertiesFor(model, undefined)),
  );
}

function keyFor(model: BrokerModel, exchange: ExchangePlan | undefined): string {
  const { random } = model;
  if (!exchange) return (random.percent(93) && model.anyQueue()?.name) || `${OWN}missing`;
  const bound = random.pick(model.bindings.filter((binding) => sourceOf(binding) === exchange.name));
  if (!bound || random.percent(45)) return routingKey(random);
  return bound.routingKey.replaceAll('*', 'b').replaceAll('#', () => random.pick(['a', 'b.c']));
}

function propertiesFor(model: BrokerModel, exchange: ExchangePlan | undefined): Properties {
  const { random } = model;
  const properties: Properties = model.uses('richProperties', 40) ? inertProperties(model) : {};
  if (model.uses('priorityQueues', 75) || model.uses('quorum', 40))
    properties.priority = random.pick([0, 0, 1, 2, 4, 5, 9]);
  if (model.uses('durable', 50)) properties.deliveryMode = random.pick([1, 2, 2]);
  const mayOvertake = properties.priority && model.has('priorityQueues');
  const mayBePushedOut = model.has('quorum') && model.has('lengthLimits');
  if (model.uses('ttl', 30)) {
    properties.expiration = String(mayOvertake || random.percent(50) || mayBePushedOut ? AN_HOUR_MS : 0);
  }

  const routesByHeaders = model.layout.exchanges.some(({ declaration }) => declaration.type === 'headers');
  const headers = routesByHeaders ? matchedHeaders(random) : new Map();
  for (const name of ['CC', 'BCC']) {
    if (model.deadLettersCanOvertake || !model.uses('carbonCopies', 30)) continue;
    const keys = Array.from({ length: random.below(3) }, () => keyFor(model, exchange))
      .filter((key) => name === 'CC' || !isDeadLetterKey(model, key))
      .map(field.string);
    headers.set(name, field.array(random.percent(10) ? [field.long(1), ...keys] : keys));
  }
  for (const name of ['zeta', 'alpha', 'x-custom']) {
    if (model.uses('richProperties', 30)) headers.set(name, carriedValue(random, model.has('streams')));
  }
  if (model.has('streams') && model.uses('streamFilters', 70))
    headers.set('x-stream-filter-value', filterValue(random));
  if (!model.has('streams') && model.uses('richProperties', 5)) {
    const death = {
      count: field.long(3),
      reason: field.string('expired'),
      queue: field.string(`${OWN}q1`),
      time: field.timestamp(1000),
      exchange: field.string(''),
      'routing-keys': field.array([field.string('old')]),
    };
    headers.set('x-death', field.array([field.table(tableOf(death))]));
    headers.set('x-first-death-reason', field.string('forged'));
  }
  if (headers.size > 0 || random.percent(5)) properties.headers = headers;
  return properties;
}

function isDeadLetterKey({ layout }: BrokerModel, key: string): boolean {
  return layout.queues.some(({ declaration }) => declaration.arguments.get('x-dead-letter-routing-key')?.value === key);
}

function inertProperties({ random }: BrokerModel): Properties {
  const all: Properties = {
    contentType: 'text/plain',
    contentEncoding: '',
    correlationId: 'request-7',
    replyTo: 'answers',
    messageId: 'id-1',
    timestamp: 1_700_000_000_000n,
    type: 'job',
    userId: LOGIN,
    appId: 'app',
    clusterId: 'cluster',
  };
  return Object.fromEntries(Object.entries(all).filter(() => random.percent(35)));
}

export function selectConfirms(model: BrokerModel): Step[] {
  const on = model.anyChannel();
  const mode = model.modes.get(on);
  if (mode === 'tx' || (mode && model.random.percent(85))) return [];
  model.modes.set(on, 'confirm');
  return [call(on, 'confirm.select', { nowait: model.uses('nowait', 30) })];
}

export function selectTransactions(model: BrokerModel): Step[] {
  const expiresLate = model.has('quorum') && model.has('ttl');
  if (expiresLate || model.deadLettersCanOvertake || model.layout.queues.some(refusesInSilence)) return [];
  const on = model.anyChannel();
  const mode = model.modes.get(on);
  if (mode === 'confirm' || (mode && model.random.percent(85))) return [];
  model.modes.set(on, 'tx');
  return [call(on, 'tx.select')];
}

function refusesInSilence({ quorum, declaration }: QueuePlan): boolean {
  return quorum && declaration.arguments.get('x-overflow')?.value === 'reject-publish';
}

export function endTransaction(model: BrokerModel): Step[] {
  const on = model.random.pick(model.channels.filter((id) => model.modes.get(id) === 'tx'));
  return on ? [call(on, model.random.percent(75) ? 'tx.commit' : 'tx.rollback')] : [];
}
