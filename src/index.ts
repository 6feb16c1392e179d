import { launch } from './launch.ts';
import { type BrokerOptions, checkOptions, type RunningBroker } from './options.ts';

export type { BrokerOptions, RunningBroker };

/** Starts a broker in this process. It resolves when clients can connect. */
export async function startBroker(options: BrokerOptions = {}): Promise<RunningBroker> {
  checkOptions(options);
  const { url, port, httpUrl, close } = await launch(options);
  return { url, port, httpUrl, close };
}
