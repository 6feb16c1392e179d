// Steps that a broker should refuse, or accept although they look wrong.
import { type Field, field, tableOf } from '../../../src/message/field.ts';
import { type Call, type ChannelId, call, OWN, type Publish, publish, type Step } from '../program.ts';
import type { BrokerModel } from './broker-model.ts';
import type { ExchangePlan, QueuePlan } from './layout.ts';
import type { Random } from './random.ts';

interface MistakeContext {
  random: Random;
  on: ChannelId;
  queue: QueuePlan;
  exchange: ExchangePlan;
}

type Choices<T> = [T, ...T[]];

const MISSING = `${OWN}missing`;
const SPARE = `${OWN}spare`;

const ODD_ARGUMENTS: Choices<[string, Field]> = [
  ['x-message-ttl', field.long(-1)],
  ['x-message-ttl', field.long(315_360_000_001)],
  ['x-message-ttl', field.string('1000')],
  ['x-message-ttl', field.long(7_200_000)],
  ['x-expires', field.long(0)],
  ['x-max-length', field.long(-1)],
  ['x-max-length', { type: 'd', value: 2 }],
  ['x-max-length', { type: 'b', value: 2 }],
  ['x-max-length-bytes', { type: 'I', value: 15 }],
  ['x-max-priority', field.long(256)],
  ['x-max-priority', { type: 'B', value: 2 }],
  ['x-overflow', field.string('drop-tail')],
  ['x-overflow', field.string('drop-head')],
  ['x-single-active-consumer', field.string('true')],
  ['x-single-active-consumer', field.boolean(false)],
  ['x-dead-letter-exchange', { type: 'I', value: 1 }],
  ['x-dead-letter-routing-key', field.string(MISSING)],
  ['x-delivery-limit', field.long(3)],
  ['x-queue-mode', field.string('lazy')],
  ['x-queue-type', field.string('classic')],
  ['x-queue-type', field.string('ring')],
  ['x-custom', field.long(1)],
];

function oddQueue({ random, on, queue: { declaration } }: MistakeContext): Call {
  const table = [...declaration.arguments];
  const dropped = random.pick(table);
  const change = random.pick([
    { durable: !declaration.durable },
    { autoDelete: !declaration.autoDelete },
    { exclusive: !declaration.exclusive },
    { arguments: new Map(table.filter((entry) => entry !== dropped)) },
    { arguments: new Map([...table, random.pick(ODD_ARGUMENTS)]) },
    { arguments: new Map([...table, random.pick(ODD_ARGUMENTS)]) },
    { queue: SPARE, exclusive: false, arguments: new Map([random.pick(ODD_ARGUMENTS)]) },
    { queue: SPARE, durable: false, arguments: tableOf({ 'x-queue-type': field.string('quorum') }) },
    { queue: 'amq.mine' },
  ]);
  return call(on, 'queue.declare', { ...declaration, ...change });
}

function oddExchange({ random, on, exchange: { declaration } }: MistakeContext): Call {
  const change = random.pick([
    { type: declaration.type === 'fanout' ? 'direct' : 'fanout' },
    { type: 'sideways' },
    { durable: !declaration.durable },
    { autoDelete: !declaration.autoDelete },
    { internal: !declaration.internal },
    { arguments: tableOf({ 'alternate-exchange': random.pick([field.string(MISSING), field.long(1)]) }) },
    { exchange: random.pick(['', 'amq.mine', 'amq.direct']) },
  ]);
  return call(on, 'exchange.declare', { ...declaration, ...change });
}

function missingThing({ random, on, queue, exchange }: MistakeContext): Call | Publish {
  return random.pick<Call | Publish>([
    call(on, 'queue.declare', { queue: MISSING, passive: true }),
    call(on, 'exchange.declare', { exchange: MISSING, passive: true }),
    call(on, 'basic.get', { queue: random.pick([MISSING, '']), noAck: true }),
    call(on, 'basic.consume', { queue: MISSING, consumerTag: 'lost' }),
    call(on, 'queue.purge', { queue: MISSING }),
    call(on, 'queue.bind', { queue: MISSING, exchange: random.pick([exchange.name, MISSING]) }),
    call(on, 'queue.bind', { queue: queue.name, exchange: MISSING }),
    call(on, 'exchange.bind', { source: exchange.name, destination: MISSING }),
    call(on, 'exchange.bind', { source: MISSING, destination: exchange.name }),
    publish(on, { exchange: MISSING }, 'lost'),
  ]);
}

function forbiddenThing({ random, on, queue, exchange }: MistakeContext): Call {
  const badMatch = tableOf({ 'x-match': random.pick([field.string('most'), field.long(1)]) });
  const badConsumer = tableOf(
    random.pick<Record<string, Field>>([{ 'x-priority': field.string('high') }, { 'x-stream-offset': field.long(0) }]),
  );
  return random.pick([
    call(on, 'exchange.delete', { exchange: random.pick(['', 'amq.mine']) }),
    call(on, random.pick(['queue.bind', 'queue.unbind']), { queue: queue.name, exchange: '' }),
    call(on, 'exchange.bind', { source: exchange.name, destination: '' }),
    call(on, 'queue.bind', { queue: queue.name, exchange: 'amq.headers', arguments: badMatch }),
    call(on, 'basic.consume', { queue: queue.name, consumerTag: 'odd', arguments: badConsumer }),
  ]);
}

function badPublish({ random, on, queue }: MistakeContext): Publish {
  const properties = random.pick([
    { userId: 'somebody-else' },
    { expiration: random.pick(['', '-1', '1.5', 'soon', '315360000001']) },
    { headers: tableOf({ [random.pick(['CC', 'BCC'])]: field.string('a') }) },
  ]);
  return publish(on, { routingKey: queue.name }, 'bad', properties);
}

function unknownTag({ random, on }: MistakeContext): Call {
  const deliveryTag = random.pick([0, 1, 2, 999]);
  return random.pick([
    call(on, 'basic.ack', { deliveryTag }),
    call(on, 'basic.ack', { deliveryTag: 999, multiple: true }),
    call(on, 'basic.nack', { deliveryTag, requeue: true }),
    call(on, 'basic.reject', { deliveryTag }),
  ]);
}

export function channelMistake(model: BrokerModel): Step[] {
  const { random } = model;
  const [on, queue, exchange] = [model.anyChannel(), model.anyQueue(), model.anyExchange()];
  if (!queue || !exchange) return [];
  const mode = model.modes.get(on);
  const wrongMode = () => call(on, mode === 'tx' ? 'confirm.select' : mode ? 'tx.select' : 'tx.commit');
  const internal = [...model.exchanges].find(({ declaration }) => declaration.internal);
  const mistake = random.weighted<(context: MistakeContext) => Step>([
    [6, oddQueue],
    [3, oddExchange],
    [3, missingThing],
    [2, forbiddenThing],
    [2, badPublish],
    [2, unknownTag],
    [1, wrongMode],
    [internal ? 2 : 0, () => publish(on, { exchange: internal?.name ?? '' }, 'inside')],
    [
      queue.declaration.exclusive ? 6 : 0,
      () => call(on, random.pick(['basic.get', 'queue.purge']), { queue: queue.name }),
    ],
  ]);
  model.dropChannel(on);
  return [mistake({ random, on, queue, exchange })];
}

export function connectionMistake(model: BrokerModel): Step[] {
  const consumer = model.random.pick(model.consumers);
  const on = consumer?.on ?? model.anyChannel();
  model.dropConnection(on);
  if (consumer && model.random.percent(40)) {
    return [call(on, 'basic.consume', { queue: consumer.queue.name, consumerTag: consumer.tag })];
  }
  return [
    model.random.pick<Step>([
      publish(on, { routingKey: MISSING, immediate: true }, 'now'),
      call(on, 'basic.qos', { prefetchSize: 10 }),
      call(on, 'basic.recover', { requeue: false }),
      call(on, 'channel.flow', { active: false }),
    ]),
  ];
}

export function harmlessMistake(model: BrokerModel): Step[] {
  const on = model.anyChannel();
  return [
    model.random.pick([
      call(on, 'queue.delete', { queue: MISSING }),
      call(on, 'exchange.delete', { exchange: MISSING }),
      call(on, 'queue.unbind', { queue: MISSING, exchange: MISSING }),
      call(on, 'exchange.unbind', { source: MISSING, destination: MISSING }),
      call(on, 'basic.cancel', { consumerTag: 'nobody' }),
    ]),
  ];
}
