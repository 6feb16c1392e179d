// The queues and exchanges that a program works with, decided before its first step.
import { type Field, field, integerOf } from '../../../src/message/field.ts';
import type { MethodOf } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';
import { method } from '../../wire-client.ts';
import { OWN, SERVER_NAMED } from '../program.ts';
import type { FeatureRandom } from './features.ts';
import { AN_HOUR_MS, integer, routingKey } from './values.ts';

type Editable<Declaration> = Declaration & { arguments: Map<string, Field> };

export interface QueuePlan {
  name: string;
  quorum: boolean;
  stream: boolean;
  declaration: Editable<MethodOf<'queue.declare'>>;
  /** The queues that this queue's dead letters may go to. */
  feeds: QueuePlan[];
}

export interface ExchangePlan {
  name: string;
  declaration: Editable<MethodOf<'exchange.declare'>>;
  /** Set only on a queue's private dead-letter exchange. No other queues may be bound to that exchange. */
  feeds?: QueuePlan[];
}

export interface Layout {
  queues: QueuePlan[];
  exchanges: ExchangePlan[];
}

export function planLayout(featureRandom: FeatureRandom): Layout {
  const { random } = featureRandom;
  const queues = Array.from({ length: random.between(2, 4) }, (_, index) =>
    (index > 0 && featureRandom.uses('streams', index === 1 ? 100 : 20) ? planStream : planQueue)(
      featureRandom,
      index + 1,
    ),
  );
  const exchanges = Array.from({ length: random.between(1, 3) }, (_, index) =>
    planExchange(featureRandom, `x${index + 1}`),
  );
  for (const [index, { declaration }] of exchanges.entries()) {
    declaration.internal = index > 0 && featureRandom.uses('exchangeBindings', 25);
    if (!featureRandom.uses('alternates', 60)) continue;
    declaration.arguments.set('alternate-exchange', field.string(`${OWN}x${random.between(1, 3)}`));
  }
  const layout = { queues, exchanges };
  if (featureRandom.has('deadLetters'))
    (random.percent(25) ? planOneDeadLetterer : planDeadLetterGraph)(featureRandom, layout);
  return layout;
}

/** The other queues that a queue's dead letters may reach, in any number of hops. */
export function downstreamOf(source: QueuePlan): QueuePlan[] {
  const reached = new Set([source]);
  for (const queue of reached) for (const next of queue.feeds) reached.add(next);
  return [...reached].slice(1);
}

function planQueue(featureRandom: FeatureRandom, number: number): QueuePlan {
  const { random } = featureRandom;
  const quorum = featureRandom.uses('quorum', number === 1 ? 100 : 25);
  const name = !quorum && featureRandom.uses('serverNames', 40) ? `${SERVER_NAMED}-q${number}` : `${OWN}q${number}`;
  const table = new Map<string, Field>();
  const setInteger = (key: string, values: [number, ...number[]]) =>
    table.set(key, integer(random, random.pick(values)));

  if (quorum || random.percent(10)) table.set('x-queue-type', field.string(quorum ? 'quorum' : 'classic'));
  if (quorum && random.percent(65)) setInteger('x-delivery-limit', [-1, 0, 1, 1, 2]);
  if (!quorum && featureRandom.uses('priorityQueues', 60)) setInteger('x-max-priority', [0, 1, 2, 3, 5, 5]);
  if (featureRandom.uses('singleActive', 55)) table.set('x-single-active-consumer', field.boolean(random.percent(90)));
  if (featureRandom.uses('ttl', 35)) setInteger('x-message-ttl', [0, 0, AN_HOUR_MS]);
  if (featureRandom.uses('ttl', 10)) setInteger('x-expires', [AN_HOUR_MS]);
  const expiresAtOnce = integerOf(table.get('x-message-ttl')) === 0;
  if (featureRandom.uses('lengthLimits', 60) && !(quorum && expiresAtOnce)) {
    if (random.percent(80)) setInteger('x-max-length', [0, 1, 1, 2, 2, 3, 5]);
    if (random.percent(30)) setInteger('x-max-length-bytes', [0, 8, 15, 30]);
    const overflow = random.pick([undefined, 'drop-head', 'reject-publish', 'reject-publish-dlx']);
    if (overflow) table.set('x-overflow', field.string(overflow));
  }
  const flags = {
    queue: name,
    durable: quorum || featureRandom.uses('durable', 40),
    exclusive: !quorum && featureRandom.uses('exclusiveQueues', 45),
    autoDelete: !quorum && featureRandom.uses('autoDelete', 40),
  };
  return {
    name,
    quorum,
    stream: false,
    feeds: [],
    declaration: { ...method('queue.declare', flags), arguments: table },
  };
}

/** The stream's limits are so high that no program reaches them. */
function planStream({ random }: FeatureRandom, number: number): QueuePlan {
  const name = `${OWN}s${number}`;
  const table = new Map<string, Field>([['x-queue-type', field.string('stream')]]);
  if (random.percent(25)) table.set('x-max-age', field.string(random.pick(['1h', '7D', '1Y'])));
  if (random.percent(25)) table.set('x-max-length-bytes', integer(random, 1_000_000));
  if (random.percent(25)) table.set('x-stream-max-segment-size-bytes', integer(random, 500_000));
  const declaration = { ...method('queue.declare', { queue: name, durable: true }), arguments: table };
  return { name, quorum: false, stream: true, feeds: [], declaration };
}

function planExchange(featureRandom: FeatureRandom, label: string, type?: string): ExchangePlan {
  const name = OWN + label;
  const flags = {
    exchange: name,
    type: type ?? featureRandom.random.pick(['direct', 'fanout', 'topic', 'topic', 'headers']),
    durable: featureRandom.uses('durable', 40),
    autoDelete: featureRandom.uses('autoDelete', 40),
  };
  return { name, declaration: { ...method('exchange.declare', flags), arguments: new Map() } };
}

function deadLetterTo({ declaration }: QueuePlan, exchange: string, key: string | undefined): void {
  declaration.arguments.set('x-dead-letter-exchange', field.string(exchange));
  if (key !== undefined) declaration.arguments.set('x-dead-letter-routing-key', field.string(key));
}

/** Only one queue dead-letters, so its messages may safely go anywhere through the ordinary exchanges. */
function planOneDeadLetterer({ random }: FeatureRandom, { queues, exchanges }: Layout): void {
  const source = random.pick(queues.filter(({ stream }) => !stream));
  const exchange = random.percent(15) ? '' : (random.pick(exchanges)?.name ?? '');
  if (!source) return;
  source.feeds = queues;
  deadLetterTo(source, exchange, exchange && random.percent(40) ? routingKey(random) : undefined);
}

/**
 * Plans chains, fan-outs and cycles. Each queue has one source, because dead letters from two would arrive in any
 * order.
 */
function planDeadLetterGraph(featureRandom: FeatureRandom, { queues, exchanges }: Layout): void {
  const { random } = featureRandom;
  const sources = queues.filter(({ stream }) => !stream);
  const sourceOfQueue = queues.map(() => random.pick(sources));
  for (const [index, source] of sources.entries()) {
    const feeds = queues.filter((_, target) => sourceOfQueue[target] === source);
    const [first] = feeds;
    source.feeds = feeds;
    if (!first) {
      if (random.percent(20)) deadLetterTo(source, `${OWN}missing`, undefined);
    } else if (feeds.length === 1 && !first.name.startsWith(SERVER_NAMED) && random.percent(60)) {
      deadLetterTo(source, '', first.name);
    } else {
      const exchange = planExchange(featureRandom, `dlx${index + 1}`, random.percent(60) ? 'fanout' : undefined);
      exchanges.push({ ...exchange, feeds });
      deadLetterTo(source, exchange.name, random.percent(30) ? routingKey(random) : undefined);
    }
  }
}
