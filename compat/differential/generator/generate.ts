import type { Step } from '../program.ts';
import { BrokerModel } from './broker-model.ts';
import * as consuming from './consuming-moves.ts';
import type { Feature } from './features.ts';
import { channelMistake, connectionMistake, harmlessMistake } from './mistakes.ts';
import * as publishing from './publishing-moves.ts';
import { Random } from './random.ts';
import { readStream, streamMistake } from './stream-moves.ts';
import * as topology from './topology-moves.ts';

type Move = (model: BrokerModel) => Step[];

const MOVES: [weight: number, move: Move, needs?: Feature][] = [
  [70, publishing.publishMessage],
  [10, publishing.fillQueue],
  [14, publishing.selectConfirms, 'confirms'],
  [6, publishing.selectTransactions, 'transactions'],
  [20, publishing.endTransaction, 'transactions'],
  [16, consuming.consume, 'consumers'],
  [5, consuming.cancel, 'consumers'],
  [14, readStream, 'streams'],
  [14, consuming.get],
  [45, consuming.settleDelivery],
  [8, consuming.rejectRepeatedly],
  [3, consuming.settleEverything],
  [6, consuming.recover, 'recovering'],
  [3, consuming.setPrefetch, 'prefetch'],
  [10, consuming.setGlobalPrefetch, 'globalPrefetch'],
  [6, consuming.closeChannel, 'closing'],
  [2, consuming.closeConnection, 'closing'],
  [20, topology.build],
  [4, topology.redeclare],
  [5, topology.bind],
  [8, topology.bindExchanges, 'exchangeBindings'],
  [6, topology.unbind, 'unbinding'],
  [4, topology.purge, 'purging'],
  [3, topology.deleteQueue, 'deleting'],
  [2, topology.deleteExchange, 'deleting'],
  [14, channelMistake, 'mistakes'],
  [3, streamMistake, 'streams'],
  [1, connectionMistake, 'mistakes'],
  [2, harmlessMistake, 'mistakes'],
];

/**
 * Generates the program for a seed. Settling steps do not count towards `length`, because a run may have nothing for
 * them to settle.
 */
export function generate(seed: number, length: number, required: Feature[] = []): Step[] {
  const model = new BrokerModel(new Random(seed), required);
  const moves = MOVES.filter(([, , needs]) => !needs || model.has(needs)).map(
    ([weight, move]) => [weight * model.random.pick([1, 2, 2, 3]), move] as const,
  );
  const steps = topology.build(model);
  while (steps.filter((step) => step.kind !== 'settle').length < length) {
    steps.push(...model.random.weighted(moves)(model));
  }
  return steps;
}
