// Moves that read streams, or ask for things that streams do not support.
import { type Field, field, tableOf } from '../../../src/message/field.ts';
import { call, OWN, type Step } from '../program.ts';
import type { BrokerModel } from './broker-model.ts';
import type { QueuePlan } from './layout.ts';
import { filterValue, integer } from './values.ts';

type Arguments = [[string, Field], ...[string, Field][]];

const YEAR_2100_SECONDS = 4_102_444_800;

const ODD_STREAM_ARGUMENTS: Arguments = [
  ['x-max-age', field.string('2D')],
  ['x-max-age', field.string('1')],
  ['x-max-age', field.string('1w')],
  ['x-max-age', field.long(5)],
  ['x-max-length-bytes', field.long(-1)],
  ['x-max-length-bytes', field.long(2_000_000)],
  ['x-stream-max-segment-size-bytes', field.long(-1)],
  ['x-stream-max-segment-size-bytes', field.long(700_000)],
  ['x-stream-filter-size-bytes', field.long(1)],
  ['x-initial-cluster-size', field.long(0)],
];

const ODD_READER_ARGUMENTS: Arguments = [
  ['x-stream-offset', field.string('1x')],
  ['x-stream-filter', field.long(1)],
  ['x-stream-match-unfiltered', field.string('yes')],
  ['x-priority', field.long(1)],
  ['x-priority', field.string('high')],
];

export function readStream(model: BrokerModel): Step[] {
  const { random } = model;
  const stream = model.anyStream();
  if (!stream || model.consumers.filter(({ queue }) => queue === stream).length >= 3) return [];
  const on = model.channelToTakeFrom(stream, 'consume');
  if (!on) return [];
  const tag = `c${model.nextSerial()}`;
  model.consumers.push({ on, tag, queue: stream, exclusive: false });
  return [
    call(on, 'basic.qos', { prefetchCount: random.pick([1, 1, 2, 3, 20]) }),
    call(on, 'basic.consume', {
      queue: stream.name,
      consumerTag: tag,
      exclusive: model.uses('exclusiveConsumers', 30),
      nowait: model.uses('nowait', 30),
      arguments: readerArguments(model, stream),
    }),
  ];
}

function readerArguments(model: BrokerModel, stream: QueuePlan): Map<string, Field> {
  const { random } = model;
  const oneByOne = model.isWrittenOneByOne(stream);
  const offset = random.weighted<Field | undefined>([
    [1, undefined],
    [1, field.string('next')],
    [4, field.string('first')],
    [oneByOne ? 4 : 0, field.string('last')],
    [4, integer(random, random.between(-1, 6))],
    [2, field.timestamp(random.pick([0, 1_700_000_000, YEAR_2100_SECONDS]))],
    [2, field.string(random.pick(['1Y', '1M', '7D', '1h', '30m', '900s']))],
  ]);
  const table = new Map<string, Field>(offset && [['x-stream-offset', offset]]);
  if (oneByOne && model.uses('streamFilters', 70)) {
    const several = field.array([filterValue(random), filterValue(random)]);
    table.set('x-stream-filter', random.percent(60) ? filterValue(random) : several);
  }
  if (model.uses('streamFilters', 40)) table.set('x-stream-match-unfiltered', field.boolean(random.percent(75)));
  return table;
}

export function streamMistake(model: BrokerModel): Step[] {
  const { random } = model;
  const stream = model.anyStream();
  if (!stream) return [];
  const on = model.channelToTakeFrom(stream, 'consume');
  if (!on) return [];
  const { name: queue, declaration } = stream;
  const prefetch = (prefetchCount: number) => call(on, 'basic.qos', { prefetchCount });
  const reader = { queue, consumerTag: `odd${model.nextSerial()}` };

  if (random.percent(30)) {
    model.dropConnection(on);
    return random.pick([
      [call(on, 'basic.get', { queue })],
      [call(on, 'queue.purge', { queue })],
      [prefetch(1), call(on, 'basic.consume', { ...reader, noAck: true })],
    ]);
  }
  model.dropChannel(on);
  const oddArgument = random.pick(ODD_STREAM_ARGUMENTS);
  const oddDeclaration = { ...declaration, arguments: new Map([...declaration.arguments, oddArgument]) };
  const oddReader = { ...reader, arguments: new Map([random.pick(ODD_READER_ARGUMENTS)]) };
  const asQuorum = tableOf({ 'x-queue-type': field.string('quorum') });
  return random.weighted([
    [1, [prefetch(0), call(on, 'basic.consume', reader)]],
    [3, [prefetch(1), call(on, 'basic.consume', oddReader)]],
    [2, [call(on, 'queue.declare', oddDeclaration)]],
    [2, [call(on, 'queue.declare', { ...oddDeclaration, queue: `${OWN}spare-stream` })]],
    [1, [call(on, 'queue.declare', { ...declaration, arguments: asQuorum })]],
  ]);
}
