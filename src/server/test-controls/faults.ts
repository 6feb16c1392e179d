import type { Broker } from '../../core/broker/broker.ts';
import type { Faults } from '../../core/broker/faults.ts';
import { LOW_ON_MEMORY } from '../../core/broker/gauges.ts';
import type { ClientConnection } from '../../core/session/clients.ts';
import { subscriptionsOf } from '../../core/session/subscription.ts';
import { connectionForced } from '../../message/errors.ts';
import { checkShortString } from '../../message/text.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { checkOptionNames } from '../../runtime/option-names.ts';

/** Each fault is one that RabbitMQ's clients really meet, and goes through the same code as the real one. */
export function faultsOf(broker: Broker): Faults {
  const { alarms, confirmFaults, clients } = broker;
  const end = async (how: (connection: ClientConnection) => void): Promise<void> => {
    for (const session of clients.remoteSessions) session.stopDeliveries();
    for (const connection of [...clients.connections]) how(connection);
  };
  const faults: Faults = {
    dropConnections: () => end((connection) => connection.destroy()),
    closeConnections: (reason = 'closed by a test') =>
      end((connection) => connection.dismiss(connectionForced(reason))),
    blockPublishers: async (reason = LOW_ON_MEMORY) => alarms.force(checkShortString(reason, 'the reason')),
    unblockPublishers: () => alarms.force(undefined),
    async nackPublishes(count = Infinity) {
      if (!(count === Infinity || (Number.isInteger(count) && count >= 0)))
        throw new InvalidInput('the count must be a whole number from 0 up');
      confirmFaults.nacksLeft = count;
    },
    holdConfirms: async () => confirmFaults.hold(),
    releaseConfirms: async () => confirmFaults.release(),
    async cancelConsumers(name, options = {}) {
      checkOptionNames(options, ['vhost']);
      const queue = broker.vhost(options.vhost ?? broker.settings.defaultVhost).anyQueue(name);
      for (const consumer of subscriptionsOf(queue)) consumer.evict();
    },
    async clear() {
      await Promise.all([faults.nackPublishes(0), faults.releaseConfirms(), faults.unblockPublishers()]);
    },
  };
  return faults;
}
