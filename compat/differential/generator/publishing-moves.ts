// Moves that publish, and that confirm or commit what was published.
import { field, tableOf } from '../../../src/message/field.ts';
import type { Properties } from '../../../src/message/generated/properties.ts';
import { call, LOGIN, OWN, publish, type Step } from '../program.ts';
import type { ExchangePlan, QueuePlan } from './layout.ts';
import { type Sketch, sourceOf } from './sketch.ts';
import { AN_HOUR_MS, carriedValue, filterValue, matchedHeaders, routingKey } from './values.ts';

export function publishMessage(sketch: Sketch): Step[] {
  const { random } = sketch;
  const open = [...sketch.exchanges].filter(({ declaration }) => !declaration.internal);
  const exchange = !sketch.deadLettersCanOvertake && random.percent(55) ? random.pick(open) : undefined;
  const fields = {
    exchange: exchange?.name ?? '',
    routingKey: keyFor(sketch, exchange),
    mandatory: sketch.uses('mandatory', 60),
  };
  const body = `m${sketch.nextSerial()}`.padEnd(random.pick([0, 0, 0, 6, 12]), '-');
  return [publish(sketch.anyChannel(), fields, random.percent(3) ? '' : body, propertiesFor(sketch, exchange))];
}

/** Publishes enough for one queue to reach a limit, or to have an order worth comparing. */
export function fillQueue(sketch: Sketch): Step[] {
  const [on, routingKey] = [sketch.anyChannel(), sketch.anyQueue()?.name];
  if (!routingKey) return [];
  return Array.from({ length: sketch.random.between(2, 5) }, () =>
    publish(on, { routingKey }, `m${sketch.nextSerial()}`, propertiesFor(sketch, undefined)),
  );
}

function keyFor(sketch: Sketch, exchange: ExchangePlan | undefined): string {
  const { random } = sketch;
  if (!exchange) return (random.percent(93) && sketch.anyQueue()?.name) || `${OWN}missing`;
  const bound = random.pick(sketch.bindings.filter((binding) => sourceOf(binding) === exchange.name));
  if (!bound || random.percent(45)) return routingKey(random);
  return bound.routingKey.replaceAll('*', 'b').replaceAll('#', () => random.pick(['a', 'b.c']));
}

function propertiesFor(sketch: Sketch, exchange: ExchangePlan | undefined): Properties {
  const { random } = sketch;
  const properties: Properties = sketch.uses('richProperties', 40) ? inertProperties(sketch) : {};
  if (sketch.uses('priorityQueues', 75) || sketch.uses('quorum', 40))
    properties.priority = random.pick([0, 0, 1, 2, 4, 5, 9]);
  if (sketch.uses('durable', 50)) properties.deliveryMode = random.pick([1, 2, 2]);
  const mayOvertake = properties.priority && sketch.has('priorityQueues');
  const mayBePushedOut = sketch.has('quorum') && sketch.has('lengthLimits');
  if (sketch.uses('ttl', 30)) {
    properties.expiration = String(mayOvertake || random.percent(50) || mayBePushedOut ? AN_HOUR_MS : 0);
  }

  const routesByHeaders = sketch.layout.exchanges.some(({ declaration }) => declaration.type === 'headers');
  const headers = routesByHeaders ? matchedHeaders(random) : new Map();
  for (const name of ['CC', 'BCC']) {
    if (sketch.deadLettersCanOvertake || !sketch.uses('carbonCopies', 30)) continue;
    const keys = Array.from({ length: random.below(3) }, () => keyFor(sketch, exchange))
      .filter((key) => name === 'CC' || !isDeadLetterKey(sketch, key))
      .map(field.string);
    headers.set(name, field.array(random.percent(10) ? [field.long(1), ...keys] : keys));
  }
  for (const name of ['zeta', 'alpha', 'x-custom']) {
    if (sketch.uses('richProperties', 30)) headers.set(name, carriedValue(random, sketch.has('streams')));
  }
  if (sketch.has('streams') && sketch.uses('streamFilters', 70))
    headers.set('x-stream-filter-value', filterValue(random));
  if (!sketch.has('streams') && sketch.uses('richProperties', 5)) {
    const death = { count: field.long(3), reason: field.string('expired'), queue: field.string(`${OWN}q1`) };
    headers.set('x-death', field.array([field.table(tableOf(death))]));
    headers.set('x-first-death-reason', field.string('forged'));
  }
  if (headers.size > 0 || random.percent(5)) properties.headers = headers;
  return properties;
}

function isDeadLetterKey({ layout }: Sketch, key: string): boolean {
  return layout.queues.some(({ declaration }) => declaration.arguments.get('x-dead-letter-routing-key')?.value === key);
}

function inertProperties({ random }: Sketch): Properties {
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

export function selectConfirms(sketch: Sketch): Step[] {
  const on = sketch.anyChannel();
  const mode = sketch.modes.get(on);
  if (mode === 'tx' || (mode && sketch.random.percent(85))) return [];
  sketch.modes.set(on, 'confirm');
  return [call(on, 'confirm.select', { nowait: sketch.uses('nowait', 30) })];
}

export function selectTransactions(sketch: Sketch): Step[] {
  const expiresLate = sketch.has('quorum') && sketch.has('ttl');
  if (expiresLate || sketch.deadLettersCanOvertake || sketch.layout.queues.some(refusesInSilence)) return [];
  const on = sketch.anyChannel();
  const mode = sketch.modes.get(on);
  if (mode === 'confirm' || (mode && sketch.random.percent(85))) return [];
  sketch.modes.set(on, 'tx');
  return [call(on, 'tx.select')];
}

function refusesInSilence({ quorum, declaration }: QueuePlan): boolean {
  return quorum && declaration.arguments.get('x-overflow')?.value === 'reject-publish';
}

export function endTransaction(sketch: Sketch): Step[] {
  const on = sketch.random.pick(sketch.channels.filter((id) => sketch.modes.get(id) === 'tx'));
  return on ? [call(on, sketch.random.percent(75) ? 'tx.commit' : 'tx.rollback')] : [];
}
