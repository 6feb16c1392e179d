import { LOW_ON_MEMORY } from '../../core/broker/gauges.ts';
import type { Faults } from '../../management/dev-faults.ts';
import { checkShortString } from '../../message/text.ts';
import { checkCount } from './count.ts';
import type { FaultInjector } from './fault-injector.ts';
import { scopeOf } from './scope.ts';

/** The faults as a test calls them: this checks the arguments, and fills in the defaults. */
export function faultsOf(injector: FaultInjector, crash: (vhost: string | undefined) => Promise<void>): Faults {
  return {
    dropConnections: async (options) => injector.drop(scopeOf(options)),
    closeConnections: async (reason = 'closed by a test', options) => injector.close(scopeOf(options), textOf(reason)),
    freezeConnections: async (options) => injector.freeze(scopeOf(options)),
    unfreezeConnections: async (options) => injector.unfreeze(scopeOf(options)),
    crash: async (options) => crash(scopeOf(options)),
    blockPublishers: async (reason = LOW_ON_MEMORY, options) =>
      injector.block(scopeOf(options), checkShortString(textOf(reason), 'the reason')),
    unblockPublishers: async (options) => injector.unblock(scopeOf(options)),
    nackPublishes: async (count = Infinity, options) => injector.nack(scopeOf(options), checkCount(count)),
    holdConfirms: async (options) => injector.hold(scopeOf(options)),
    releaseConfirms: async (options) => injector.release(scopeOf(options)),
    cancelConsumers: async (queue, options) => injector.cancelConsumers(scopeOf(options), queue),
    clear: async (options) => injector.clear(scopeOf(options)),
  };
}

function textOf(reason: unknown): string {
  if (typeof reason === 'string') return reason;
  throw new TypeError('The reason must be a string or undefined. The options come after it.');
}
