import { BrokerError } from '../../message/errors.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from '../../storage/catalog/definitions.ts';
import { trustedCaller } from '../vhost/caller.ts';
import type { VirtualHost } from '../vhost/vhost.ts';

/** The exchanges, queues and bindings that an import adds to one vhost. They have been checked. */
export interface Declarations {
  readonly exchanges: ExchangeDefinition[];
  readonly queues: QueueDefinition[];
  readonly bindings: BindingDefinition[];
}

/**
 * Declares everything synchronously, and so in one batch. If a client has deleted one end of a binding since the check,
 * that binding is left out, as if the import had come first. Returns a note on each thing that is left out.
 */
export function declareAll(vhost: VirtualHost, { exchanges, queues, bindings }: Declarations): string[] {
  const caller = trustedCaller();
  const notes: string[] = [];
  const attempt = (declare: () => unknown): void => {
    try {
      declare();
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      notes.push(`A declaration is left out, because a client changed the vhost during the import: ${error.detail}`);
    }
  };
  for (const exchange of exchanges) {
    if (!vhost.exchanges.has(exchange.name)) attempt(() => vhost.rules.declareExchange(exchange, caller));
  }
  for (const queue of queues) if (!vhost.queues.has(queue.name)) attempt(() => vhost.rules.declareQueue(queue, caller));
  for (const binding of bindings) attempt(() => vhost.rules.bind(binding, caller));
  return notes;
}
