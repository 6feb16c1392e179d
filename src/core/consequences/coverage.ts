import { inTurns, type TurnClock } from '../../runtime/turns.ts';
import type { PolicyLevel } from '../vhost/policies.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { Coverage } from './answers.ts';
import { addTo, sampleOf, subjectFor } from './samples.ts';

/** Returns a function that tells what a policy of this vhost applies to now. */
export async function coverageIn(vhost: VirtualHost, clock: TurnClock) {
  const byName = { user: new Map<string, Coverage>(), operator: new Map<string, Coverage>() };
  const coverageOf = (level: PolicyLevel, name: string): Coverage => {
    const coverage = byName[level].get(name) ?? { queues: sampleOf(), exchanges: sampleOf() };
    byName[level].set(name, coverage);
    return coverage;
  };
  await inTurns(clock, vhost.queues.values(), (queue) => {
    const { name, operatorName } = queue.policy;
    if (name !== undefined) addTo(coverageOf('user', name).queues, subjectFor(queue));
    if (operatorName !== undefined) addTo(coverageOf('operator', operatorName).queues, subjectFor(queue));
  });
  // No key of an operator policy means anything to an exchange.
  await inTurns(clock, vhost.exchanges.values(), (exchange) => {
    if (exchange.policyName !== undefined)
      addTo(coverageOf('user', exchange.policyName).exchanges, subjectFor(exchange));
  });
  return coverageOf;
}
