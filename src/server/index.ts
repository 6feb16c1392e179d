import { launch } from './launch.ts';
import { type BrokerOptions, checkOptions, type RunningBroker } from './options.ts';
import { runningBrokerOf } from './running-broker.ts';

export type { Logger } from '../runtime/logger.ts';
export type * from './embedded/types.ts';
export type { BrokerOptions, RunningBroker } from './options.ts';

/** Starts a broker in this process. It resolves when clients can connect. */
export async function startBroker(options: BrokerOptions = {}): Promise<RunningBroker> {
  checkOptions(options);
  return runningBrokerOf(await launch(options));
}
